"""A mean over seeds, with its confidence interval."""

import math
from typing import NamedTuple

import numpy as np

LEVEL = 0.95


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
    # Importing this takes longer than writing a table does.
    from scipy.special import stdtrit

    quantile = stdtrit(count - 1, (1 + LEVEL) / 2)
    return Estimate(mean, float(quantile * per_seed.std(ddof=1) / math.sqrt(count)))
