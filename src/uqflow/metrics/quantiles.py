"""A predicted distribution of a number, held as each row's quantiles at fixed levels.

The levels are those of evenly spaced normal scores z. A quantile is linear in z between them and
beyond them, so a Gaussian is held exactly, and skewed or lumpy shapes closely.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from uqflow.core.errors import UqflowError
from uqflow.data.columns.schema import Frozen

Z = np.linspace(-3.5, 3.5, 29)
LEVELS = ndtr(Z)
WEIGHTS = np.exp(-(Z**2) / 2) / np.exp(-(Z**2) / 2).sum()
"""The share of the distribution that each quantile stands for."""
HEAP_SHARE, HEAP_ROWS = 0.05, 5
"""So many rows at the smallest or largest value show that the target cannot pass it."""
DECIMALS = 6
SMOOTHING, SURPRISE = 0.1, 1e-3
"""A density is averaged over this many STDs each way, and gives this share to Cauchy tails."""


def checked_levels(levels: ArrayLike) -> np.ndarray:
    values = np.ravel(np.asarray(levels, dtype=float))
    if not (len(values) and np.all((values > 0) & (values < 1))):
        raise UqflowError(
            f"Each level must lie between 0 and 1, as 0.05 does, but they are {values.tolist()}."
        )
    return values


def at(quantiles: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The quantiles at other normal scores, as (rows, len(z))."""
    return interpolate(z[None], Z[None], quantiles)


def normal_scores(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The z at which each row's quantile is its y, so that the CDF is Phi(z)."""
    return interpolate(y[:, None], quantiles, Z[None])[:, 0]


def interpolate(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.interp` for each row, continued along the end segments. A single row serves all."""
    passed = sum(x >= knots[:, index, None] for index in range(1, knots.shape[1] - 1))
    left = np.asarray(passed)
    x0, x1, y0, y1 = (np.take_along_axis(a, left + i, 1) for a in (knots, values) for i in (0, 1))
    return y0 + (x - x0) / (x1 - x0) * (y1 - y0)


def spread(quantiles: np.ndarray) -> np.ndarray:
    """The STD of a Gaussian with the same central 68%."""
    return at(quantiles, np.array([-1.0, 1.0])) @ [-0.5, 0.5]


def moments(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the STD."""
    mean = quantiles @ WEIGHTS
    return mean, np.sqrt((quantiles - mean[:, None]) ** 2 @ WEIGHTS / (Z**2 @ WEIGHTS))


def pinball(quantiles: np.ndarray, y: np.ndarray, levels: np.ndarray = LEVELS) -> np.ndarray:
    errors = y[:, None] - quantiles
    return errors * (levels - (errors < 0))


def crps(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Twice the pinball loss, averaged over all levels."""
    return 2 * pinball(quantiles, y) @ WEIGHTS


def of_sample(values: np.ndarray) -> np.ndarray:
    """A sample's quantiles. Past the levels that it can show, they go on as a Gaussian's would."""
    known = np.clip(Z, *np.array([-1, 1]) * ndtri(max(0.5, 1 - 2 / (len(values) + 1))))
    return np.quantile(values, ndtr(known), method="weibull") + (Z - known) * values.std()


class Support(Frozen):
    """The values that a target can take. Quantiles are free, and `snap` moves them onto these."""

    low: float | None = None
    high: float | None = None
    cut: float | None = None
    """Quantiles below it mean `low`. An average of quantiles comes near a heap, but not to it."""
    origin: float = 0.0
    step: float = 0.0
    """Counts and ratings are origin + k step. It is 0 for a continuous target."""
    least_spread: float = 0.0
    """No prediction is narrower, so quantiles rise strictly and densities are finite."""

    @classmethod
    def fit(cls, y: np.ndarray) -> Self:
        values, counts = np.unique(y, return_counts=True)
        is_heap = (counts >= max(HEAP_ROWS, HEAP_SHARE * len(y))) & (len(values) > 1)
        step = 0.0
        repeats = 1 < len(values) <= len(y) / 2
        if repeats and np.ptp(values) < 1e9 and np.array_equal(values, values.round(DECIMALS)):
            gaps = np.rint(np.diff(values) * 10**DECIMALS).astype(np.int64)
            step = np.gcd.reduce(gaps) / 10**DECIMALS
        return cls(
            low=values[0] if is_heap[0] else 0.0 if values[0] >= 0 else None,
            high=values[-1] if is_heap[-1] else None,
            origin=values[0],
            step=step,
            least_spread=max(1e-6 * (y.std() or 1), 1e-13 * np.abs(values).max()),
        )

    def with_cut(self, quantiles: np.ndarray, y: np.ndarray) -> Self:
        """With the cut under which held-out predictions give a heap at `low` its true share."""
        share = np.mean(y == self.low)
        if self.step or share < HEAP_SHARE:
            return self
        cut = np.quantile(at(quantiles, ndtri(np.linspace(0.01, 0.99, 50))), share)
        # It mends near misses, and must not swallow values that are common.
        most = np.quantile(y, min(1, share + 2 * HEAP_SHARE))
        return self.model_copy(update={"cut": float(np.clip(cut, y.min(), most))})

    def admitting(self, y: np.ndarray) -> Self:
        """Without the limits that these values break."""
        (low, high), changes = self._range, dict[str, float | None]()
        changes |= {"low": None, "cut": None} if y.min() < low else {}
        changes |= {"high": None} if y.max() > high else {}
        widened = self.model_copy(update=changes)
        is_on_steps = not self.step or np.array_equal(widened.snap(y), y)
        return widened if is_on_steps else widened.model_copy(update={"step": 0.0})

    def bound(self, quantiles: np.ndarray) -> np.ndarray:
        if self.cut is not None and self.low is not None:
            quantiles = np.where(quantiles < self.cut, self.low, quantiles)
        return np.clip(quantiles, *self._range)

    def snap(self, quantiles: np.ndarray) -> np.ndarray:
        if not self.step:
            return self.bound(quantiles)
        steps = np.rint((self.bound(quantiles) - self.origin) / self.step)
        return np.clip((self.origin + steps * self.step).round(DECIMALS), *self._range) + 0.0

    def cell(
        self, quantiles: np.ndarray, y: np.ndarray, margin: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The normal scores between which a row's quantiles snap to its y, or lie that near it."""
        half = np.maximum(self.step / 2, margin)
        ends = np.maximum([y - half, y + half], -np.inf if self.cut is None else self.cut)
        start, end = (normal_scores(quantiles, each) for each in ends)
        return np.where(y == self.low, -np.inf, start), np.where(y == self.high, np.inf, end)

    def log_density(self, quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A count's probability is spread over its whole step, so a spike on it gains nothing."""
        scale = np.maximum(spread(quantiles), max(self.step / 2, 1e3 * self.least_spread))
        half = np.maximum(self.step / 2, SMOOTHING * scale)
        start, end = self.cell(quantiles, y, half)
        within = (ndtr(end) - ndtr(start)) / (2 * half)
        distance = (y - quantiles[:, len(Z) // 2]) / (3 * scale)
        tails = 1 / (3 * scale * np.pi * (1 + distance**2))
        return np.log((1 - SURPRISE) * within + SURPRISE * tails)

    @property
    def _range(self) -> tuple[float, float]:
        return -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
