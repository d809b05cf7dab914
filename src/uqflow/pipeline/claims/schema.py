"""Each claim as comparisons of measured quantities, with their bounds."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from uqflow.core.errors import UqflowError
from uqflow.core.settings import Index, NonNegative, Positive, Settings, explained


@dataclass(frozen=True)
class Quantity:
    """Rows of metrics.csv, of which each seed gives its mean."""

    experiment: str
    method: str
    metric: str
    split: str = "test"
    attack: str | None = None
    eps: tuple[float, float] | None = None
    """The first and the last radius."""
    step: int | None = None
    """A snapshot, or None for the trained model."""

    def describe(self, beside: "Quantity | None" = None) -> str:
        """What it shares with the quantity `beside` it goes unsaid."""
        said = beside._phrases() if beside else []
        metric = "that" if beside and beside.metric == self.metric else self.metric
        return " ".join([metric, *(phrase for phrase in self._phrases() if phrase not in said)])

    def _phrases(self) -> list[str]:
        phrases = [f"of {self.method}", f"in {self.experiment}", f"on {self.split}"]
        if self.eps:
            radii = " to ".join(f"{radius:g}" for radius in dict.fromkeys(self.eps))
            phrases += [f"under {self.attack}", f"at eps {radii}"]
        if self.step is not None:
            phrases.append(f"at step {self.step}")
        return phrases


@dataclass(frozen=True)
class Bounds:
    low: float = -math.inf
    high: float = math.inf

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"at least {self.low:g}"
        if self.low == -math.inf:
            return f"at most {self.high:g}"
        return f"from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Comparison:
    quantity: Quantity
    bounds: Bounds
    other: Quantity | None = None
    operation: Literal["minus", "over"] = "minus"

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return (self.quantity, self.other) if self.other else (self.quantity,)

    def __str__(self) -> str:
        subject = self.quantity.describe()
        if self.other is None:
            return subject
        return f"{subject}, {self.operation} {self.other.describe(beside=self.quantity)}"


Label = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9 _-]*$")]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
    Field(min_length=1),
]


class Selector(Settings):
    """The fields of a `Quantity`. A list of names stands for each of them in turn."""

    experiment: Names | None = None
    method: Names | None = None
    metric: Names | None = None
    split: Names | None = None
    attack: Names | None = None
    eps: tuple[NonNegative, NonNegative] | None = None
    step: Index | None = None

    def combinations(self) -> Iterator[dict[str, Any]]:
        choices = {
            key: (value,) if key in ("eps", "step") else value
            for key in Selector.model_fields
            if (value := getattr(self, key)) is not None
        }
        for values in itertools.product(*choices.values()):
            yield dict(zip(choices, values, strict=True))


class Check(Selector):
    """A test, or the keys that a reading or a part changes in one."""

    each_eps: tuple[NonNegative, ...] | None = Field(
        None, min_length=1, description="In the place of eps: a comparison at each of these radii"
    )
    minus: Selector | None = None
    over: Selector | None = None
    at_least: float | None = None
    at_most: float | None = None
    near: float | None = None
    within: Positive | None = None

    def changed_by(self, changes: "Check") -> "Check":
        given = {key: getattr(changes, key) for key in changes.model_fields_set - {"parts"}}
        if given.keys() & {"eps", "each_eps"}:
            given = {"eps": None, "each_eps": None} | given
        return self.model_copy(update=given)

    def combinations(self) -> Iterator[dict[str, Any]]:
        radii = [{"eps": (radius, radius)} for radius in self.each_eps or ()] or [{}]
        return (fields | eps for fields, eps in itertools.product(super().combinations(), radii))


class ReadingChanges(Check):
    parts: tuple[Check, ...] = Field((), description="They come before the claim's own")


class Claim(Settings):
    paper: str = ""
    place: str = Field("", description="Where its paper makes it")
    claim: str
    notes: tuple[str, ...] = ()
    test: Check
    readings: dict[Label, ReadingChanges] = Field({}, description="Each gets a verdict of its own")
    parts: tuple[Check, ...] = Field((), description="All of them must hold")


class ClaimsFile(Settings):
    claims: dict[Label, Claim]


@dataclass(frozen=True)
class Reading:
    """One way to read a claim, which is one row of claims.csv."""

    claim_id: str
    name: str
    """Empty if the claim has only one reading."""
    claim: Claim
    comparisons: tuple[Comparison, ...]

    @property
    def key(self) -> str:
        return f"{self.claim_id}/{self.name}"

    @property
    def quantities(self) -> list[Quantity]:
        return [each for comparison in self.comparisons for each in comparison.quantities]

    def under(self, experiments: Mapping[str, str]) -> "Reading":
        """With these experiments in the place of its own."""

        def moved(each: Quantity) -> Quantity:
            return replace(each, experiment=experiments.get(each.experiment, each.experiment))

        comparisons = (
            replace(each, quantity=moved(each.quantity), other=each.other and moved(each.other))
            for each in self.comparisons
        )
        return replace(self, comparisons=tuple(comparisons))


def parse_claims(content: Any) -> list[Reading]:
    with explained(ClaimsFile):
        claims = ClaimsFile.model_validate(content).claims
    return [reading for name, claim in claims.items() for reading in _readings(name, claim)]


def _readings(claim_id: str, claim: Claim) -> Iterator[Reading]:
    for name, reading in (claim.readings or {"": ReadingChanges()}).items():
        test = claim.test.changed_by(reading)
        checks = [test.changed_by(part) for part in (*reading.parts, *claim.parts)] or [test]
        try:
            comparisons = tuple(each for check in checks for each in _comparisons(check))
        except UqflowError as error:
            raise UqflowError(f"The test of claims.{claim_id} {error}") from None
        yield Reading(claim_id, name, claim, comparisons)


def _comparisons(check: Check) -> Iterator[Comparison]:
    if not (check.experiment and check.method and check.metric):
        raise UqflowError("needs an experiment, a method and a metric.")
    if check.minus and check.over:
        raise UqflowError("has both minus and over. Keep one.")
    if check.eps and check.each_eps:
        raise UqflowError("has both eps and each_eps. Keep one.")
    bounds, selector = _bounds(check), check.minus or check.over
    for fields in check.combinations():
        quantity = _checked(Quantity(**fields))
        if selector is None:
            yield Comparison(quantity, bounds)
            continue
        for changes in selector.combinations():
            other = _checked(replace(quantity, **changes))
            if other == quantity:
                raise UqflowError(f"compares {quantity.describe()} with itself.")
            yield Comparison(quantity, bounds, other, "over" if check.over else "minus")


def _checked(quantity: Quantity) -> Quantity:
    if (quantity.attack is None) != (quantity.eps is None):
        raise UqflowError("needs both attack and eps, or neither.")
    return quantity


def _bounds(check: Check) -> Bounds:
    match check.at_least, check.at_most, check.near, check.within:
        case float(low), None, None, None:
            return Bounds(low=low)
        case None, float(high), None, None:
            return Bounds(high=high)
        case float(low), float(high), None, None if low < high:
            return Bounds(low, high)
        case None, None, float(centre), float(reach):
            return Bounds(centre - reach, centre + reach)
    raise UqflowError("needs at_least, at_most, both in rising order, or else near and within.")
