"""Confidence intervals: of a mean over seeds, of a paired difference, and of a share.

SciPy is imported on use, because that takes longer than writing a table does.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEVEL = 0.95
FEW_UNITS = 5
"""A report gives no interval from fewer."""


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    """Half the interval's width. One seed gives none."""

    @property
    def bounds(self) -> tuple[float, float] | tuple[None, None]:
        if self.margin is None:
            return None, None
        return self.mean - self.margin, self.mean + self.margin


def estimate(per_seed: np.ndarray) -> Estimate:
    """Student's t interval, which allows for how few the seeds are."""
    count, mean = len(per_seed), float(per_seed.mean())
    if count == 1:
        return Estimate(mean, None)
    return Estimate(mean, float(_student(count) * per_seed.std(ddof=1) / math.sqrt(count)))


def paired_gap(
    losses: Sequence[np.ndarray], best: Sequence[np.ndarray], units: Sequence[np.ndarray]
) -> Estimate:
    """The mean difference on the same rows. Each argument has an array for each seed.

    Rows vary, and so do training runs, so the margin is the wider of two t intervals: over units,
    which are groups or else rows, and over seeds. A unit that several seeds saw counts once.
    """
    per_seed = [ours - theirs for ours, theirs in zip(losses, best, strict=True)]
    gaps = np.concatenate(per_seed)
    unit_of_row = np.unique(np.concatenate(units), return_inverse=True)[1]
    totals = np.bincount(unit_of_row, gaps - gaps.mean())
    if (count := len(totals)) == 1:
        return Estimate(float(gaps.mean()), None)
    error = np.sqrt(count / (count - 1) * (totals @ totals)) / len(gaps)
    over_seeds = estimate(np.array([gap.mean() for gap in per_seed])).margin or 0.0
    return Estimate(float(gaps.mean()), max(float(_student(count) * error), over_seeds))


def mean_over_units(values: np.ndarray, units: np.ndarray) -> Estimate:
    return paired_gap([values], [np.zeros(len(values))], [units])


def is_clear(gap: Estimate) -> bool:
    """Whether its whole interval lies above 0."""
    return gap.margin is not None and gap.mean > gap.margin


def share_interval(share: float, units: int, looks: int = 1) -> tuple[float, float]:
    """Clopper and Pearson's, for a share of independent units. So many `looks` hold at once."""
    from scipy.special import betaincinv

    held, missed, tail = units * share, units * (1 - share), (1 - LEVEL) / 2 / looks
    low = betaincinv(held, missed + 1, tail) if held else 0
    high = betaincinv(held + 1, missed, 1 - tail) if missed else 1
    return float(low), float(high)


def _student(count: int) -> np.float64:
    from scipy.special import stdtrit

    return stdtrit(count - 1, (1 + LEVEL) / 2)
