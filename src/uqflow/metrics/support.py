"""The values that a target can take, as far as its training rows show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from uqflow.data.columns.schema import Frozen
from uqflow.metrics.quantiles import MEDIAN, Z, at, crps, normal_scores, spread

HEAP_SHARE, HEAP_ROWS = 0.05, 5
"""So many rows at the smallest or largest value make a heap."""
MISSED_ROWS = 8
"""A count has a limit if its next value should have had so many rows, and has none."""
DECIMALS = 6
SMOOTHING, SURPRISE = 0.1, 1e-3
"""A density is averaged over this many STDs each way, and gives this share to Cauchy tails."""


class Support(Frozen):
    """Quantiles are free, and `Bounds.snap` moves them onto these values."""

    low: float | None = None
    high: float | None = None
    firm: tuple[bool, bool] = (True, True)
    """Whether rows pile up against each limit. Others hold only for rows like the old ones."""
    cut: float | None = None
    """Quantiles below it mean `low`. An average of quantiles comes near a heap, but not to it."""
    origin: float = 0.0
    step: float = 0.0
    """Counts and ratings are origin + k step. It is 0 for a continuous target."""
    least_spread: float = 0.0
    """No prediction is narrower, so quantiles rise strictly and densities are finite."""
    least_tail: float = 0.0
    """No tail is thinner than a Gaussian's of this STD, so a miss is never a million STDs."""

    @classmethod
    def fit(cls, y: np.ndarray) -> Self:
        values, counts = np.unique(y, return_counts=True)
        step = 0.0
        repeats = 1 < len(values) <= len(y) / 2
        if repeats and np.ptp(values) < 1e9 and np.array_equal(values, values.round(DECIMALS)):
            gaps = np.rint(np.diff(values) * 10**DECIMALS).astype(np.int64)
            step = np.gcd.reduce(gaps) / 10**DECIMALS
        (low, low_is_firm), (high, high_is_firm) = (
            _limit(values[::side], counts[::side], step) for side in (1, -1)
        )
        return cls(
            low=0.0 if low is None and values[0] >= 0 else low,
            high=high,
            firm=(low_is_firm, high_is_firm),
            origin=round(values[0] % step, DECIMALS) if step else 0.0,
            step=step,
            least_spread=max(1e-6 * (y.std() or 1), 1e-13 * np.abs(values).max()),
            least_tail=0.1 * np.median(np.abs(y - y.mean())),
        )

    def with_cut(self, quantiles: np.ndarray, y: np.ndarray) -> Self:
        """With the cut under which held-out predictions give a heap at `low` its true share."""
        share = np.mean(y == self.low)
        if self.step or share < HEAP_SHARE:
            return self
        cut = np.quantile(at(quantiles, ndtri(np.linspace(0.01, 0.99, 50))), share)
        # It mends near misses, and must not swallow values that are common.
        most = np.quantile(y, min(1, share + 2 * HEAP_SHARE))
        if most == y.max():
            most = np.median(y[y > y.min()]) / 2 + y.min() / 2 if np.ptp(y) else most
        return self.model_copy(update={"cut": float(np.clip(cut, y.min(), most))})

    def admitting(self, y: np.ndarray) -> Self:
        """Without the limits that these values break."""
        changes = dict[str, float | None]()
        changes |= {"low": None, "cut": None} if self.low is not None and y.min() < self.low else {}
        changes |= {"high": None} if self.high is not None and y.max() > self.high else {}
        widened = self.model_copy(update=changes)
        is_on_steps = not self.step or np.array_equal(widened.of({}).snap(y[:, None])[:, 0], y)
        return widened if is_on_steps else widened.model_copy(update={"step": 0.0})

    def of(self, summaries: Mapping[str, np.ndarray]) -> "Bounds":
        """A row that `passes` the usual targets, down (-1) or up (1), passes a weak limit too."""
        passes = summaries.get("passes", np.zeros(1))[:, None]
        low, high = (
            np.where(limit is None or (passes == side) & (not firm), side * np.inf, limit or 0.0)
            * np.ones_like(passes)
            for limit, firm, side in zip((self.low, self.high), self.firm, (-1, 1), strict=True)
        )
        return Bounds(self, low, high)

    def rising(self, quantiles: np.ndarray) -> np.ndarray:
        rising = quantiles + self.least_spread * Z
        if self.least_tail:
            least = np.maximum(spread(rising) / 2, self.least_tail) * (Z[1] - Z[0])
            rising[:, 0] = np.minimum(rising[:, 0], rising[:, 1] - least)
            rising[:, -1] = np.maximum(rising[:, -1], rising[:, -2] + least)
        return rising


def _limit(values: np.ndarray, counts: np.ndarray, step: float) -> tuple[float | None, bool]:
    """The first of `values` if the target cannot pass it, and whether that is firm."""
    if len(values) < 2:
        return None, False
    inner = counts[1] if abs(values[1] - values[0]) < 1.5 * step else 0
    is_heap = counts[0] >= max(HEAP_ROWS, HEAP_SHARE * counts.sum())
    # A sample's largest count is often a heap, though the next sample will pass it.
    is_cliff = counts[0] * min(1, counts[0] / max(inner, 1)) >= (MISSED_ROWS if step else HEAP_ROWS)
    if values[0] == 0 and values[1] > 0 and (is_heap or is_cliff):
        return 0.0, True
    if not (is_heap and is_cliff):
        return None, False
    return values[0], bool(counts[0] > 2 * inner + 2 * np.sqrt(counts[0]))


@dataclass(frozen=True)
class Bounds:
    """A support for some rows. `low` and `high` have the shape (rows, 1), or (1, 1) for all."""

    support: Support
    low: np.ndarray
    high: np.ndarray

    @property
    def _cut(self) -> np.ndarray:
        cut = self.support.cut
        return np.where(np.isfinite(self.low), -np.inf if cut is None else cut, -np.inf)

    def bound(self, quantiles: np.ndarray) -> np.ndarray:
        return np.where(quantiles < self._cut, self.low, quantiles).clip(self.low, self.high)

    def snap(self, quantiles: np.ndarray) -> np.ndarray:
        origin, step = self.support.origin, self.support.step
        if not step:
            return self.bound(quantiles)
        steps = np.rint((self.bound(quantiles) - origin) / step)
        return (origin + steps * step).round(DECIMALS).clip(self.low, self.high) + 0.0

    def cell(
        self, quantiles: np.ndarray, y: np.ndarray, margin: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The normal scores between which a row's quantiles snap to its y, or lie that near it."""
        half = np.maximum(self.support.step / 2, margin)
        ends = np.maximum([y - half, y + half], self._cut[:, 0])
        start, end = (normal_scores(quantiles, each) for each in ends)
        low, high = self.low[:, 0], self.high[:, 0]
        return np.where(y == low, -np.inf, start), np.where(y == high, np.inf, end)

    def drawn_scores(self, quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The normal score of each y. A count takes up a range of them, so one is drawn from it."""
        start, end = self.cell(quantiles, y)
        share = np.random.default_rng(0).random(len(y))
        drawn = ndtri((ndtr(start) + share * (ndtr(end) - ndtr(start))).clip(1e-15, 1 - 1e-15))
        return drawn.clip(start, end)

    def row_scores(
        self, quantiles: np.ndarray, given: np.ndarray, y: np.ndarray
    ) -> dict[str, np.ndarray]:
        """What scores read of each row's truth. `given` are the quantiles that a user gets."""
        return {
            "log_density": self.log_density(quantiles, y),
            # A count takes up a range of levels. This one says if a central interval holds it.
            "cdf": ndtr(np.clip(0, *self.cell(given, y))),
            "crps": crps(self.snap(given), y),
        }

    def log_density(self, quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A count's probability is spread over its whole step, so a spike on it gains nothing."""
        step, least_spread = self.support.step, self.support.least_spread
        scale = np.maximum(spread(quantiles), max(step / 2, 1e3 * least_spread))
        half = np.maximum(step / 2, SMOOTHING * scale)
        start, end = self.cell(quantiles, y, half)
        within = (ndtr(end) - ndtr(start)) / (2 * half)
        distance = (y - quantiles[:, MEDIAN]) / (3 * scale)
        tails = 1 / (3 * scale * np.pi * (1 + distance**2))
        return np.log((1 - SURPRISE) * within + SURPRISE * tails)
