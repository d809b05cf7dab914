"""The runs that a plan takes from a snapshot, in place of training them."""

import json
import os
import subprocess
import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.papers.reference import probes
from uqflow.papers.reference.snapshot import RESTORE, Snapshot
from uqflow.pipeline.digests import digest
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.variants import Variant
from uqflow.report.selection import Recorded

PROBE_RESULTS = Path(".snakemake/uqflow/probes")


class Shelf:
    """Every run that the snapshot holds, for its own figures and tables."""

    is_reused = False

    def __init__(self, snapshot: Snapshot, folder: Path) -> None:
        self.snapshot, self.layout = snapshot, Layout(str(folder))

    def take(
        self, plan: Plan, variant: Variant, seeds: Collection[int], attacks: Collection[str]
    ) -> Recorded | None:
        """Those of the `seeds` that were recorded with all these attacks."""
        recording = self.snapshot.recordings.get(variant.experiment)
        if recording is None or variant.name not in recording.entries:
            return None
        runs = recording.entries[variant.name]["seeds"]
        files = {
            seed: runs[str(seed)].get("files", {})
            for seed in seeds
            if {"", *attacks} <= recording.parts[variant.name, seed]
        }
        inside = Layout(".")
        return Recorded(
            root=self.layout.root,
            metrics=self.layout.part(recording.beyond).metrics,
            seeds=tuple(files),
            traced=[s for s in files if inside.curves(variant.id, s) in files[s]],
            sampled=[s for s in files if inside.sampler_moments(variant.id, s) in files[s]],
            is_reused=self.is_reused,
        )


class ReuseShelf(Shelf):
    """The runs that today's code and config would still give, for `reuse: reference`."""

    is_reused = True

    def __init__(self, folder: Path) -> None:
        super().__init__(Snapshot.load(folder), folder)
        if not self.snapshot.recordings:
            raise UqflowError(f"{folder} holds no results to reuse. {RESTORE}.")
        self._moved = cache(self._entries_whose_probe_moved)

    def take(
        self, plan: Plan, variant: Variant, seeds: Collection[int], attacks: Collection[str]
    ) -> Recorded | None:
        if not (found := super().take(plan, variant, seeds, attacks)):
            return None
        entry = self.snapshot.recordings[variant.experiment].entries[variant.name]
        if (
            "probe" not in entry
            or probes.changed_settings(entry["settings"], plan, variant)
            or variant.name in self._moved(variant.experiment)
        ):
            return None
        # Only its curves tell whether a run's chains converged, which every output must say.
        return found.model_copy(update={"seeds": found.traced}) if variant.runs_chains else found

    def _entries_whose_probe_moved(self, experiment: str) -> list[str]:
        """Probing needs torch, so a job does it, once for each state of the code."""
        recording = self.snapshot.recordings[experiment]
        plan = Plan({"experiments": {experiment: recording.config}})
        specs = [plan.dataset(experiment, "0")]
        for name in plan.variants:
            specs += [plan.train(name, "0"), plan.predict(name, "0"), plan.score(name, "0")]
            if plan.experiments[experiment].attacks:
                specs.append(plan.attack(name, "0", "pgd"))
        state = digest([[spec["code"] for spec in specs], recording.entries])
        if not (result := PROBE_RESULTS / f"{experiment}.{state}.json").exists():
            self._probe(experiment, result)
        return read_json(result)

    def _probe(self, experiment: str, result: Path) -> None:
        print(f"Checking that today's code still gives {experiment} as recorded.", file=sys.stderr)
        result.parent.mkdir(parents=True, exist_ok=True)
        spec = {"job": "probe:list_moved", "title": f"probing {experiment}", "name": experiment}
        job = ["-P", "-m", "uqflow.jobs", json.dumps(spec), str(log := result.with_suffix(".log"))]
        paths = [f"reference={self.layout.root}", f"moved={result}"]
        # A checkout need not be the uqflow that is installed.
        source = str(Path(__file__).parents[3])
        path = os.pathsep.join(filter(None, [source, os.getenv("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path}
        if subprocess.run([sys.executable, *job, *paths], env=environment, check=False).returncode:
            raise UqflowError(f"Cannot tell what is safe to reuse. See {log}, or leave out reuse.")
