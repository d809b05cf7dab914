"""Conformal scores of a model's predictions, and the regions that a limit on them gives.

A region is a set of classes, as a row of booleans, or an interval, as its two bounds.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from uqflow.core.errors import UqflowError
from uqflow.metrics.checks import checked_level, checked_numbers, checked_predictions
from uqflow.metrics.scoring import Summaries, row_nll, uncertainties
from uqflow.metrics.thresholds import ROUNDING, threshold

# Snakemake and every summary job import this package, and must not wait for pandas or SciPy.
if TYPE_CHECKING:
    from uqflow.metrics.support import Support

NEW_CLASS = -1
"""In place of a class's number: one that the model does not know."""


def scores(summaries: Summaries, y: np.ndarray, support: "Support | None" = None) -> np.ndarray:
    """How badly each row was predicted.

    For a class it is -log p(y). For a number it is the size of its normal score (Chernozhukov et
    al. 2021) or, with no `support`, the error in predictive STDs.
    """
    if "log_probs" in summaries:
        return row_nll(summaries, y)
    if support is None:
        return np.abs(y - summaries["mean"]) / uncertainties(summaries)["total_std"]
    return np.abs(support.of(summaries).drawn_scores(summaries["quantiles"], y)) + ROUNDING


def label_sets(summaries: Summaries, limits: np.ndarray | float) -> np.ndarray:
    """The likeliest class is always in, so no set is empty."""
    log_probs = summaries["log_probs"]
    return (-log_probs <= limits) | (log_probs == log_probs.max(1, keepdims=True))


def intervals(
    summaries: Summaries, limits: np.ndarray | float, support: "Support | None" = None
) -> np.ndarray:
    """There is one limit, or one for each row."""
    bounds = at_limits(summaries, np.reshape(limits, (-1, 1)) * [-1, 1], support)
    return support.of(summaries).snap(bounds) if support else bounds


def at_limits(summaries: Summaries, limits: np.ndarray, support: "Support | None") -> np.ndarray:
    """The values whose scores are these, which are negative below the centre."""
    if support:
        from uqflow.metrics.quantiles import Z, interpolate

        return interpolate(limits, Z[None], summaries["quantiles"])
    return summaries["mean"][:, None] + limits * uncertainties(summaries)["total_std"][:, None]


def holds(regions: np.ndarray, y: np.ndarray) -> np.ndarray:
    if regions.dtype == bool:
        return regions[np.arange(len(y)), y] & (y != NEW_CLASS)
    return (regions[:, 0] <= y) & (y <= regions[:, 1])


def sizes(regions: np.ndarray) -> np.ndarray:
    return regions.sum(1) if regions.dtype == bool else regions[:, 1] - regions[:, 0]


def conformal_sets(
    probs: ArrayLike,
    labels: ArrayLike,
    new_probs: ArrayLike,
    level: float = 0.9,
    per_class: bool = False,
) -> np.ndarray:
    """Sets of classes for new rows, as booleans of shape (rows, classes). None is empty.

    Args:
        probs: The probabilities of held-out rows, of shape (rows, classes).
        labels: Their true classes, as column numbers of `probs`.
        new_probs: The new rows' probabilities.
        level: How often a set should hold the truth.
        per_class: Whether that holds for each class. One with too few rows is in every set.

    Example:
        >>> conformal_sets([[0.7, 0.3]] * 9, [0] * 8 + [1], [[0.6, 0.4], [0.9, 0.1]]).tolist()
        [[True, True], [True, False]]
    """
    p, y = checked_predictions(probs, labels)
    new, _ = checked_predictions(new_probs, np.zeros(np.shape(new_probs)[:1]))
    if new.shape[1] != p.shape[1]:
        raise UqflowError(f"new_probs has {new.shape[1]} classes, but probs has {p.shape[1]}.")
    with np.errstate(divide="ignore"):
        found, new = scores({"log_probs": np.log(p)}, y), np.log(new)
    among = [y == label for label in range(p.shape[1])] if per_class else [y >= 0]
    limits = [threshold(found[rows], checked_level(level)) for rows in among]
    return label_sets({"log_probs": new}, np.array(limits))


def conformal_intervals(
    y: ArrayLike,
    mean: ArrayLike,
    std: ArrayLike,
    new_mean: ArrayLike,
    new_std: ArrayLike,
    level: float = 0.9,
) -> np.ndarray:
    """Lower and upper bounds for new rows, of shape (rows, 2). Infinite if the rows are too few.

    Args:
        y: The true values of held-out rows.
        mean: Their predicted means.
        std: Their predicted STDs. Give 1 for a model that has none.
        new_mean: The new rows' means.
        new_std: Their STDs.
        level: How often an interval should hold the truth.

    Example:
        >>> conformal_intervals(range(9), 4, 1, [10], [0.5]).tolist()
        [[8.0, 12.0]]
    """
    y, mean, std = checked_numbers(y=y, mean=mean, std=std)
    new_mean, new_std = checked_numbers(new_mean=new_mean, new_std=new_std)
    found = scores({"mean": mean, "std": std, "noise_std": 0 * std}, y)
    new = {"mean": new_mean, "std": new_std, "noise_std": 0 * new_std}
    return intervals(new, threshold(found, checked_level(level)))
