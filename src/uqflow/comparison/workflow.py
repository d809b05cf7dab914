"""Executing a comparison's schedule by Snakemake, which keeps each job's result in work/."""

import shutil
import subprocess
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
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json
from uqflow.data.dataset import FINAL, load_predictions
from uqflow.learning.learner import Arrays
from uqflow.pipeline import launch
from uqflow.predictor.fitting.schedule import Job, Reasons, Schedule

KILLED = "It was killed, perhaps for want of memory."


class Workflow:
    def __init__(self, data: CheckedData, out: Path, options: Sequence[str]) -> None:
        """`options` are Snakemake's."""
        self.data, self.out, self.options = data, out, options

    @cached_property
    def _table(self) -> dict[str, Any]:
        trial = self.data.trial
        sums = trial.prepared.save(self.out / folder.PREPARED)
        return {"sums": sums, "split_seed": trial.split_seed, "folds": trial.folds}

    def run(self, schedule: Schedule) -> Reasons:
        config: dict[str, Any] = {
            "schedule": schedule.model_dump(mode="json"),
            "table": self._table,
            "coverage_by": self.data.trial.coverage_by,
        }
        specs = JobSpecs(**config)
        marks = {job: self.out / specs.mark(job) for job in schedule.jobs}
        if not (pending := {job: mark for job, mark in marks.items() if not mark.exists()}):
            return {}
        outcomes = {job: self.out / specs.outcome(job) for job in pending}
        for outcome in outcomes.values():
            outcome.unlink(missing_ok=True)
        write_json(self.out / folder.CONFIG, config)
        self._snakemake(list(pending.values()), "First folds" if schedule.racers else "All folds")

        undone = [job for job, mark in pending.items() if not mark.exists()]
        started = {job: read_json(outcomes[job]) for job in undone if outcomes[job].exists()}
        errors = [(job.name, each.get("error", KILLED)) for job, each in started.items()]
        failed = {name: error for name, error in reversed(errors) if error}
        if undone and not failed:
            raise UqflowError(f"The workflow stopped. {self.out / folder.SNAKEMAKE_LOG} has more.")
        return failed

    def _snakemake(self, marks: list[Path], title: str) -> None:
        # Our own lock ends with its process. Snakemake's would outlive a crash and block the rerun.
        arguments = ["--configfile", folder.CONFIG, "--keep-going", "--nolock", *self.options]
        lock = self.out / folder.JOBS_LOCK
        with (
            (self.out / folder.SNAKEMAKE_LOG).open("ab") as log,
            launch.snakemake(
                "compare.smk", arguments, lock, cwd=self.out, stdout=log, stderr=log
            ) as process,
            tqdm(None, title, len(marks), leave=False) as bar,
        ):
            while process.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(2)
                bar.update(sum(mark.exists() for mark in marks) - bar.n)

    def held_out(self, job: Job) -> Arrays:
        return folder.held_out(self.out / folder.place(job))

    def scored(self, job: Job) -> tuple[RowLosses, dict[str, Any]]:
        place = self.out / folder.place(job)
        return load_predictions(place / folder.PREDICTIONS)[FINAL], read_json(place / folder.NOTES)

    def save(self, job: Job, path: Path) -> None:
        shutil.copytree(self.out / folder.place(job) / folder.SAVED, path)
