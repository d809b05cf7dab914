"""Executing a schedule from this process, with nothing on disk."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from uqflow.core.deadline import OutOfTime, until
from uqflow.core.errors import FitWarning, UqflowError, warn
from uqflow.core.progress import LoggedBar
from uqflow.learning.entry import Entry
from uqflow.predictor.fitting.folds import Trained, perform
from uqflow.predictor.fitting.schedule import MODEL, Job, Reasons, Schedule, by_reason
from uqflow.predictor.fitting.training_rows import TrainingRows
from uqflow.predictor.saved.member_files import learner_class

Test = Callable[[Any], Any]


def fit_entries(
    entries: Sequence[Entry],
    rows: TrainingRows,
    seed: int,
    blends: bool,
    n_jobs: int | None = 1,
    deadline: float = math.inf,
) -> Trained:
    """Cross-validate one entry or, with `blends`, several and their blend. A failure is raised."""
    executor = InProcess({seed: rows}, n_jobs)
    schedule = Schedule(
        entries={entry.name: entry for entry in entries},
        blends=blends,
        seeds=(seed,),
        folds=int(rows.folds.max()) + 1,
        by_time=rows.labels.times is not None,
    ).executed(executor, deadline)
    warn(FitWarning, (f"Left out {n}: {why}" for n, why in by_reason(schedule.skipped).items()))
    return executor.results[schedule.jobs[-1]]


class Outcome(NamedTuple):
    job: Job
    result: Any = None
    """None if it failed or was late."""
    tested: Any = None
    error: str | None = None


class InProcess:
    def __init__(
        self,
        rows: Mapping[int, TrainingRows],
        n_jobs: int | None,
        tests: Mapping[int, Test] | None = None,
    ) -> None:
        """Each seed has its `rows`. A comparison `tests` each model, and outlives a failure."""
        if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
            raise UqflowError(f"n_jobs takes a count, or -1 for all cores, and not {n_jobs!r}.")
        self.rows, self.tests, self.workers = rows, tests or {}, effective_n_jobs(n_jobs)
        self.results: dict[Job, Any] = {}
        self.tested: dict[Job, Any] = {}

    def is_done(self, job: Job) -> bool:
        return job in self.results

    def run(self, schedule: Schedule, deadline: float) -> Reasons:
        pending, failed = [job for job in schedule.jobs if not self.is_done(job)], Reasons()
        shown = partial(tqdm, leave=False, delay=2) if self.tests else LoggedBar
        with shown(None, "Fitting", total=len(pending)) as bar:
            while pending and not failed:
                is_late = False
                for job, result, tested, error in self._outcomes(schedule, pending, deadline):
                    if result is not None:
                        self.tested[job], self.results[job] = tested, result
                        bar.update()
                    elif error is not None:
                        failed.setdefault(job.name, error)
                    else:
                        is_late = True
                if is_late and not failed:
                    raise OutOfTime
                pending = [job for job in pending if not self.is_done(job)]
        return failed

    def _outcomes(self, schedule: Schedule, jobs: list[Job], deadline: float) -> Iterator[Outcome]:
        """Of the first job or, if there are workers, of all that they can start."""
        is_lone = sum(job.part != MODEL for job in schedule.jobs) == 1

        def call(job: Job) -> Callable[[], Outcome]:
            needed = {each: self.results[each] for each in schedule.needs(job)}
            given = job, schedule.entry_of(job), needed, self.rows[job.seed]
            own_deadline = deadline if schedule.may_stop(job) else math.inf
            return partial(_attempt, *given, self.tests.get(job.seed), own_deadline, is_lone)

        def can_start(job: Job) -> bool:
            needs = schedule.needs(job)
            # A worker cannot import what a script or a notebook defines.
            is_portable = "__main__" not in schedule.modules_of(job)
            return is_portable and all(map(self.is_done, needs))

        ready = list(filter(can_start, jobs)) if self.workers > 1 else []
        if len(ready) < 2:
            yield call(jobs[0])()
            return
        for job in ready:
            if job.part == MODEL:
                _ = self.rows[job.seed].portrait  # Once here, and not in each worker.
        parallel = Parallel(
            self.workers, return_as="generator_unordered", batch_size=1, max_nbytes=None
        )
        learners = [entry.learner for entry in schedule.entries.values()]
        with warnings.catch_warnings():
            # joblib replaces a worker whose memory has grown, which loses no work.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            yield from parallel(delayed(_in_worker)(learners, call(job)) for job in ready)


def _in_worker(learners: list[str], call: Callable[[], Outcome]) -> Outcome:
    # joblib would take what a later job imports for a leak, and start the worker again.
    for learner in learners:
        with suppress(UqflowError):
            learner_class(learner)
    return call()


def _attempt(
    job: Job,
    entry: Entry | None,
    needed: dict[Job, Any],
    rows: TrainingRows,
    test: Test | None,
    deadline: float,
    is_lone: bool,
) -> Outcome:
    try:
        with until(deadline), nullcontext() if is_lone else _one_torch_thread(entry):
            result = perform(job, entry, needed, rows)
            return Outcome(job, result, test(result) if test and job.part == MODEL else None)
    except OutOfTime:
        return Outcome(job)
    except Exception as error:  # A user's method may raise anything.
        if not test:
            raise
        kind = "" if isinstance(error, UqflowError) else f"{type(error).__name__}: "
        return Outcome(job, error=f"{kind}{error}")


@contextmanager
def _one_torch_thread(entry: Entry | None) -> Iterator[None]:
    """A sum's rounding depends on how many threads share it, and a worker is given fewer."""
    if entry:
        learner_class(entry.learner)  # It imports torch, if it needs it.
    if not (torch := sys.modules.get("torch")) or (threads := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
