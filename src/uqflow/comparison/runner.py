"""Running a comparison's jobs, and carrying on without the methods that fail."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from uqflow.comparison import folder
from uqflow.comparison.folder import EXPERIMENT, LAYOUT
from uqflow.comparison.request import (
    CheckedData,
    Request,
    named_methods,
    prepare_config,
    read_data,
    reason_to_skip,
)
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json, write_text
from uqflow.data.columns.describe import describe
from uqflow.pipeline import launch


def compare(request: Request, out: Path, snakemake_options: Sequence[str]) -> dict[str, str]:
    """Fill `out`. Returns the methods that were left out, each with its reason."""
    folder.require_usable(out)
    methods = named_methods(request)
    data = read_data(request)
    schema = data.understood.schema
    assert schema.target
    for warning in data.understood.warnings:
        tqdm.write(f"Warning: {warning}")
    skipped = {
        name: reason
        for name, method in methods.items()
        if (reason := reason_to_skip(method, data.understood, bool(request.methods)))
    }
    methods = {name: method for name, method in methods.items() if name not in skipped}
    _require_some(methods, skipped)

    with folder.claimed(out, schema.target, [column.name for column in schema.columns]) as lock:
        config = prepare_config(request, data, methods, out)
        account = _account(request, data)
        splits = _splits_csv(data)
        del data  # It may be large, and the jobs read their own copy.
        entries = config["experiments"][EXPERIMENT]["methods"]
        while True:
            write_json(out / folder.CONFIG, config)
            write_json(out / folder.ACCOUNT, account | {"skipped": skipped})
            since = (out / folder.CONFIG).stat().st_mtime
            if _run_snakemake(out, snakemake_options, lock, since):
                write_text(out / folder.SPLITS, splits)
                return skipped
            for name, reason in _failed_methods(out, since).items():
                skipped[name] = reason
                del entries[name]
            _require_some(entries, skipped)


def _require_some(methods: dict[str, Any], skipped: dict[str, str]) -> None:
    if not methods:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in skipped.items())
        raise UqflowError(f"No method is left to compare. Choose others with --methods.{reasons}")


def _account(request: Request, data: CheckedData) -> dict[str, Any]:
    return {
        "file": request.data.resolve().name,
        "ood_file": request.ood.resolve().name if request.ood else None,
        "images": data.understood.schema.images,
        "table": describe(data.understood),
        "sizes": {split: len(rows) for split, rows in data.splits.items()},
        "split_by": [c.role for c in data.understood.schema.columns if c.role in ("group", "time")],
    }


def _splits_csv(data: CheckedData) -> str:
    names = np.empty(len(data.understood.targets), dtype=object)
    for split, rows in data.splits.items():
        names[rows] = split
    return pd.DataFrame({"split": names}).to_csv(index_label="row", lineterminator="\n")


def _run_snakemake(out: Path, options: Sequence[str], lock: int, since: float) -> bool:
    # Our own lock ends with its process. Snakemake's would outlive a crash and block the rerun.
    arguments = ["--configfile", folder.CONFIG, "--keep-going", "--nolock", *options]
    with (
        (out / folder.SNAKEMAKE_LOG).open("wb") as log,
        launch.snakemake(
            "compare.smk", arguments, cwd=out, stdout=log, stderr=log, pass_fds=[lock]
        ) as process,
        tqdm(desc="Jobs started", unit="job", leave=False, mininterval=2) as bar,
    ):
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            bar.update(len(_outcomes(out, since)) - bar.n)
    return process.returncode == 0


def _outcomes(out: Path, since: float) -> list[Path]:
    return sorted(p for p in out.glob(LAYOUT.outcome("**/*")) if p.stat().st_mtime >= since)


def _failed_methods(out: Path, since: float) -> dict[str, str]:
    """Raises if the failure was no single method's."""
    failed: dict[str, str] = {}
    others = []
    for outcome in _outcomes(out, since):
        if reason := read_json(outcome).get("error", "It was killed, perhaps for want of memory."):
            match outcome.relative_to(out / LAYOUT.root).with_suffix("").with_suffix("").parts:
                case (_, stage, _, name, seed):
                    failed.setdefault(name, f"Its {stage} job failed on seed {seed}. {reason}")
                case _:
                    others.append(reason)
    if others or not failed:
        stopped = f"The workflow stopped. {out / folder.SNAKEMAKE_LOG} has more."
        raise UqflowError("\n".join([stopped, *others]))
    return failed
