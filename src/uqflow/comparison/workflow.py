"""Executing a comparison's schedule by Snakemake, which keeps each job's result in work/."""

import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from uqflow.comparison import folder
from uqflow.comparison.job_specs import JobSpecs
from uqflow.comparison.request import CheckedData
from uqflow.comparison.row_losses import RowLosses
from uqflow.core.deadline import OutOfTime
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json
from uqflow.data.dataset import FINAL, load_predictions
from uqflow.learning.learner import Arrays
from uqflow.pipeline import launch
from uqflow.predictor.fitting.schedule import Job, Reasons, Schedule
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.saved.manifest import Manifest

KILLED = "It was killed, perhaps for want of memory."


class Workflow:
    def __init__(self, data: CheckedData, out: Path, options: Sequence[str]) -> None:
        """`options` are Snakemake's."""
        self.data, self.out, self.options = data, out, options
        self.marks: dict[Job, Path] = {}

    @cached_property
    def _table(self) -> dict[str, Any]:
        trial = self.data.trial
        sums = trial.prepared.save(self.out / folder.PREPARED)
        return {"sums": sums, "split_seed": trial.split_seed, "folds": trial.folds}

    def is_done(self, job: Job) -> bool:
        return self.marks[job].exists()

    def run(self, schedule: Schedule, deadline: float) -> Reasons:
        config: dict[str, Any] = {
            "schedule": schedule.model_dump(mode="json"),
            "table": self._table,
            "coverage_by": self.data.trial.coverage_by,
        }
        specs = JobSpecs(**config)
        self.marks = {job: self.out / specs.mark(job) for job in schedule.jobs}
        if not (pending := [job for job in self.marks if not self.is_done(job)]):
            return {}
        outcomes = {job: self.out / specs.outcome(job) for job in pending}
        for outcome in outcomes.values():
            outcome.unlink(missing_ok=True)
        write_json(self.out / folder.CONFIG, config)
        self._snakemake(schedule, pending, deadline)

        undone = [job for job in pending if not self.is_done(job)]
        started = {job: read_json(outcomes[job]) for job in undone if outcomes[job].exists()}
        errors = [(job.name, each.get("error", KILLED)) for job, each in started.items()]
        failed = {name: error for name, error in reversed(errors) if error}
        if undone and not failed:
            raise UqflowError(f"The workflow stopped. {self.out / folder.SNAKEMAKE_LOG} has more.")
        return failed

    def _snakemake(self, schedule: Schedule, jobs: list[Job], deadline: float) -> None:
        def stop_if_late() -> None:
            if time.time() > deadline and schedule.unfinished(self):
                raise OutOfTime

        stop_if_late()
        title = "First folds" if schedule.racers else "All folds"
        # Our own lock ends with its process. Snakemake's would outlive a crash and block the rerun.
        arguments = ["--configfile", folder.CONFIG, "--keep-going", "--nolock", *self.options]
        lock = self.out / folder.JOBS_LOCK
        with (
            (self.out / folder.SNAKEMAKE_LOG).open("ab") as log,
            launch.snakemake(
                "compare.smk", arguments, lock, cwd=self.out, stdout=log, stderr=log
            ) as process,
            tqdm(None, title, len(jobs), leave=False) as bar,
        ):
            while process.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                bar.update(sum(map(self.is_done, jobs)) - bar.n)
                if process.returncode is None:
                    stop_if_late()

    def held_out(self, job: Job) -> Arrays:
        return folder.held_out(self.out / folder.place(job))

    def scored(self, job: Job) -> tuple[RowLosses, dict[str, Any]]:
        place = self.out / folder.place(job)
        return load_predictions(place / folder.PREDICTIONS)[FINAL], read_json(place / folder.NOTES)

    def save(self, job: Job, path: Path) -> None:
        shutil.copytree(self.out / folder.place(job) / folder.SAVED, path)
        if costs := self.data.costs:
            Manifest.load(path).model_copy(update={"costs": costs}).save(path)

    def predictor(self, job: Job) -> Predictor:
        return Predictor.load(self.out / folder.place(job) / folder.SAVED)
