"""What a job cost when the reference was recorded, if it has the settings that it had then."""

from functools import cache, cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.learning.catalog import OOD_BASELINES
from uqflow.pipeline.forecast import Duration, Pending
from uqflow.pipeline.plan import TUNING_SEED, Plan
from uqflow.pipeline.reference.probes import changed_settings

UNKNOWN_SECONDS = 100_000
"""A run that was never recorded may be the longest, and is what its user waits for."""


class RecordedCosts:
    """The reference has totals for each kind of job, and for each seed of an entry.

    A job gets its kind's average, scaled by how costly its entry is among the experiment's.
    """

    def __init__(self, plan: Plan, reference: Path) -> None:
        self.plan, self.file = plan, Path(Layout(str(reference)).provenance)
        self._by_seed = cache(self._seconds_by_seed)

    @cached_property
    def recordings(self) -> dict[str, Any]:
        return dict(read_json(self.file).get("experiments", {})) if self.file.is_file() else {}

    def __call__(self, job: Pending) -> Duration | None:
        kind, experiment, *_, file = Path(job.log).parts
        recording = self.recordings.get(experiment, {})
        cost, entries = recording.get("compute", {}).get(kind), recording.get("entries", {})
        if not (cost and cost["cpu_seconds"]) or job.spec.get("device", "cpu") != "cpu":
            return None
        average = cost["cpu_seconds"] / cost["jobs"]
        basis = f"as recorded in the reference ({recording['hardware']['processor']})"
        if job.subject == experiment:
            now = self.plan.experiments[experiment].dataset.model_dump(mode="json")
            is_same = recording["config"]["dataset"].items() <= now.items()
            return Duration(average, basis) if is_same else None

        own = self._run_seconds(job.subject, int(file.partition(".")[0]))
        if own is None:
            return None
        models = (entries[key] for key in entries.keys() - OOD_BASELINES)
        every = [run["cpu_seconds"] for one in models for run in one["seeds"].values()]
        return Duration(average if kind == "samplers" else average * own / fmean(every), basis)

    def chain_seconds(self, variant: str, seed: int | str) -> float:
        """The work that waits for this run, by which the longest chains of jobs start first."""
        own = self._run_seconds(variant, int(seed)) or UNKNOWN_SECONDS
        if self.plan.variants[variant].is_tuned and int(seed) == TUNING_SEED:
            return own + (self._run_seconds(variant, TUNING_SEED + 1) or UNKNOWN_SECONDS)
        return own

    def _seconds_by_seed(self, variant: str) -> dict[int, float]:
        """Empty unless it was recorded with its costs and with today's settings."""
        entry = self.plan.variants[variant]
        entries = self.recordings.get(entry.experiment, {}).get("entries", {})
        recorded = entries.get(entry.name, {})
        runs = [run for each in entries.values() for run in each["seeds"].values()]
        if "settings" not in recorded or any(run.get("cpu_seconds") is None for run in runs):
            return {}
        if changed_settings(recorded["settings"], self.plan, entry):
            return {}
        return {int(seed): run["cpu_seconds"] for seed, run in recorded["seeds"].items()}

    def _run_seconds(self, variant: str, seed: int) -> float | None:
        runs = self._by_seed(variant)
        # The seed that tunes may have fitted several candidates, so a further seed is unlike it.
        others = [seconds for each, seconds in runs.items() if each != TUNING_SEED]
        return runs.get(seed) or (fmean(others or runs.values()) if runs else None)
