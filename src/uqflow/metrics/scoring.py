"""The table of scores, and from one model's per-example summaries to rows of them.

A score reads summaries and the truth. Classes need `log_probs`. Numbers need `mean` or, of each
row's truth, its `log_density`, its `crps` and its `cdf`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from uqflow.data.dataset import GRID, OOD_SCORE, Dataset
from uqflow.metrics.calibration import ece, mce
from uqflow.metrics.ood import fpr95, ood_aupr, ood_auroc
from uqflow.metrics.temperature import resplits

COLUMNS = ("split", "metric", "value", "attack", "eps", "step", "repeat")
OWN_SCORE = "own_ood_score"
"""The metric which says that detection went by the method's own score."""
COVERAGE_LEVEL = 0.9
CENTRAL_LEVELS = np.linspace(0.05, 0.95, 19)
Summaries = Mapping[str, np.ndarray]
Row = dict[str, Any]


class Score(NamedTuple):
    label: str
    meaning: str
    of: Callable[[Summaries, np.ndarray], Any] | None = None
    """None if it takes more than summaries, such as a level or a second set of rows."""
    best: Literal["low", "high"] | None = "low"


def row_errors(summaries: Summaries, y: np.ndarray) -> np.ndarray:
    """Whether each row's likeliest class is wrong, or how far its mean is from the truth."""
    if "log_probs" in summaries:
        return summaries["log_probs"].argmax(1) != y
    return np.abs(summaries["mean"] - y)


def row_nll(summaries: Summaries, y: np.ndarray) -> np.ndarray:
    if "log_probs" in summaries:
        return -summaries["log_probs"][np.arange(len(y)), y]
    return -summaries["log_density"]


def central_coverage(cdf: np.ndarray, levels: np.ndarray = CENTRAL_LEVELS) -> np.ndarray:
    """The share of rows inside the central interval at each level."""
    return (np.abs(cdf - 0.5) <= levels[:, None] / 2).mean(1)


def _brier(summaries: Summaries, y: np.ndarray) -> float:
    probs = np.exp(summaries["log_probs"])
    return np.mean(np.square(probs).sum(1) - 2 * probs[np.arange(len(y)), y] + 1)


SCORES = {
    "accuracy": Score(
        "Accuracy",
        "The share of rows whose likeliest class is the true one.",
        lambda found, y: np.mean(~row_errors(found, y)),
        "high",
    ),
    "rmse": Score(
        "RMSE",
        "The typical error of the predicted mean: the root of its mean square.",
        lambda found, y: np.sqrt(np.mean(np.square(row_errors(found, y)))),
    ),
    "mae": Score(
        "Mean error",
        "The mean distance from the prediction to the truth.",
        lambda found, y: row_errors(found, y).mean(),
    ),
    "crps": Score(
        "CRPS",
        "How far the whole predicted distribution lies from the truth, in the target's units. "
        "For a single number it would be the absolute error. Lower is better.",
        lambda found, y: found["crps"].mean(),
    ),
    "nll": Score(
        "NLL",
        "How surprised the model was by the truth: minus its log probability. Lower is better.",
        lambda found, y: row_nll(found, y).mean(),
    ),
    "brier": Score("Brier", "The squared error of the probabilities. Lower is better.", _brier),
    "ece": Score(
        "ECE",
        "The mean gap between how sure the model is and how often it is right.",
        lambda found, y: ece(np.exp(found["log_probs"]), y),
    ),
    "mce": Score(
        "MCE",
        "The largest gap between how sure the model is and how often it is right.",
        lambda found, y: mce(np.exp(found["log_probs"]), y),
    ),
    "cll": Score(
        "CLL",
        "The log-likelihood at a temperature fitted on other rows. Higher is better.",
        best="high",
    ),
    "coverage": Score(
        f"Coverage at {COVERAGE_LEVEL:.0%}",
        "The share of rows inside the model's own central interval.",
        lambda found, y: np.mean(np.abs(found["cdf"] - 0.5) <= COVERAGE_LEVEL / 2),
        None,
    ),
    "calibration_error": Score(
        "Calibration error",
        "The mean gap between a central interval's level and the share of rows inside it.",
        lambda found, y: np.abs(central_coverage(found["cdf"]) - CENTRAL_LEVELS).mean(),
    ),
    "interval_score": Score(
        "Interval score", "The width plus a penalty for misses. Lower is better."
    ),
}


def scored(names: Iterable[str], summaries: Summaries, y: np.ndarray) -> dict[str, Any]:
    """Each in the precision of its inputs, on which the recorded digits depend."""
    return {name: SCORES[name].of(summaries, y) for name in names}  # type: ignore[misc]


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
                values |= scored(("accuracy", "nll", "brier", "ece", "mce"), summaries, y)
                # A user's smallest group may leave one row, which has no halves.
                halved = resplits(summaries["log_probs"], y) if len(y) > 1 else []
                for repeat, resplit in enumerate(halved):
                    for metric, value in zip(("cll", "temperature"), resplit, strict=True):
                        yield {"split": split, "metric": metric, "value": value, "repeat": repeat}
            else:
                values |= scored(("rmse", "nll", "crps", "coverage"), summaries, y)
        for metric, value in values.items():
            yield {"split": split, "metric": metric, "value": value}


def score_radii(attack: str, attacked: Summaries) -> Iterator[Row]:
    for eps, log_probs in zip(attacked["eps"], attacked["log_probs"], strict=True):
        values = scored(["accuracy"], {"log_probs": log_probs}, attacked["labels"])
        values["entropy"] = entropy(log_probs).mean()
        for metric, value in values.items():
            yield {"split": "test", "metric": metric, "value": value, "attack": attack, "eps": eps}


def _detection(inside: Summaries, outside: Summaries) -> dict[str, float]:
    outside_scores = uncertainties(outside)
    by_measure = {
        f"auroc_{name}": ood_auroc(-scores, -outside_scores[name])
        for name, scores in uncertainties(inside).items()
    }
    pair = _confidence(inside), _confidence(outside)
    if OOD_SCORE in inside:
        by_measure |= {"auroc_mmc": ood_auroc(*pair)} if "log_probs" in inside else {}
        by_measure[OWN_SCORE], pair = 1, (-inside[OOD_SCORE], -outside[OOD_SCORE])
    return {"auroc": ood_auroc(*pair), "aupr": ood_aupr(*pair), "fpr95": fpr95(*pair)} | by_measure


def _confidence(summaries: Summaries) -> np.ndarray:
    """The largest mean probability, or for regression how little the draws' means differ."""
    return summaries["log_probs"].max(1) if "log_probs" in summaries else -summaries["std"]
