"""Which methods a comparison fits, and on which folds."""

from typing import Any, Self

from uqflow.core.errors import UqflowError
from uqflow.core.settings import Settings
from uqflow.learning.catalog import BLEND, NO_SKILL
from uqflow.learning.entry import Entry
from uqflow.predictor.fitting.entries import folds_to_fit


class Contest(Settings):
    entrants: dict[str, Entry]
    """`no_skill` is one. The blend is not, since it is made of the others."""
    racers: list[str]
    """Those that may be dropped after the first folds."""
    blends: bool
    seeds: int
    folds: int
    first_folds: int
    by_time: bool
    coverage_by: str | None = None
    dropped: dict[str, str] = {}  # noqa: RUF012
    skipped: dict[str, str] = {}  # noqa: RUF012
    """Both hold the reasons. A dropped method ran the first folds, and a skipped one none."""

    @property
    def finishers(self) -> list[str]:
        return [name for name in self.entrants if name not in (NO_SKILL, *self.dropped)]

    @property
    def names(self) -> list[str]:
        """All that get a score and a model."""
        return [*self.entrants] + [BLEND] * (self.blends and len(self.finishers) > 1)

    def seeds_of(self, name: str) -> range:
        return range(1 if name in self.dropped else self.seeds)

    def folds_of(self, name: str) -> list[str]:
        folds = folds_to_fit(self.entrants[name], self.folds, self.by_time)
        return folds[: self.first_folds if name in self.dropped else None]

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def without(self, failed: dict[str, str]) -> Self:
        entrants = {name: each for name, each in self.entrants.items() if name not in failed}
        skipped = self.skipped | failed
        if NO_SKILL in failed or not entrants.keys() - {NO_SKILL, *self.dropped}:
            reasons = "".join(f"\n  {name}: {reason}" for name, reason in skipped.items())
            raise UqflowError(
                f"No method is left to compare. Choose others with --methods.{reasons}"
            )
        blends = self.blends and BLEND not in failed
        dropped = {name: reason for name, reason in self.dropped.items() if name in entrants}
        racers = [name for name in self.racers if name in entrants]
        return self.changed(
            entrants=entrants, racers=racers, skipped=skipped, blends=blends, dropped=dropped
        )
