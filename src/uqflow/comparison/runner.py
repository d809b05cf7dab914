"""Running a comparison's jobs, and carrying on without the methods that fail."""

import re
import subprocess
from collections.abc import Iterable, Sequence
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

PROGRESS = re.compile(r"(\d+) of (\d+) steps")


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
            if _run_snakemake(out, snakemake_options, lock):
                write_text(out / folder.SPLITS, splits)
                return skipped
            for name, reason in _failed_methods(out, entries, request.seeds).items():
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


def _run_snakemake(out: Path, options: Sequence[str], lock: int) -> bool:
    # Our own lock ends with its process. Snakemake's would outlive a crash and block the rerun.
    own = ["--configfile", folder.CONFIG, "--keep-going", "--nolock"]
    with (
        (out / folder.SNAKEMAKE_LOG).open("w", encoding="utf-8") as log,
        launch.snakemake(
            "compare.smk",
            [*own, *options],
            cwd=out,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[lock],
            errors="replace",
        ) as process,
        tqdm(desc="Jobs", unit="job", leave=False, mininterval=2, smoothing=0) as bar,
    ):
        assert process.stdout
        for line in process.stdout:
            log.write(line)
            if counts := PROGRESS.match(line):
                bar.total = int(counts[2])
                bar.update(int(counts[1]) - bar.n)
    return process.returncode == 0


def _failed_methods(out: Path, names: Iterable[str], seeds: int) -> dict[str, str]:
    """Raises if the failure was no single method's."""
    for seed in range(seeds):
        if reason := _failure(out / LAYOUT.outcome(f"dataset/{EXPERIMENT}/{seed}")):
            raise UqflowError(f"The data could not be split. {reason}")
    failed: dict[str, str] = {}
    for name in names:
        for seed in range(seeds):
            for stage in ("train", "predict", "score"):
                if reason := _failure(out / LAYOUT.outcome(f"{stage}/{EXPERIMENT}/{name}/{seed}")):
                    failed.setdefault(name, f"Its {stage} job failed on seed {seed}. {reason}")
    if not failed:
        lines = (out / folder.SNAKEMAKE_LOG).read_text(encoding="utf-8").splitlines()
        errors = [line for line in lines if line.startswith("ERROR in")] or lines[-3:]
        raise UqflowError(
            "\n".join([f"The workflow stopped. {out / folder.SNAKEMAKE_LOG} has more.", *errors])
        )
    return failed


def _failure(outcome: Path) -> str | None:
    """Why a job that started did not finish."""
    if not outcome.exists():
        return None
    return read_json(outcome).get("error", "It was killed, perhaps for want of memory.")
