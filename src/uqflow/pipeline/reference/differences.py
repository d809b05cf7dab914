"""One experiment's rebuilt metrics against the reference's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean

from uqflow.pipeline.claims.evidence import measurement
from uqflow.pipeline.claims.schema import Quantity
from uqflow.pipeline.reference import tolerance
from uqflow.pipeline.reference.tolerance import Miss
from uqflow.report.metric_rows import MARKS, Row

HEADLINE_METRICS = ("accuracy", "mmc", "rmse")
"""On clean test data these vary little with the seed, and most faults move them."""
NOT_REBUILT, NOT_RECORDED = "not rebuilt", "not in the reference"
ONE_SEED = "the reference has one seed, which gives no tolerance"
PerSeed = dict[int, float]


@dataclass
class Findings:
    compared: int = 0
    identical: int = 0
    seeds: set[int] = field(default_factory=set)
    differences: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By method."""
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """For each reason, the methods or parts of them that it kept from being compared."""


def compare(reference_rows: Iterable[Row], rebuilt_rows: Iterable[Row]) -> Findings:
    reference, rebuilt = _per_seed(reference_rows), _per_seed(rebuilt_rows)
    typical, findings = _typical_spreads(reference), Findings()
    rebuilt_seeds: dict[tuple[str, str | None, int | None], set[int]] = defaultdict(set)
    for quantity, values in rebuilt.items():
        rebuilt_seeds[_part(quantity)] |= values.keys()
    rebuilt_methods = {quantity.method for quantity in rebuilt}

    for quantity in sorted(reference, key=_is_headline, reverse=True):
        old, new = reference[quantity], rebuilt.get(quantity, {})
        method, seeds = quantity.method, rebuilt_seeds[_part(quantity)]
        if len(old) == 1:
            findings.skipped[ONE_SEED].append(method)
        elif not seeds:
            absent = _name_of_part(quantity) if method in rebuilt_methods else method
            findings.skipped[NOT_REBUILT].append(absent)
        elif lacking := sorted(seeds - new.keys()):
            findings.differences[method].append(f"{_name(quantity)} is absent in seed {lacking[0]}")
        else:
            findings.compared += 1
            findings.seeds |= new.keys()
            findings.identical += new.items() <= old.items()
            if text := next(_misses(quantity, old, new, typical[_across_methods(quantity)]), None):
                findings.differences[method].append(f"{_name(quantity)} {text}")

    recorded_methods = {quantity.method for quantity in reference}
    for quantity in (quantity for quantity in rebuilt if quantity not in reference):
        is_known = quantity.method in recorded_methods
        extra = f"some metrics of {quantity.method}" if is_known else quantity.method
        findings.skipped[NOT_RECORDED].append(extra)
    return findings


def _misses(quantity: Quantity, old: PerSeed, new: PerSeed, typical: float) -> Iterator[str]:
    reference, rebuilt = list(old.values()), list(new.values())
    if _is_headline(quantity):
        # Broken seeds widen the rebuild's spread, behind which their mean could hide.
        for seed, value in new.items():
            if miss := tolerance.miss(reference, [value], typical, tolerance.HEADLINE):
                yield f"in seed {seed} {_said(miss)}"
        allowed = tolerance.HEADLINE
    else:
        allowed = tolerance.OTHER if len(new) > 1 else tolerance.OTHER_OF_ONE_SEED
    if miss := tolerance.miss(reference, rebuilt, typical, allowed):
        yield _said(miss)


def _per_seed(rows: Iterable[Row]) -> dict[Quantity, PerSeed]:
    """Each radius of an attack is a quantity of its own, and resplits are averaged."""
    values: dict[Quantity, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for quantity, seed, value, eps in map(measurement, rows):
        if quantity.metric not in MARKS:
            at_radius = replace(quantity, eps=(eps, eps)) if quantity.attack else quantity
            values[at_radius][seed].append(value)
    return {
        quantity: {seed: fmean(repeats) for seed, repeats in seeds.items()}
        for quantity, seeds in values.items()
    }


def _typical_spreads(reference: dict[Quantity, PerSeed]) -> dict[Quantity, float]:
    families = defaultdict(list)
    for quantity, values in reference.items():
        if len(values) > 1:
            families[_across_methods(quantity)].append(list(values.values()))
    return {family: tolerance.typical_spread(methods) for family, methods in families.items()}


def _across_methods(quantity: Quantity) -> Quantity:
    return replace(quantity, method="")


def _is_headline(quantity: Quantity) -> bool:
    return quantity.metric in HEADLINE_METRICS and quantity == Quantity(
        quantity.experiment, quantity.method, quantity.metric
    )


def _part(quantity: Quantity) -> tuple[str, str | None, int | None]:
    """Metrics that are made together: a rebuild that has one of them must have them all."""
    return quantity.method, quantity.attack, quantity.step


def _name_of_part(quantity: Quantity) -> str:
    method, attack, step = _part(quantity)
    if attack:
        return f"{method} under attack"
    return f"{method} without attack" if step is None else f"{method} at step {step}"


def _name(quantity: Quantity) -> str:
    """Without the experiment and the method, under which differences are listed."""
    return quantity.describe(beside=Quantity(quantity.experiment, quantity.method, "", ""))


def _said(miss: Miss) -> str:
    return f"is {miss.value:.4g}, outside {miss.low:.4g} to {miss.high:.4g}"
