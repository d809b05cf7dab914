"""Scores of predicted numbers: of means, of means with STDs, and of intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike

from uqflow.core.errors import UqflowError
from uqflow.metrics.checks import checked_level, checked_numbers
from uqflow.metrics.scoring import scored


def rmse(y: ArrayLike, mean: ArrayLike) -> float:
    """The root of the mean squared error.

    Args:
        y: Each row's true value.
        mean: Its predicted mean.

    Example:
        >>> rmse([1, 5], [3, 3])
        2.0
    """
    y, mean = checked_numbers(y=y, mean=mean)
    return float(scored(["rmse"], {"mean": mean}, y)["rmse"])


def gaussian_nll(y: ArrayLike, mean: ArrayLike, std: ArrayLike) -> float:
    """The mean negative log density of the truth under a Gaussian. Lower is better.

    Args:
        y: Each row's true value.
        mean: Its predicted mean.
        std: The STD of a new observation, noise included.

    Example:
        >>> round(gaussian_nll([0], [0], [1]), 3)
        0.919
    """
    y, mean, std = checked_numbers(y=y, mean=mean, std=std)
    return float(np.mean(((y - mean) / std) ** 2 / 2 + np.log(std)) + math.log(2 * math.pi) / 2)


def gaussian_crps(y: ArrayLike, mean: ArrayLike, std: ArrayLike) -> float:
    """The mean CRPS of Gaussian predictions, in the target's units. Lower is better.

    Args:
        y: Each row's true value.
        mean: Its predicted mean.
        std: The STD of a new observation, noise included.

    Example:
        >>> round(gaussian_crps([0], [0], [1]), 3)
        0.234
    """
    from scipy.special import erf

    y, mean, std = checked_numbers(y=y, mean=mean, std=std)
    z = (y - mean) / std / math.sqrt(2)
    distance = math.sqrt(2) * (z * erf(z) + np.exp(-(z**2)) / math.sqrt(math.pi))
    return float(np.mean(std * (distance - 1 / math.sqrt(math.pi))))


def interval_coverage(y: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of rows whose interval holds the truth, bounds included.

    Args:
        y: Each row's true value.
        lower: Its lower bound.
        upper: Its upper bound.

    Example:
        >>> interval_coverage([1, 5], [0, 0], [2, 2])
        0.5
    """
    y, lower, upper = _checked_bounds(y, lower, upper)
    return float(np.mean((lower <= y) & (y <= upper)))


def interval_score(y: ArrayLike, lower: ArrayLike, upper: ArrayLike, level: float = 0.9) -> float:
    """The mean width, plus 2 / (1 - level) times the distance of each miss. Lower is better.

    Args:
        y: Each row's true value.
        lower: Its lower bound.
        upper: Its upper bound.
        level: How often the intervals are meant to hold the truth.

    Example:
        >>> interval_score([1, 5], [0, 0], [2, 2], level=0.5)
        8.0
    """
    y, lower, upper = _checked_bounds(y, lower, upper)
    misses = np.abs(y - y.clip(lower, upper))
    return float(np.mean(upper - lower + 2 * misses / (1 - checked_level(level))))


def _checked_bounds(y: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> list[np.ndarray]:
    checked = checked_numbers(y=y, lower=lower, upper=upper)
    if (crossed := checked[1] > checked[2]).any():
        raise UqflowError(f"lower is above upper at position {crossed.argmax()}.")
    return checked
