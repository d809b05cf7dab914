"""Executing a schedule in this process, with nothing on disk."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from uqflow.core.progress import track
from uqflow.learning.entry import Entry
from uqflow.predictor.fitting.folds import Trained, perform
from uqflow.predictor.fitting.schedule import Job, Reasons, Schedule
from uqflow.predictor.fitting.training_rows import TrainingRows


def fit_entries(entries: Sequence[Entry], rows: TrainingRows, seed: int, blends: bool) -> Trained:
    """Cross-validate one entry or, with `blends`, several and their blend. A failure is raised."""
    schedule = Schedule(
        entries={entry.name: entry for entry in entries},
        blends=blends,
        seeds=(seed,),
        folds=int(rows.folds.max()) + 1,
        by_time=rows.labels.times is not None,
    )
    executor = InProcess({seed: rows})
    return executor.results[schedule.executed(executor.run).jobs[-1]]


class InProcess:
    def __init__(self, rows: Mapping[int, TrainingRows]) -> None:
        """`rows` are those of each seed."""
        self.rows = rows
        self.results: dict[Job, Any] = {}

    def run(self, schedule: Schedule) -> Reasons:
        for job in self.tracked([job for job in schedule.jobs if job not in self.results]):
            needed = {each: self.results[each] for each in schedule.needs(job)}
            try:
                entry = schedule.entries.get(job.name)
                self.keep(job, perform(job, entry, needed, self.rows[job.seed]))
            except Exception as error:  # A user's method may raise anything.
                return {job.name: self.reason_for(error)}
        return {}

    def keep(self, job: Job, result: Any) -> None:
        self.results[job] = result

    def reason_for(self, error: Exception) -> str:
        raise error

    def tracked(self, jobs: list[Job]) -> Iterable[Job]:
        return track(jobs, "fit")
