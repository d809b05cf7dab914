"""What a run's metrics say about one comparison, seed by seed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import NamedTuple, Self

from uqflow.core.errors import UqflowError
from uqflow.papers.claims.schema import Comparison, Quantity
from uqflow.report.intervals import LEVEL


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
    values: tuple[float, ...]
    """One for each seed. Ratios are held as logarithms, where their spread is nearer to normal."""

    @classmethod
    def gather(cls, comparison: Comparison, measurements: Measurements) -> Self:
        """Two quantities are paired by seed, since a seed gives every method the same data."""
        own = measurements.per_seed(comparison.quantity)
        if comparison.other is None:
            return cls(comparison, tuple(own.values()))
        other = measurements.per_seed(comparison.other)
        pairs = [(own[seed], other[seed]) for seed in own if seed in other]
        if comparison.operation == "minus":
            return cls(comparison, tuple(a - b for a, b in pairs))
        if any(min(pair) <= 0 for pair in pairs):
            raise UqflowError(f"The ratio {comparison} needs values above 0. Use minus instead.")
        return cls(comparison, tuple(math.log(a / b) for a, b in pairs))

    @property
    def estimate(self) -> float:
        return self._unscaled(fmean(self.values))

    def interval(self, among: int = 1) -> tuple[float, float]:
        """Student's t interval, widened by Bonferroni's rule to hold `among` others at once."""
        # Importing this takes longer than judging does.
        from scipy.special import stdtrit

        quantile = float(stdtrit(len(self.values) - 1, 1 - (1 - LEVEL) / (2 * among)))
        mean, margin = fmean(self.values), quantile * self._standard_error
        return self._unscaled(mean - margin), self._unscaled(mean + margin)

    def holds(self) -> bool:
        (low, high), bounds = self.interval(), self.comparison.bounds
        return bounds.low <= low and high <= bounds.high

    def fails(self, among: int = 1) -> bool:
        (low, high), bounds = self.interval(among), self.comparison.bounds
        return high < bounds.low or bounds.high < low

    @property
    def slack(self) -> float:
        """Standard errors from the mean to the nearer bound; negative outside the bounds."""
        mean, bounds = fmean(self.values), self.comparison.bounds
        distance = min(mean - self._scaled(bounds.low), self._scaled(bounds.high) - mean)
        return distance / self._standard_error

    @property
    def _standard_error(self) -> float:
        spread = stdev(self.values) if len(self.values) > 1 else 0
        return max(spread, SMALLEST_STD) / math.sqrt(len(self.values))

    def _scaled(self, value: float) -> float:
        if self.comparison.operation == "minus":
            return value
        return math.log(value) if value > 0 else -math.inf

    def _unscaled(self, value: float) -> float:
        return value if self.comparison.operation == "minus" else math.exp(value)
