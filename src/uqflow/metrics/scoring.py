"""From one model's per-example summaries to rows of metrics."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from uqflow.data.dataset import GRID, Dataset
from uqflow.metrics.calibration import ece, mce
from uqflow.metrics.ood import fpr95, ood_aupr, ood_auroc
from uqflow.metrics.temperature import resplits

COLUMNS = ("split", "metric", "value", "attack", "eps", "step", "repeat")
COVERAGE_LEVEL = 0.9
Summaries = Mapping[str, np.ndarray]
Row = dict[str, Any]


def entropy(log_probs: np.ndarray) -> np.ndarray:
    return -(np.exp(log_probs) * log_probs).sum(-1)


def uncertainties(summaries: Summaries) -> dict[str, np.ndarray]:
    """Each example's measures of uncertainty."""
    if "log_probs" not in summaries:
        std, noise_std = summaries["std"], summaries["noise_std"]
        return {"std": std, "noise_std": noise_std, "total_std": np.hypot(std, noise_std)}
    total = entropy(summaries["log_probs"])
    # Rounding, or draws beside an exact mean, can put the part a little above the whole.
    aleatoric = np.minimum(summaries["aleatoric"], total)
    return {
        "entropy": total,
        "aleatoric": aleatoric,
        "epistemic": total - aleatoric,
        "logit_std": summaries["logit_std"],
        "prob_std": summaries["prob_std"],
    }


def score_splits(splits: Mapping[str, Summaries], dataset: Dataset) -> Iterator[Row]:
    for split, summaries in splits.items():
        if split == GRID:
            continue
        values = {name: scores.mean() for name, scores in uncertainties(summaries).items()}
        if "log_probs" in summaries:
            values["mmc"] = np.exp(summaries["log_probs"].max(1)).mean()
        if split in dataset.facts.ood:
            values |= _detection(splits["test"], summaries)
        if dataset.has_targets(split):
            y = dataset.y(split)
            if "log_probs" in summaries:
                values |= _classification(summaries["log_probs"], y)
                # A user's smallest group may leave one row, which has no halves.
                halved = resplits(summaries["log_probs"], y) if len(y) > 1 else []
                for repeat, resplit in enumerate(halved):
                    for metric, value in zip(("cll", "temperature"), resplit, strict=True):
                        yield {"split": split, "metric": metric, "value": value, "repeat": repeat}
            else:
                values |= _regression(summaries, y)
        for metric, value in values.items():
            yield {"split": split, "metric": metric, "value": value}


def score_radii(attack: str, attacked: Summaries) -> Iterator[Row]:
    for eps, log_probs in zip(attacked["eps"], attacked["log_probs"], strict=True):
        values = {
            "accuracy": np.mean(log_probs.argmax(1) == attacked["labels"]),
            "entropy": entropy(log_probs).mean(),
        }
        for metric, value in values.items():
            yield {"split": "test", "metric": metric, "value": value, "attack": attack, "eps": eps}


def _classification(log_probs: np.ndarray, y: np.ndarray) -> dict[str, float]:
    probs, rows = np.exp(log_probs), np.arange(len(y))
    return {
        "accuracy": np.mean(log_probs.argmax(1) == y),
        "nll": -log_probs[rows, y].mean(),
        "brier": np.mean(np.square(probs).sum(1) - 2 * probs[rows, y] + 1),
        "ece": ece(probs, y),
        "mce": mce(probs, y),
    }


def _regression(summaries: Summaries, y: np.ndarray) -> dict[str, float]:
    return {
        "rmse": np.sqrt(np.mean(np.square(summaries["mean"] - y))),
        "nll": -summaries["log_density"].mean(),
        "crps": summaries["crps"].mean(),
        "coverage": np.mean(np.abs(summaries["cdf"] - 0.5) <= COVERAGE_LEVEL / 2),
    }


def _detection(inside: Summaries, outside: Summaries) -> dict[str, float]:
    outside_scores = uncertainties(outside)
    by_measure = {
        f"auroc_{name}": ood_auroc(-scores, -outside_scores[name])
        for name, scores in uncertainties(inside).items()
    }
    pair = _confidence(inside), _confidence(outside)
    return {"auroc": ood_auroc(*pair), "aupr": ood_aupr(*pair), "fpr95": fpr95(*pair)} | by_measure


def _confidence(summaries: Summaries) -> np.ndarray:
    """The largest mean probability, or for regression how little the draws' means differ."""
    return summaries["log_probs"].max(1) if "log_probs" in summaries else -summaries["std"]
