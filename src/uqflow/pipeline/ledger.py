"""What Snakemake planned with, for its jobs to check: each spec, and each module that it read.

Snakemake records a result under the spec that it planned. But a job reads the code later, and on a
cluster it makes the plan again, so either could have been edited in between.
"""

import atexit
import os
from pathlib import Path
from typing import NamedTuple

from uqflow.core.errors import UqflowError
from uqflow.core.files import writing
from uqflow.pipeline.syntax import short_sum

VARIABLE, FOLDER = "UQFLOW_LEDGER", Path(".snakemake/uqflow/ledgers")

_lines: set[str] = set()
_kept: list[Path] = []
"""The ledger's file, in the process that writes it."""


class Planned(NamedTuple):
    specs: set[str]
    """Their sums."""
    modules: dict[str, tuple[str, str]]
    """The sum of each one's bytes, and the digest of its syntax."""


def keep() -> None:
    """Write a ledger until this process ends, and name it to the processes that it starts."""
    if _kept:
        return
    path = (FOLDER / os.urandom(8).hex()).absolute()
    _kept.append(path)
    _append("".join(_lines))
    atexit.register(path.unlink, missing_ok=True)
    os.environ[VARIABLE] = str(path)


def note_module(module: str, content_sum: str, syntax: str) -> None:
    _note(f"{module} {content_sum} {syntax}\n")


def noted(spec_json: str) -> str:
    _note(f"{short_sum(spec_json.encode())}\n")
    return spec_json


def planned() -> Planned | None:
    """None for a job that no workflow started."""
    if VARIABLE not in os.environ:
        return None
    try:
        # The last line may be half written.
        *lines, _ = Path(os.environ[VARIABLE]).read_bytes().split(b"\n")
    except OSError as error:
        raise UqflowError(
            f"Cannot read {error.filename}: {error.strerror}. The Snakemake that started this job "
            "must still be running, in a folder that this machine shares."
        ) from error
    rows = [line.decode().split() for line in lines]
    modules = {row[0]: (row[1], row[2]) for row in rows if len(row) == 3}
    return Planned({row[0] for row in rows if len(row) == 1}, modules)


def _note(line: str) -> None:
    if line not in _lines:
        _append(line)
        _lines.add(line)


def _append(text: str) -> None:
    for path in _kept:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(text.encode())
