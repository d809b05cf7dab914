"""Stamp anew the entries whose code or libraries have changed, if all pass their probes."""

from pathlib import Path
from typing import Any

from uqflow.core.errors import counted
from uqflow.core.layout import Layout
from uqflow.jobs.probe import published_plan, require_as_recorded
from uqflow.pipeline.reference.snapshot import Snapshot, locked


def run(spec: dict[str, Any], reference: Path) -> None:
    with locked(reference):
        snapshot = Snapshot.load(reference)
        due = {
            name: {
                key: stamp
                for key, stamp in stamps.items()
                if key in recording.entries and recording.entries[key].get("stamp") != stamp
            }
            for name, stamps in spec["stamps"].items()
            if (recording := snapshot.recordings.get(name))
        }
        if not (count := sum(map(len, due.values()))):
            print("Every stamp is up to date.")
            return
        require_as_recorded(published_plan(spec), snapshot, due)
        for name, stamps in due.items():
            for key, stamp in stamps.items():
                snapshot.recordings[name].entries[key]["stamp"] = stamp
        snapshot.save_provenance(Layout(str(reference)))
    print(f"Renewed {counted(count, 'stamp')}. Commit {reference / 'provenance.json'} by itself.")
