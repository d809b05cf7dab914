"""Add one experiment, or none, to the snapshot, and make its summaries anew.

The snapshot is not a declared output, which Snakemake would delete. All is made in a scratch folder
first, so a job that fails leaves the snapshot as it was.
"""

import fcntl
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from uqflow.files import atomic, read_json, write_text
from uqflow.inventory import jobs_of
from uqflow.layout import Layout
from uqflow.provenance import circumstances
from uqflow.reference.contents import kept_files
from uqflow.reference.front_page import front_page
from uqflow.reference.snapshot import Recording, Snapshot
from uqflow.reference.summaries import Summaries
from uqflow.report import compute
from uqflow.report.metric_rows import gather_rows
from uqflow.selection import Selection


def run(spec: dict[str, Any], reference: Path) -> None:
    new = spec["experiment"]
    with _turn_at(reference), TemporaryDirectory() as scratch:
        recordings = Snapshot.load(reference, replacing=new and new["name"]).recordings
        if new:
            recordings[new["name"]] = _record(new)
        snapshot, staged = Snapshot.of(recordings, spec["expected"]), Layout(scratch)
        files = snapshot.save(staged)
        summaries = Summaries(snapshot, staged)
        files += summaries.make(spec["claims"])
        _copy((file for file in files if file != staged.provenance), Path(scratch), reference)
        if new:
            _copy(new["copied"], Path(new["selection"]["root"]), reference)
        write_text(reference / "README.md", front_page(snapshot))
        _remove_all_but(summaries.targets, reference)
        # It vouches for the metrics, so a job that is killed before this leaves them refused.
        _copy([staged.provenance], Path(scratch), reference)


def _record(new: dict[str, Any]) -> Recording:
    selection = Selection(**new["selection"])
    layout = Layout(selection.root)
    costs = compute.measure(jobs_of(selection, new["samplers"]), layout)
    record = {
        "fingerprint": new["fingerprint"],
        "compute": {kind: cost._asdict() for kind, cost in costs.items()},
        "sampler_seconds": {
            variant.partition("/")[2]: read_json(layout.sampler_seconds(variant, seed))
            for variant, seed in new["samplers"]
        },
        "config": new["config"],
    }
    return Recording(record | circumstances(new["raw_files"]), gather_rows(selection))


@contextmanager
def _turn_at(reference: Path) -> Iterator[None]:
    """Two jobs that both read the snapshot before either wrote it would lose an experiment."""
    reference.mkdir(parents=True, exist_ok=True)
    with reference.with_name(f".{reference.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _copy(files: Iterable[str], source: Path, reference: Path) -> None:
    for file in map(Path, files):
        with atomic(reference / file.relative_to(source)) as scratch:
            shutil.copyfile(file, scratch)


def _remove_all_but(targets: Iterable[str], reference: Path) -> None:
    kept = {Path(file) for name in targets for file in kept_files(Layout(str(reference)), name)}
    for file in {*reference.glob("figures/*"), *reference.glob("tables/*")} - kept:
        file.unlink()
