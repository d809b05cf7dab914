"""Conformal scores of a model's predictions, and the regions that a limit on them gives.

A region is a set of classes, as a row of booleans, or an interval, as its two bounds.
"""

import numpy as np

from uqflow.metrics.quantiles import Z, interpolate
from uqflow.metrics.scoring import Summaries, uncertainties
from uqflow.metrics.support import Support
from uqflow.metrics.thresholds import ROUNDING

NEW_CLASS = -1
"""In place of a class's number: one that the model does not know."""


def scores(summaries: Summaries, y: np.ndarray, support: Support | None = None) -> np.ndarray:
    """How badly each row was predicted.

    For a class it is -log p(y). For a number it is the size of its normal score (Chernozhukov et
    al. 2021) or, with no `support`, the error in predictive STDs.
    """
    if "log_probs" in summaries:
        return -summaries["log_probs"][np.arange(len(y)), y]
    if support is None:
        return np.abs(y - summaries["mean"]) / uncertainties(summaries)["total_std"]
    return np.abs(support.of(summaries).drawn_scores(summaries["quantiles"], y)) + ROUNDING


def label_sets(summaries: Summaries, limits: np.ndarray | float) -> np.ndarray:
    """The likeliest class is always in, so no set is empty."""
    log_probs = summaries["log_probs"]
    return (-log_probs <= limits) | (log_probs == log_probs.max(1, keepdims=True))


def intervals(
    summaries: Summaries, limits: np.ndarray | float, support: Support | None = None
) -> np.ndarray:
    """There is one limit, or one for each row."""
    bounds = at_limits(summaries, np.reshape(limits, (-1, 1)) * [-1, 1], support)
    return support.of(summaries).snap(bounds) if support else bounds


def at_limits(summaries: Summaries, limits: np.ndarray, support: Support | None) -> np.ndarray:
    """The values whose scores are these, which are negative below the centre."""
    if support:
        return interpolate(limits, Z[None], summaries["quantiles"])
    return summaries["mean"][:, None] + limits * uncertainties(summaries)["total_std"][:, None]


def holds(regions: np.ndarray, y: np.ndarray) -> np.ndarray:
    if regions.dtype == bool:
        return regions[np.arange(len(y)), y] & (y != NEW_CLASS)
    return (regions[:, 0] <= y) & (y <= regions[:, 1])


def sizes(regions: np.ndarray) -> np.ndarray:
    return regions.sum(1) if regions.dtype == bool else regions[:, 1] - regions[:, 0]
