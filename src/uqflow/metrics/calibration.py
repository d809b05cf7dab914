"""Calibration of the top class, over equal, right-closed bins of confidence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uqflow.core.errors import UqflowError
from uqflow.metrics.checks import checked_predictions

BINS = 15


class Reliability(NamedTuple):
    """One entry for each bin that is not empty."""

    confidence: np.ndarray
    accuracy: np.ndarray
    size: np.ndarray


def reliability_curve(probs: ArrayLike, labels: ArrayLike, bins: int = BINS) -> Reliability:
    p, y = checked_predictions(probs, labels)
    if bins < 1 or not float(bins).is_integer():
        raise UqflowError(f"bins must be a whole number of at least 1, not {bins}.")
    return from_sums(*confidence_bins(p, y, bins))


def confidence_bins(probs: np.ndarray, labels: np.ndarray, bins: int) -> list[np.ndarray]:
    """Each bin's sum of confidences, its right answers and its size. Those of several runs add."""
    confidence = probs.max(1)
    members = np.searchsorted(np.arange(1, bins) / bins, confidence, side="left")
    summed = (confidence, probs.argmax(1) == labels, None)
    return [np.bincount(members, weights, int(bins)) for weights in summed]


def from_sums(confidence: np.ndarray, right: np.ndarray, size: np.ndarray) -> Reliability:
    used = size > 0
    return Reliability(confidence[used] / size[used], right[used] / size[used], size[used])


def ece(probs: ArrayLike, labels: ArrayLike, bins: int = BINS) -> float:
    """Expected calibration error: the mean gap between a bin's accuracy and its confidence.

    Args:
        probs: Probabilities of shape (rows, classes). For two classes, pass both columns.
        labels: Each row's true class, as a column number of `probs`.
        bins: How many equal bins of confidence the rows are sorted into.

    Example:
        >>> ece([[0.75, 0.25], [0.75, 0.25]], [0, 1])
        0.25
    """
    curve = reliability_curve(probs, labels, bins)
    return float(np.average(np.abs(curve.accuracy - curve.confidence), weights=curve.size))


def mce(probs: ArrayLike, labels: ArrayLike, bins: int = BINS) -> float:
    """Maximum calibration error: the largest gap between a bin's accuracy and its confidence.

    Args:
        probs: Probabilities of shape (rows, classes). For two classes, pass both columns.
        labels: Each row's true class, as a column number of `probs`.
        bins: How many equal bins of confidence the rows are sorted into.

    Example:
        >>> mce([[0.75, 0.25], [0.0, 1.0]], [1, 1])
        0.75
    """
    curve = reliability_curve(probs, labels, bins)
    return float(np.abs(curve.accuracy - curve.confidence).max())
