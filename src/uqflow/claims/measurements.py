"""A run's metrics, looked up by quantity."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from uqflow.claims.comparison import Quantity


class Measurement(NamedTuple):
    quantity: Quantity
    """Without its range of eps."""
    seed: int
    value: float
    eps: float = 0.0


def read_metrics(path: Path) -> Iterator[Measurement]:
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            quantity = Quantity(
                row["experiment"],
                row["method"],
                row["metric"],
                row["split"],
                attack=row["attack"] or None,
                step=int(row["step"]) if row["step"] else None,
            )
            eps = float(row["eps"] or 0)
            yield Measurement(quantity, int(row["seed"]), float(row["value"]), eps)


class Measurements:
    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self._by_quantity: dict[Quantity, list[Measurement]] = defaultdict(list)
        for measurement in measurements:
            self._by_quantity[measurement.quantity].append(measurement)
        self._methods = {(each.experiment, each.method) for each in self._by_quantity}

    def per_seed(self, quantity: Quantity) -> dict[int, float]:
        """Each seed's mean over radii and resplits. Empty if the run lacks the quantity."""
        first, last = quantity.eps or (0, 0)
        values = defaultdict(list)
        for measurement in self._by_quantity.get(replace(quantity, eps=None), ()):
            if first <= measurement.eps <= last:
                values[measurement.seed].append(measurement.value)
        return {seed: fmean(each) for seed, each in values.items()}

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
