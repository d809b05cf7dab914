"""All that figures plot of one run, small enough to keep for every run of a study."""

import gzip
import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from uqflow.core.errors import UqflowError, refusing
from uqflow.core.files import DAMAGE, require_format, write_bytes
from uqflow.data.dataset import FINAL, GRID, Dataset, Predictions
from uqflow.metrics.calibration import BINS, Reliability, confidence_bins, from_sums
from uqflow.metrics.scoring import Summaries, central_coverage, row_errors, uncertainties

FORMAT = 2
CDF_POINTS = 201
STDS = ("std", "prob_std", "logit_std")
BINS_PER_DECADE, SMALLEST_STD = 48, 1e-12
"""Figures merge these bins into wider ones. A saturated softmax has an STD of zero."""
LEVELS = np.linspace(0, 1, 21)
KEPT_SHARES = np.linspace(0.1, 1, 19)
BIN_SUMS = ("confidence", "right", "size")
DIGITS, MAP_DIGITS, SNAPSHOT_DIGITS = 7, 3, 2
MOST_DECADES = 6
"""Figures show STDs down to this many powers of ten below the largest."""


@dataclass(frozen=True)
class Curves:
    classes: int
    """Zero for a regression."""
    rows: dict[str, int]
    """The size of each split."""
    recipe: dict[str, Any]
    candidates: list[dict[str, Any]]
    """The settings that were tried, each with its `validation_nll` and whether it was `chosen`."""
    e_steps: list[dict[str, float]]
    """The diagnostics of each, if the method samples."""
    entropy_counts: dict[str, list[int]]
    """For each split, how many rows have at most each entropy of `entropies`."""
    std_counts: dict[str, dict[str, dict[str, int]]]
    """By split and kind of STD, the rows in each bin of its logarithm."""
    test: dict[str, list[float]]
    """`risk` at `KEPT_SHARES`, and either `coverage` at `LEVELS` or the `BIN_SUMS`."""
    plot: dict[str, list[Any]]
    """A synthetic set's `train` inputs and `targets`. A line has its `grid` and the true `mean`
    there, and a plane the `axis` that both sides of its grid share."""
    on_grid: dict[str, dict[str, list[float]]]
    """The predictions on that grid, for the trained model and each snapshot."""

    @property
    def entropies(self) -> np.ndarray:
        return _entropy_grid(self.classes)

    def entropy_cdf(self, split: str) -> np.ndarray:
        return np.array(self.entropy_counts[split]) / self.rows[split]

    def aid(self, name: str) -> np.ndarray:
        return np.array(self.plot[name])

    @property
    def plane(self) -> np.ndarray:
        """The points of a two-dimensional grid, row by row."""
        return np.stack(np.meshgrid(*[self.aid("axis")] * 2), -1).reshape(-1, 2)

    def predicted(self, quantity: str, step: str = FINAL) -> np.ndarray:
        return np.array(self.on_grid[step][quantity])

    @property
    def snapshots(self) -> list[str]:
        return sorted(self.on_grid.keys() - {FINAL}, key=int)

    def save(self, path: Path) -> None:
        content = {"format": FORMAT} | vars(self)
        text = json.dumps(content, allow_nan=False, separators=(",", ":"))
        write_bytes(path, gzip.compress(text.encode(), mtime=0))

    @classmethod
    def load(cls, path: Path) -> Self:
        fix = "Delete it, and it will be made again."
        with refusing((*DAMAGE, zlib.error), f"{path} is damaged", fix):
            content = json.loads(gzip.decompress(path.read_bytes()))
            require_format(path, version := content.pop("format"), FORMAT)
            if version == 1 and content["classes"] and (plot := content["plot"]):
                plot["axis"] = np.unique(plot.pop(GRID)).tolist()
            return cls(**content)


def trace(predictions: Predictions, dataset: Dataset, model: Mapping[str, Any]) -> Curves:
    """`model` is the content of its model.json."""
    final, classes = predictions[FINAL], dataset.facts.classes
    doubts = {split: uncertainties(final[split]) for split in ("test", *dataset.facts.ood)}
    return Curves(
        classes=classes,
        rows={split: _size(dataset, split, final) for split in ("train", *final)},
        recipe=model["recipe"],
        candidates=list(model.get("candidates", ())),
        e_steps=[record for record in model["history"] if "min_ess" in record],
        entropy_counts={
            split: _entropy_counts(doubt["entropy"], classes)
            for split, doubt in doubts.items()
            if classes
        },
        std_counts={
            split: {name: _log_counts(doubt[name]) for name in STDS if name in doubt}
            for split, doubt in doubts.items()
        },
        test={
            name: _rounded(values)
            for name, values in _on_test(final["test"], dataset.y("test")).items()
        },
        plot=_aids(dataset) if GRID in final else {},
        on_grid={
            step: _on_grid(splits[GRID], MAP_DIGITS if step == FINAL else SNAPSHOT_DIGITS)
            for step, splits in predictions.items()
            if GRID in splits
        },
    )


def pooled_reliability(runs: list[Curves]) -> Reliability:
    """That of all their predictions together."""
    return from_sums(*(np.sum([run.test[name] for run in runs], 0) for name in BIN_SUMS))


def risk_curve(summaries: Summaries, y: np.ndarray) -> np.ndarray:
    """The error rate or the RMSE among the surest rows, at each of `KEPT_SHARES`."""
    classifies = "log_probs" in summaries
    errors = row_errors(summaries, y) ** (1 if classifies else 2)
    doubt = uncertainties(summaries)["entropy" if classifies else "total_std"]
    kept = np.maximum(1, np.round(KEPT_SHARES * len(y)).astype(int))
    means = np.cumsum(errors[np.argsort(doubt, kind="stable")])[kept - 1] / kept
    return means if classifies else np.sqrt(means)


def _size(dataset: Dataset, split: str, predicted: Mapping[str, Summaries]) -> int:
    """Without reading the inputs, which may be large."""
    return len(next(iter(predicted[split].values())) if split in predicted else dataset.y(split))


def _entropy_grid(classes: int) -> np.ndarray:
    return np.linspace(0, math.log(classes), CDF_POINTS)


def _entropy_counts(entropies: np.ndarray, classes: int) -> list[int]:
    grid = _entropy_grid(classes)
    # Rounding can put a uniform prediction's entropy a little above the largest possible.
    return np.searchsorted(np.sort(entropies.clip(max=grid[-1])), grid, "right").tolist()


def _log_counts(stds: np.ndarray) -> dict[str, int]:
    bins = np.floor(BINS_PER_DECADE * np.log10(stds.clip(SMALLEST_STD))).astype(int)
    return {str(k): int(n) for k, n in zip(*np.unique(bins, return_counts=True), strict=True)}


def _on_test(summaries: Summaries, y: np.ndarray) -> dict[str, np.ndarray]:
    risk = {"risk": risk_curve(summaries, y)}
    if "log_probs" not in summaries:
        return risk | {"coverage": central_coverage(summaries["cdf"], LEVELS)}
    sums = confidence_bins(np.exp(summaries["log_probs"]), y, BINS)
    return risk | dict(zip(BIN_SUMS, sums, strict=True))


def _aids(dataset: Dataset) -> dict[str, list[Any]]:
    arrays = dataset.arrays
    if dataset.facts.classes:
        aids = {"train": arrays["plot/train"], "axis": np.unique(arrays[f"plot/{GRID}"])}
    else:
        aids = {split: dataset.x(split)[:, 0] for split in ("train", GRID)}
        aids["mean"] = arrays["plot/mean"]
    return {name: _rounded(each) for name, each in (aids | {"targets": dataset.y("train")}).items()}


def _on_grid(summaries: Summaries, map_digits: int) -> dict[str, list[float]]:
    if "log_probs" not in summaries:
        return {name: _rounded(summaries[name]) for name in ("mean", "std", "noise_std")}
    # Maps are most of a study's bytes, so they keep only what a colour can show.
    std = summaries["prob_std"]
    maps = {
        "prob_std": np.where(std < std.max() / 10**MOST_DECADES, 0, std),
        "logit_std": summaries["logit_std"],
        "mean": np.exp(summaries["log_probs"][:, 1]).round(map_digits),
    }
    return {name: _rounded(values, map_digits) for name, values in maps.items()}


def _rounded(values: np.ndarray, digits: int = DIGITS) -> list[Any]:
    if values.dtype.kind != "f":
        return values.tolist()
    if not np.isfinite(values).all():
        raise UqflowError(
            "A prediction is not finite. The model has overflowed; lower its learning rate or "
            "scale the data."
        )
    rounded = [float(f"{value:.{digits}g}") for value in values.ravel().tolist()]
    return np.reshape(rounded, values.shape).tolist()
