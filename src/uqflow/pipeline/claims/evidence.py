"""What a run's metrics say about one comparison, seed by seed."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, Self

from uqflow.core.errors import UqflowError
from uqflow.metrics.intervals import LEVEL
from uqflow.metrics.skewed_means import margins
from uqflow.pipeline.claims.schema import Comparison, Quantity


class Measurement(NamedTuple):
    quantity: Quantity
    """Without its range of eps."""
    seed: int
    value: float
    eps: float = 0.0


def measurement(row: Mapping[str, str]) -> Measurement:
    """From a row of metrics.csv."""
    quantity = Quantity(
        row["experiment"],
        row["method"],
        row["metric"],
        row["split"],
        attack=row["attack"] or None,
        step=int(row["step"]) if row["step"] else None,
    )
    return Measurement(quantity, int(row["seed"]), float(row["value"]), float(row["eps"] or 0))


class Measurements:
    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self._by_quantity: dict[Quantity, list[Measurement]] = defaultdict(list)
        for each in measurements:
            self._by_quantity[each.quantity].append(each)
        self._methods = {(each.experiment, each.method) for each in self._by_quantity}

    def per_seed(self, quantity: Quantity) -> dict[int, float]:
        """Each seed's mean over radii and resplits. Empty if the run lacks the quantity."""
        first, last = quantity.eps or (0, 0)
        values = defaultdict(list)
        for each in self._by_quantity.get(replace(quantity, eps=None), ()):
            if first <= each.eps <= last:
                values[each.seed].append(each.value)
        return {seed: fmean(own) for seed, own in values.items()}

    def on_common_seeds(self, pairs: Iterable[tuple[Quantity, Quantity]]) -> Self:
        """Both quantities of each pair, with the seeds that both have."""
        kept = []
        for pair in {tuple(replace(each, eps=None) for each in pair) for pair in pairs}:
            one, other = (self._by_quantity[each] for each in pair)
            seeds = {each.seed for each in one} & {each.seed for each in other}
            kept += [each for each in (*one, *other) if each.seed in seeds]
        return type(self)(kept)

    def gap(self, quantity: Quantity) -> str | None:
        """The broadest thing whose absence keeps the quantity from being measured."""
        experiment, method = quantity.experiment, quantity.method
        if self.per_seed(quantity):
            return None
        if (experiment, method) in self._methods:
            return quantity.describe()
        if any(experiment == known for known, _ in self._methods):
            return f"{method} in {experiment}"
        return f"the experiment {experiment}"


SMALLEST_STD = 0.0005
"""Half an example in a set of 1,000. Counts can agree by chance, which is not certainty."""


@dataclass(frozen=True)
class Evidence:
    comparison: Comparison
    by_seed: dict[int, float]
    """The comparison in each set of runs that share a seed."""
    samples: tuple[tuple[float, ...], ...]
    """One sample, or two independent ones, of which the second is subtracted. Ratios are held as
    logarithms, where their spread is nearer to normal."""

    @classmethod
    def gather(
        cls, comparison: Comparison, measurements: Measurements, fixed_data: Collection[str] = ()
    ) -> Self:
        """`fixed_data` names the experiments whose seeds all train on the same data.

        Two quantities are paired by seed if they come from one model, or from one draw of the data.
        """
        first, second = comparison.quantity, comparison.other
        own = measurements.per_seed(first)
        if second is None:
            return cls(comparison, own, (tuple(own.values()),))
        other, is_ratio = measurements.per_seed(second), comparison.operation == "over"
        if is_ratio and min((*own.values(), *other.values()), default=1) <= 0:
            raise UqflowError(f"The ratio {comparison} needs values above 0. Use minus instead.")
        by_seed = {
            s: own[s] / other[s] if is_ratio else own[s] - other[s] for s in own if s in other
        }
        is_paired = first.experiment == second.experiment and (
            first.method == second.method or first.experiment not in fixed_data
        )
        samples = [by_seed.values()] if is_paired else [own.values(), other.values()]
        scaled = (tuple(map(math.log, each) if is_ratio else each) for each in samples)
        return cls(comparison, by_seed, tuple(scaled))

    @property
    def seeds(self) -> int:
        return min(map(len, self.samples))

    @property
    def estimate(self) -> float:
        return self._unscaled(self._mean)

    def interval(self, among: int = 1) -> tuple[float, float]:
        """It allows for skew, and is widened by Bonferroni's rule to hold `among` at once."""
        below, above = self._margins(among)
        return self._unscaled(self._mean - below), self._unscaled(self._mean + above)

    def holds(self) -> bool:
        (low, high), bounds = self.interval(), self.comparison.bounds
        return bounds.low <= low and high <= bounds.high

    def fails(self, among: int = 1) -> bool:
        (low, high), bounds = self.interval(among), self.comparison.bounds
        return high < bounds.low or bounds.high < low

    @property
    def slack(self) -> float:
        """From the mean to the nearer bound, in margins: it holds from 1, and fails below -1."""
        mean, bounds = self._mean, self.comparison.bounds
        # One seed gives no interval, and no verdict for the order to explain.
        below, above = self._margins() if self.seeds > 1 else (SMALLEST_STD, SMALLEST_STD)
        over_low, under_high = mean - self._scaled(bounds.low), self._scaled(bounds.high) - mean
        return min(
            over_low / (below if over_low > 0 else above),
            under_high / (above if under_high > 0 else below),
        )

    @property
    def _mean(self) -> float:
        first, *others = map(fmean, self.samples)
        return first - sum(others)

    def _margins(self, among: int = 1) -> tuple[float, float]:
        return margins(self.samples, (1 - LEVEL) / (2 * among), SMALLEST_STD)

    def _scaled(self, value: float) -> float:
        if self.comparison.operation == "minus":
            return value
        return math.log(value) if value > 0 else -math.inf

    def _unscaled(self, value: float) -> float:
        return value if self.comparison.operation == "minus" else math.exp(value)
