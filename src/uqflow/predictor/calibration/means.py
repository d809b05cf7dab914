"""Making a regression's mean unbiased.

A mean hangs on the far tails, of which quantiles know least: on costs it can be half or twice the
truth. But mean = median + E(y - median)+ - E(median - y)+, and rows whose truth is known show how
large each of those two parts really is. A factor for each is fitted by Poisson's quasi-likelihood,
under which the predicted total equals the true one.
"""

from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, stdtrit

from uqflow.data.columns.schema import Frozen
from uqflow.metrics.quantiles import MEDIAN, WEIGHTS

SLOPE_STD = 0.25
"""The prior on how a factor's logarithm changes with that of the part's claimed size."""
FLOOR, FARTHEST = 0.02, 4.0
"""No part is under this share of the average one, and a factor is constant past so many STDs."""


class _Part(Frozen):
    floor: float
    centre: float
    scale: float
    slope: float = 0.0
    level: float = 0.0

    @classmethod
    def fit(cls, claimed: np.ndarray, actual: np.ndarray, like: "_Part | None") -> Self | None:
        if not actual.any():
            return None
        floor = FLOOR * (claimed.mean() or actual.mean())
        logs = np.log(claimed + floor)
        part = cls(floor=floor, centre=logs.mean(), scale=max(logs.std(), 0.5))
        places, total = part._places(claimed), actual.sum()
        expected = total * np.exp(logs - logsumexp(logs))
        # The total is worth as many counts as its rows' scatter leaves it.
        counts = min(total * len(actual) / (np.sum((actual - expected) ** 2 / expected) or 1), 1e6)

        def loss(slope: float) -> float:
            misfit = logsumexp(logs + slope * places) - slope * (actual @ places) / total
            return counts * misfit + slope**2 / (2 * SLOPE_STD**2)

        if like:
            slope = like.slope * part.scale / like.scale
        else:
            slope = float(minimize_scalar(loss, bounds=(-5, 5)).x)
        level = np.log(total) - logsumexp(logs + slope * places)
        return part.model_copy(update={"slope": slope, "level": float(level)})

    def _places(self, claimed: np.ndarray) -> np.ndarray:
        return ((np.log(claimed + self.floor) - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)

    def size(self, claimed: np.ndarray) -> np.ndarray:
        return (claimed + self.floor) * np.exp(self.level + self.slope * self._places(claimed))


class Means(Frozen):
    below: _Part | None
    above: _Part | None
    """None if no row fell on that side of its median."""
    trust: float = 1.0

    @classmethod
    def fit(
        cls,
        quantiles: np.ndarray,
        y: np.ndarray,
        periods: np.ndarray | None,
        like: Self | None = None,
    ) -> Self:
        """Along time, a bias is believed only as far as all `periods` agree on it.

        On a model's own training rows only the totals can be trusted, since it may remember which
        rows were large. The slopes are then `like` those of held-out rows.
        """
        median, trust = quantiles[:, MEDIAN], 1.0
        below, above = (
            _Part.fit(_tail(quantiles, side) @ WEIGHTS, (side * (y - median)).clip(0), part)
            for side, part in (
                (-1, like.below if like else None),
                (1, like.above if like else None),
            )
        )
        if periods is not None:
            errors = y - quantiles @ WEIGHTS
            biases = np.array([errors[periods == each].mean() for each in np.unique(periods)])
            trust = 0.0
            if (count := len(biases)) > 1 and biases.mean():
                by_chance = stdtrit(count - 1, 0.975) ** 2 * biases.var(ddof=1) / count
                trust = max(0.0, 1 - by_chance / biases.mean() ** 2)
        return cls(below=below, above=above, trust=trust)

    def stretched(self, quantiles: np.ndarray) -> np.ndarray:
        """With each side scaled to its true size. They serve for the moments alone."""
        median = quantiles[:, MEDIAN]
        found = np.repeat(median[:, None], quantiles.shape[1], 1)
        for side, part in (-1, self.below), (1, self.above):
            tail = _tail(quantiles, side)
            # A side that is all one value has no shape to scale, so its outer quantiles take it.
            shape = np.where(tail.any(1, keepdims=True), tail, _OUTER[::side])
            claimed = tail @ WEIGHTS
            size = part.size(claimed) if part else 0
            size = claimed + self.trust * (size - claimed)
            found += side * shape * (size / (shape @ WEIGHTS))[:, None]
        return found


_OUTER = (WEIGHTS.cumsum() > 0.99).astype(float)


def _tail(quantiles: np.ndarray, side: int) -> np.ndarray:
    return (side * (quantiles - quantiles[:, MEDIAN, None])).clip(0)
