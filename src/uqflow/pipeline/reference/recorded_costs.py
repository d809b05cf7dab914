"""What a job cost when the reference was recorded, if it has the settings that it had then."""

from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.pipeline.forecast import Estimate, Pending
from uqflow.pipeline.plan import TUNING_SEED, Plan
from uqflow.pipeline.reference.probes import changed_settings


class RecordedCosts:
    """The reference has totals for each kind of job, and for each seed of an entry.

    A job gets its kind's average, scaled by how costly its entry is among the experiment's.
    """

    def __init__(self, plan: Plan, reference: Path) -> None:
        self.plan, self.file = plan, Path(Layout(str(reference)).provenance)

    @cached_property
    def recordings(self) -> dict[str, Any]:
        return dict(read_json(self.file).get("experiments", {})) if self.file.is_file() else {}

    def __call__(self, job: Pending) -> Estimate | None:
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
            return Estimate(average, basis) if is_same else None

        variant = self.plan.variants[job.subject]
        entry = entries.get(variant.name, {})
        if "settings" not in entry or changed_settings(entry["settings"], self.plan, variant):
            return None
        every = [
            run.get("cpu_seconds") for one in entries.values() for run in one["seeds"].values()
        ]
        if kind == "samplers":
            return Estimate(average, basis)
        if None in every:
            return Estimate(average, f"roughly: the average of their experiment's, {basis}")
        runs = {int(seed): run["cpu_seconds"] for seed, run in entry["seeds"].items()}
        # The seed that tunes may have fitted several candidates, so a further seed is unlike it.
        others = [seconds for seed, seconds in runs.items() if seed != TUNING_SEED]
        own = runs.get(int(file.partition(".")[0])) or fmean(others or runs.values())
        return Estimate(average * own / fmean(every), basis)
