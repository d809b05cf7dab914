"""A run's metrics, looked up by quantity."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from uqflow.claims.comparison import Quantity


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
