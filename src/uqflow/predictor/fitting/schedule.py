"""Which entries are fitted on which folds, as data that Snakemake or one process executes."""

import math
import time
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, Protocol, Self

from uqflow.core.deadline import OutOfTime
from uqflow.core.errors import UqflowError
from uqflow.core.settings import Settings
from uqflow.core.spelling import setting
from uqflow.learning.catalog import BLEND, NO_SKILL, RULES
from uqflow.learning.entry import Entry

ALL = "all"
"""In place of a fold's number: the fit that holds nothing out."""
SAMPLE = "sample"
"""In its place too: a fit on a few of the first fold's rows."""
MODEL = "model"
"""And the job that makes one calibrated model of the fits."""
QUICK = (NO_SKILL, *RULES, "linear")
"""They are fitted first, and whatever the time limit, so that there is a model to hand over."""
FITTING_SHARE = 0.8
"""Of a time limit. The rest is for making models of the fits, and for the blend."""
TOO_LATE, INTERRUPTED = CUT_SHORT = (
    "The time limit came before it had finished.",
    "The comparison was interrupted before it had finished.",
)

Reasons = dict[str, str]
"""A sentence for each entry's name."""


class Job(NamedTuple):
    name: str
    seed: int
    part: str
    """A fold's number, ALL, SAMPLE or MODEL."""


class Executor(Protocol):
    def run(self, schedule: "Schedule", deadline: float) -> Reasons:
        """Do its `jobs`, and give the error of each entry that failed. It may be `OutOfTime`."""

    def is_done(self, job: Job) -> bool: ...


def by_reason(reasons: Reasons) -> Reasons:
    """Names that share a reason become one key."""
    return {", ".join(n for n in reasons if reasons[n] == why): why for why in reasons.values()}


def deadline_for(time_limit: float | None) -> float:
    """When the fits must stop, if the limit starts now."""
    if time_limit is None:
        return math.inf
    if not (isinstance(time_limit, Real) and time_limit > 0):
        raise UqflowError(f"{setting('time_limit')} takes seconds above 0, and not {time_limit!r}.")
    return time.time() + FITTING_SHARE * time_limit


def end_of(time_limit: float | None, deadline: float) -> float:
    """When the whole limit has passed, from the fits' `deadline`."""
    return deadline + (1 - FITTING_SHARE) * (time_limit or 0)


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
    on_sample: dict[str, Entry] = {}  # noqa: RUF012
    """On a large table, a race on a sample comes before that one. These are sized for it."""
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
        # Those that give the most for their time come first.
        for name in sorted(self.names, key=lambda name: (name not in QUICK, name != "boosting")):
            jobs += [job for model in self.models(name) for job in (*self.needs(model), model)]
        # The others run on the sample too, as the racers' measure.
        jobs += [job for name in self.on_sample or self.racers for job in self.race_fits(name)]
        return list(dict.fromkeys(jobs))

    def models(self, name: str) -> list[Job]:
        return [
            Job(name, seed, MODEL) for seed in self.seeds[: 1 if name in self.dropped else None]
        ]

    def first_fits(self, name: str) -> list[Job]:
        return self._fits(name, self.seeds[0])[: self.first_folds]

    def race_fits(self, name: str) -> list[Job]:
        return [Job(name, self.seeds[0], SAMPLE)] if self.on_sample else self.first_fits(name)

    def entry_of(self, job: Job) -> Entry | None:
        entries = self.on_sample if job.part == SAMPLE else self.entries
        return None if job.part == MODEL else entries[job.name]

    def modules_of(self, job: Job) -> list[str]:
        names = self.finishers if job.name == BLEND else [job.name]
        return [module for name in names for module in self.entries[name].modules]

    def may_stop(self, job: Job) -> bool:
        """Whether a time limit applies to it."""
        if job.part == SAMPLE or job.name in self.dropped:
            return True
        return job.part != MODEL and job.name not in QUICK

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
            raise UqflowError(f"No method is left. Choose others with {setting('methods')}.{lines}")
        racers = tuple(name for name in self.racers if name in entries)
        return self.changed(
            entries=entries,
            on_sample={n: each for n, each in self.on_sample.items() if n in entries and racers},
            blends=self.blends and BLEND not in reasons,
            racers=racers,
            dropped={name: why for name, why in self.dropped.items() if name in entries},
            skipped=skipped,
        )

    def executed(
        self,
        executor: Executor,
        deadline: float,
        race: Callable[[Self], Self] | None = None,
        outlives_interrupt: bool = False,
    ) -> Self:
        """The schedule as it ended, without the entries that failed or had no time."""
        schedule = self
        while True:
            try:
                if errors := executor.run(schedule, deadline):
                    schedule = schedule.without({n: f"It failed. {e}" for n, e in errors.items()})
                elif race and schedule.racers:
                    schedule = race(schedule)
                else:
                    return schedule
            except OutOfTime:
                schedule, deadline = schedule._in_time(executor), math.inf
            except KeyboardInterrupt:
                if not (outlives_interrupt and (rest := schedule._so_far(executor))):
                    raise
                schedule = rest

    def unfinished(self, executor: Executor) -> list[str]:
        """The entries that still have long work ahead."""
        jobs = (job for job in self.jobs if self.may_stop(job) and job.part != SAMPLE)
        late = {job.name for job in jobs if not executor.is_done(job)}
        return [name for name in self.entries if name in late or name in self.racers]

    def _in_time(self, executor: Executor) -> Self:
        late = self.unfinished(executor)
        if set(self.finishers) <= set(late):
            raise UqflowError(
                f"No method had finished by the time limit. Raise {setting('time_limit')}, or add "
                "a quick method, such as linear."
            )
        return self.without(dict.fromkeys(late, TOO_LATE))

    def _so_far(self, executor: Executor) -> Self | None:
        """None if nothing can be ranked. The blend is still made, unless it is what was stopped."""
        late = self.unfinished(executor) or [
            name for name in self.names if not all(map(executor.is_done, self.models(name)))
        ]
        late += [job.name for job in self.jobs if job.part.isdigit() and not executor.is_done(job)]
        if self.reference in late or set(self.finishers) <= set(late):
            return None
        return self.without(dict.fromkeys(late, INTERRUPTED))
