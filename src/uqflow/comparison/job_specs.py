"""A schedule's jobs as Snakemake sees them: each one's spec, and the file that marks it done."""

from functools import cache
from typing import Any

from uqflow.comparison import folder
from uqflow.pipeline.digests import digest
from uqflow.pipeline.plan import Spec, job_spec
from uqflow.predictor.fitting.schedule import MODEL, Job, Schedule


class JobSpecs:
    def __init__(
        self, schedule: dict[str, Any], table: dict[str, Any], coverage_by: str | None
    ) -> None:
        """`table` says which rows the jobs read, and how those are dealt into folds."""
        self.schedule, self.table, self.coverage_by = Schedule(**schedule), table, coverage_by
        self.digest = cache(lambda job: digest(self.spec(job)))

    def on_gpu(self, wanted: bool) -> list[str]:
        entries = self.schedule.entries.values()
        return [each.name for each in entries if each.settings.get("on_gpu", False) == wanted]

    def needs(self, job: Job) -> list[str]:
        return list(map(self.mark, self.schedule.needs(job)))

    def spec(self, job: Job) -> Spec:
        entry, needs = self.schedule.entry_of(job), self.schedule.needs(job)
        return job_spec(
            "folds",
            f"{job.name}, seed {job.seed}" + f", fold {job.part}" * (job.part != MODEL),
            *self.schedule.modules_of(job),
            own=job,
            needs=dict(zip(self.needs(job), needs, strict=True)),
            table=self.table,
            entry=entry and entry.for_job(),
            coverage_by=self.coverage_by if job.part == MODEL else None,
        )

    def mark(self, job: Job) -> str:
        """Its name stands for all that the result depends on, so one that exists is up to date."""
        return folder.mark(job, self.digest(job))

    def outcome(self, job: Job) -> str:
        return folder.LAYOUT.outcome(folder.log(job, self.digest(job)))
