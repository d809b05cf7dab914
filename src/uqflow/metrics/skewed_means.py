"""The interval of a mean over seeds that may be skewed, or of the difference of two such means."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

SEEDS_FOR_SKEW = 5
"""With three, Hall's interval on its own errs more often than Student's does on normal seeds."""


def margins(
    samples: Sequence[Sequence[float]], tail: float, smallest_std: float
) -> tuple[float, float]:
    """How far the interval reaches below and above the first mean, minus an independent second.

    Each end is the further of Student's, or Welch's, and of Hall's (1992), which allows for skew.
    `tail` is the chance that each end may be wrong. Each sample needs two values.
    """
    # Importing this takes longer than judging does.
    from scipy.special import stdtrit

    variances = [max(stdev(each), smallest_std) ** 2 / len(each) for each in samples]
    error = math.sqrt(sum(variances))
    parts = zip(variances, samples, strict=True)
    freedom = error**4 / sum(variance**2 / (len(each) - 1) for variance, each in parts)
    quantile = float(stdtrit(freedom, 1 - tail))
    first, *others = map(_third_cumulant_of_mean, samples)
    skew = (first - sum(others)) / error**3
    below, above = (max(quantile, _hall(quantile, each)) * error for each in (skew, -skew))
    return below, above


def _third_cumulant_of_mean(sample: Sequence[float]) -> float:
    if (count := len(sample)) < SEEDS_FOR_SKEW:
        return 0.0
    mean = fmean(sample)
    return sum((value - mean) ** 3 for value in sample) / (count * (count - 1) * (count - 2))


def _hall(quantile: float, skew: float) -> float:
    """The t at which t + skew t^2 / 3 + skew^2 t^3 / 27 + skew / 6 equals the quantile."""
    shifted = quantile - skew / 6
    root = math.cbrt(1 + skew * shifted)
    # This is 3 (root - 1) / skew, in a form that also holds without skew.
    return 3 * shifted / (root**2 + root + 1)
