"""The runs that a plan takes from a snapshot, in place of training them."""

import json
import os
import subprocess
import sys
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.learning.entry import Entry
from uqflow.pipeline import ledger
from uqflow.pipeline.config import base_of
from uqflow.pipeline.digests import digest
from uqflow.pipeline.merging import UNSET, at
from uqflow.pipeline.plan import Plan, job_spec
from uqflow.pipeline.reference import probes
from uqflow.pipeline.reference.snapshot import RESTORE, Snapshot
from uqflow.pipeline.reference.stamps import stamp_of
from uqflow.report.selection import Recorded

PROBE_RESULTS = Path(".snakemake/uqflow/probes")
NAMED_ENTRIES = 5


class SnapshotRuns:
    """Every run that the snapshot holds, for its own figures and tables."""

    is_reused = False

    def __init__(self, snapshot: Snapshot, folder: Path) -> None:
        self.snapshot, self.layout = snapshot, Layout(str(folder))

    def seeds(self, place: tuple[str, str], entry: Entry) -> tuple[int, ...]:
        return entry.seeds

    def recorded_seeds(self, entry: Entry) -> set[int]:
        recording = self.snapshot.recordings.get(entry.experiment)
        runs = recording.entries.get(entry.name) if recording else None
        return set(map(int, runs["seeds"])) if runs else set()

    def take(self, variant: Entry, attacks: Mapping[int, Collection[str]]) -> Recorded | None:
        recording = self.snapshot.recordings.get(variant.experiment)
        if recording is None or variant.name not in recording.entries:
            return None
        runs = recording.entries[variant.name]["seeds"]
        files = {
            seed: runs[str(seed)].get("files", {})
            for seed in attacks
            if {"", *attacks[seed]} <= recording.parts[variant.name, seed]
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


class OnlyRecordedRuns(SnapshotRuns):
    """For judging claims on whatever the snapshot holds, under today's set-ups."""

    def __init__(self, snapshot: Snapshot, folder: Path, config: dict[str, Any]) -> None:
        super().__init__(snapshot, folder)
        self._config = config

    def seeds(self, place: tuple[str, str], entry: Entry) -> tuple[int, ...]:
        recorded = self.recorded_seeds(entry)
        is_limited = _has_seeds(self._config, *place, above=False) and base_of(place[0]) != place[0]
        return tuple(sorted(recorded & {*entry.seeds} if is_limited else recorded))


def _has_seeds(config: dict[str, Any], experiment: str, key: str, above: bool = True) -> bool:
    """Whether a config says which seeds an entry has, in its experiment or else `above` that."""
    places = [("experiments", *name.split(".")) for name in (experiment, base_of(experiment))]
    places = [(*each, *rest) for each in places[: 1 + above] for rest in ((), ("methods", key))]
    return any(at(config, *each, "seeds") not in (UNSET, None) for each in places + [()] * above)


class ReusedRuns(SnapshotRuns):
    """The runs that today's code and config would still give, for `reuse: reference`."""

    is_reused = True

    def __init__(self, folder: Path, plan: Plan, given: dict[str, Any]) -> None:
        """`given` is the user's config, before it is laid over the shipped one."""
        super().__init__(Snapshot.load(folder), folder)
        self._given, self._shipped = given, plan.published.config
        if not self.snapshot.recordings:
            raise UqflowError(f"{folder} holds no results to reuse. {RESTORE}.")
        self._entries: dict[str, dict[str, Any]] = {
            variant.id: entry
            for variant in plan.variants.values()
            if (recording := self.snapshot.recordings.get(variant.experiment))
            and "stamp" in (entry := recording.entries.get(variant.name, {}))
            and not probes.changed_settings(entry["settings"], plan, variant)
        }
        stamps = {name: stamp_of(plan, plan.variants[name]) for name in self._entries}
        self._unedited = {
            name: stamp
            for name, stamp in stamps.items()
            if stamp["source"] == (then := self._entries[name])["stamp"]["source"]
            # Without a probe, nothing can show that other libraries give the same.
            and (then["probe"] or stamp == then["stamp"])
        }
        self._moved = cache(self._moved_by_other_libraries)

    def warnings(self) -> list[str]:
        """Why entries with the recorded settings are trained nevertheless."""
        found, recordings = [], self.snapshot.recordings.values()
        if not all("stamp" in entry for each in recordings for entry in each.entries.values()):
            found.append("An earlier release recorded some entries, so those are not reused.")
        if edited := [name for name in self._entries if name not in self._unedited]:
            # An entry's name stands for its set-ups too.
            parts = (name.partition("/") for name in edited)
            own = list(
                dict.fromkeys(f"{base_of(experiment)}/{key}" for experiment, _, key in parts)
            )
            rest = len(own[NAMED_ENTRIES:])
            names = ", ".join(own[:NAMED_ENTRIES]) + (f" and {rest} more" if rest else "")
            found.append(
                f"The code of {names} has been edited, so no recorded run of theirs is reused. If "
                "the edit changes no result, run `snakemake --cores 1 stamp` first."
                if self._entries[edited[0]]["probe"]
                else f"The code, libraries or data of {names} are not those that were recorded, so "
                "they are run again. The snapshot's provenance.json has the versions."
            )
        return found

    def seeds(self, place: tuple[str, str], entry: Entry) -> tuple[int, ...]:
        """With all recorded ones, unless the user or a set-up says which."""
        is_setup = base_of(place[0]) != place[0]
        is_told = _has_seeds(self._given, *place) or (
            is_setup and _has_seeds(self._shipped, *place, above=False)
        )
        if is_told or not self._holds(entry):
            return entry.seeds
        return tuple(sorted({*entry.seeds, *self.recorded_seeds(entry)}))

    def take(self, variant: Entry, attacks: Mapping[int, Collection[str]]) -> Recorded | None:
        return super().take(variant, attacks) if self._holds(variant) else None

    def _holds(self, entry: Entry) -> bool:
        return entry.id in self._unedited and entry.name not in self._moved(entry.experiment)

    def _moved_by_other_libraries(self, experiment: str) -> list[str]:
        """Probing needs torch, so a job does it, once for each set of versions."""
        doubtful = {
            name: (stamp, entry["probe"])
            for name, entry in self.snapshot.recordings[experiment].entries.items()
            if (stamp := self._unedited.get(f"{experiment}/{name}")) and stamp != entry["stamp"]
        }
        if not doubtful:
            return []
        if not (result := PROBE_RESULTS / f"{experiment}.{digest(doubtful)}.json").exists():
            self._probe(experiment, list(doubtful), result)
        return read_json(result)

    def _probe(self, experiment: str, entries: list[str], result: Path) -> None:
        print(f"Checking that your libraries give {experiment} as recorded.", file=sys.stderr)
        result.parent.mkdir(parents=True, exist_ok=True)
        spec = job_spec(
            "probe:list_moved", f"probing {experiment}", name=experiment, entries=entries
        )
        log = result.with_suffix(".log")
        job = ["-P", "-m", "uqflow.jobs", ledger.noted(json.dumps(spec)), str(log)]
        paths = [f"reference={self.layout.root}", f"moved={result}"]
        # A checkout need not be the uqflow that is installed.
        source = str(Path(__file__).parents[3])
        path = os.pathsep.join(filter(None, [source, os.getenv("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path}
        if subprocess.run([sys.executable, *job, *paths], env=environment, check=False).returncode:
            raise UqflowError(f"Cannot tell what is safe to reuse. See {log}, or leave out reuse.")
