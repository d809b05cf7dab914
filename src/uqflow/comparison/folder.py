"""A comparison's folder. Snakemake runs inside it, so its path is never a pattern."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_json, write_text
from uqflow.core.layout import Layout
from uqflow.core.locks import Busy, locked
from uqflow.core.spelling import setting
from uqflow.data.columns.schema import Schema
from uqflow.predictor.fitting.schedule import MODEL, Job
from uqflow.predictor.saved.recommended import FORMAT, MARKER, UNFINISHED, read_versioned

if TYPE_CHECKING:
    import pandas as pd

EXPERIMENT = "table"
FEATURES, OF_IMAGES = "backbone_features", re.compile(r"(grey|red|green|blue|backbone)(_\d+)+")
LEADERBOARD, FIGURE, SPLITS = "leaderboard.csv", "figures/comparison", "splits.csv"
TIME_FIGURE = "figures/time"
METRICS, PROVENANCE, REPORT = "metrics.csv", "provenance.json", "report.html"
LAYOUT = Layout("work")
PREPARED, CONFIG, SNAKEMAKE_LOG = "work/prepared", "work/config.json", "work/snakemake.log"
HELD_OUT, SAVED, NOTES, PREDICTIONS = "held_out.npz", "model", "notes.json", "predictions.npz"
"""Inside a job's `place`."""
LOCK, JOBS_LOCK = ".locks/comparison.lock", ".locks/jobs.lock"
SECONDS_TO_STOP = 60


def place(job: Job) -> str:
    if job.part == MODEL:
        return f"{LAYOUT.root}/assessed/{job.name}/{job.seed}"
    return f"{LAYOUT.root}/fits/{job.name}/{job.seed}/{job.part}"


def mark(job: Job, digest: str) -> str:
    return f"{place(job)}/done.{digest}"


def log(job: Job, digest: str) -> str:
    return f"{job.name}/{job.seed}.{job.part}.{digest}"


def held_out(place: Path) -> dict[str, np.ndarray]:
    with np.load(place / HELD_OUT) as arrays:
        return dict(arrays)


def write_splits(out: Path, splits: "pd.DataFrame") -> None:
    write_text(out / SPLITS, splits.to_csv(index_label="row", lineterminator="\n"))


@contextmanager
def claimed(out: Path, schema: Schema, source: Path | None, data: str) -> Iterator[None]:
    """Make `out` this table's, and lock it. `data` is its digest, and a DataFrame has no source."""
    columns = sorted(column.name for column in schema.columns)
    identity = {"format": FORMAT, "target": schema.target, "columns": columns}
    identity |= {"source": _seen_from(out, source) if source else None, "data": data}
    require_usable(out)
    if not (out / MARKER).exists():
        write_json(out / MARKER, identity | {"models": {}})
    stored = read_versioned(out / MARKER)
    if _owner(stored) != _owner(identity):
        raise UqflowError(
            f"{out} holds the comparison of other columns, for the target "
            f"{stored.get('target')!r}. Choose another {setting('out')}, or "
            "delete that folder."
        )
    # A file may be edited, or moved. One that differs in both place and content is another file.
    if all(stored.get(key, identity[key]) != identity[key] for key in ("source", "data")):
        other = os.path.normpath(out / stored["source"]) if stored["source"] else "a DataFrame"
        raise UqflowError(
            f"{out} holds the comparison of other data, from {other}. Choose another "
            f"{setting('out')}, or delete that folder."
        )
    with ExitStack() as held:
        try:
            held.enter_context(locked(out / LOCK))
            # The jobs of a command that was killed take a moment to stop.
            with locked(out / JOBS_LOCK, SECONDS_TO_STOP):
                pass
        except Busy as holder:
            raise UqflowError(
                f"Another comparison is running in {out}, as {holder}. Wait for it, stop it, or "
                f"choose another {setting('out')}."
            ) from None
        write_text(out / UNFINISHED, "`uqflow compare` deletes this file when it has finished.\n")
        write_json(out / MARKER, read_versioned(out / MARKER) | identity)
        yield
        (out / UNFINISHED).unlink(missing_ok=True)


def features_cache(out: Path) -> Path:
    """It is filled before the folder is claimed, and needs no lock."""
    require_usable(out)
    return out / FEATURES


def _owner(identity: dict[str, Any]) -> dict[str, Any]:
    """Images remain the same data, whichever backbone reads them."""
    columns = [name for name in identity.get("columns", ()) if not OF_IMAGES.fullmatch(name)]
    return {"target": identity.get("target"), "columns": columns}


def _seen_from(out: Path, source: Path) -> str:
    """Relative, so that a project can move as a whole."""
    out, source = out.resolve(), source.resolve()
    return os.path.relpath(source, out) if source.anchor == out.anchor else str(source)


def require_usable(out: Path) -> None:
    is_taken = out.is_file() or any(path.name != FEATURES for path in out.glob("*"))
    if is_taken and not (out / MARKER).is_file():
        raise UqflowError(
            f"{out} holds something other than a comparison. Give {setting('out')} a new or "
            "empty folder."
        )
