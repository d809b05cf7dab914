"""The smallest part of a claim: one number for each seed, and the bounds on its mean."""

import math
from dataclasses import dataclass
from typing import Literal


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
