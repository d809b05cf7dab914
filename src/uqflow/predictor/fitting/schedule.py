"""Which entries are fitted on which folds, as data that Snakemake or one process executes."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

from uqflow.core.errors import UqflowError
from uqflow.core.settings import Settings
from uqflow.core.spelling import setting
from uqflow.learning.catalog import BLEND
from uqflow.learning.entry import Entry

ALL = "all"
"""In place of a fold's number: the fit that holds nothing out."""
MODEL = "model"
"""In its place too: the job that makes one calibrated model of the fits."""

Reasons = dict[str, str]
"""A sentence for each entry's name."""


class Job(NamedTuple):
    name: str
    seed: int
    part: str
    """A fold's number, ALL or MODEL."""


class Schedule(Settings):
    entries: dict[str, Entry]
    """The blend is not one, since it is made of the others."""
    blends: bool
    seeds: tuple[int, ...]
    folds: int
    by_time: bool
    reference: str | None = None
    """The entry that a comparison measures the others against. It joins no blend."""
    racers: tuple[str, ...] = ()
    """Those that run only the first folds, until a race has said which of them go on."""
    first_folds: int = 1
    dropped: Reasons = {}  # noqa: RUF012
    """They lost the race, and their models are made of the first folds."""
    skipped: Reasons = {}  # noqa: RUF012
    """They did not apply, or failed, and have no model."""

    @property
    def finishers(self) -> list[str]:
        behind = (self.reference, *self.racers, *self.dropped)
        return [name for name in self.entries if name not in behind]

    @property
    def names(self) -> list[str]:
        """All that get a model. In a comparison, a blend of one entry would only repeat it."""
        blends = self.blends and not self.racers and len(self.finishers) > bool(self.reference)
        return [name for name in self.entries if name not in self.racers] + [BLEND] * blends

    @property
    def jobs(self) -> list[Job]:
        """Those up to the next race, or else to the end. Each comes after all that it needs."""
        jobs = []
        for model in (model for name in self.names for model in self.models(name)):
            jobs += [*self.needs(model), model]
        jobs += [job for name in self.racers for job in self.first_fits(name)]
        return list(dict.fromkeys(jobs))

    def models(self, name: str) -> list[Job]:
        return [
            Job(name, seed, MODEL) for seed in self.seeds[: 1 if name in self.dropped else None]
        ]

    def first_fits(self, name: str) -> list[Job]:
        return self._fits(name, self.seeds[0])[: self.first_folds]

    def needs(self, job: Job) -> list[Job]:
        if job.name == BLEND:
            return [job._replace(name=name) for name in self.finishers]
        if job.part == MODEL:
            is_dropped = job.name in self.dropped
            return self.first_fits(job.name) if is_dropped else self._fits(job.name, job.seed)
        # The first fit tries a network's settings, and the others take its best.
        first = self.first_fits(job.name)[0]
        return [first] if self.entries[job.name].is_tuned and job != first else []

    def _fits(self, name: str, seed: int) -> list[Job]:
        # By time, even the first fold's model has not seen the latest rows.
        refits = self.entries[name].refits or self.by_time or not self.folds
        return [Job(name, seed, part) for part in [*map(str, range(self.folds))] + [ALL] * refits]

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def without(self, reasons: Reasons) -> Self:
        entries = {name: each for name, each in self.entries.items() if name not in reasons}
        skipped = self.skipped | reasons
        if self.reference in reasons or not entries.keys() - {self.reference, *self.dropped}:
            lines = "".join(f"\n  {name}: {reason}" for name, reason in skipped.items())
            raise UqflowError(
                f"No method is left to compare. Choose others with {setting('methods')}.{lines}"
            )
        return self.changed(
            entries=entries,
            blends=self.blends and BLEND not in reasons,
            racers=tuple(name for name in self.racers if name in entries),
            dropped={name: why for name, why in self.dropped.items() if name in entries},
            skipped=skipped,
        )

    def executed(
        self, run: Callable[[Self], Reasons], race: Callable[[Self], Self] | None = None
    ) -> Self:
        """The schedule as it ended. `run` does its `jobs`, and says which entries failed."""
        schedule = self
        while True:
            if errors := run(schedule):
                schedule = schedule.without({n: f"It failed. {why}" for n, why in errors.items()})
            elif race and schedule.racers:
                schedule = race(schedule)
            else:
                return schedule
