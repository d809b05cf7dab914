"""Follows a page of the manual as its reader would, from the Markdown itself.

A fenced block whose first line is `# FILE` is saved as that file, or must equal it if it exists.
With `# FILE, before: LINE` or `after: LINE` it is inserted there. Any other `sh` or `python` block
is run. Up to the next block or heading, each `> quote` must then be in what it printed, and each
`results/...` path must exist.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from checkout import ROOT, on_path

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$(.*?)(?=^```|^#|\Z)", re.MULTILINE | re.DOTALL)
PLACE = re.compile(r"# (\S+\.\w+)(?:, (before|after): (.+))?\n")


class Block(NamedTuple):
    language: str
    code: str
    text_after: str


class Followed(NamedTuple):
    checks: int
    """How many quotes and paths the page gave."""
    printed: str


def blocks_of(page):
    return [Block(*found) for found in BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))]


def follow(page, folder, package=ROOT / "src"):
    """`package` is the folder from which the page's commands import uqflow."""
    checks, transcript = 0, ""
    for language, code, text in blocks_of(page):
        if place := PLACE.match(code):
            _save(folder / place[1], code[place.end() :], *place.groups()[1:])
            continue
        if language == "sh":
            printed, folder = _shell(code, folder, package)
        elif language == "python":
            printed = _python(code, folder)
        else:
            continue
        quotes, paths = re.findall(r"^> (.+)", text, re.M), re.findall(r"`(results/\S+)`", text)
        assert [quote for quote in quotes if quote not in printed] == [], printed[-4000:]
        assert [path for path in paths if not (folder / path).is_file()] == []
        checks, transcript = checks + len(quotes + paths), transcript + printed
    return Followed(checks, transcript)


def _save(path, content, side, line):
    if line:
        lines = path.read_text().splitlines(keepends=True)
        lines.insert(lines.index(f"{line}\n") + (side == "after"), content)
        path.write_text("".join(lines))
    elif path.exists():
        assert content == path.read_text(), f"The page and {path.name} differ."
    else:
        path.write_text(content)


def _shell(commands, folder, package):
    """What the commands print, and the folder in which they end."""
    # A page may set PYTHONPATH itself, so each program puts the package under test back on it.
    python = f"PYTHONPATH={shlex.quote(str(package))}${{PYTHONPATH:+:$PYTHONPATH}} exec "
    python += shlex.quote(sys.executable)
    modules = {"uqflow": "uqflow.cli", "snakemake": "snakemake", "pytest": "pytest"}
    programs = {name: f'{python} -P -m {module} "$@"' for name, module in modules.items()}
    with tempfile.TemporaryDirectory() as shims:
        run = subprocess.run(
            ["bash", "-ec", f"{commands}pwd"],
            cwd=folder,
            env=os.environ
            | on_path(Path(shims), python=f'{python} "$@"', **programs)
            | {"PYTHONPATH": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-4000:]
    return run.stdout, Path(run.stdout.splitlines()[-1])


def _python(code, folder):
    """In this process, which has paid for importing torch already."""
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {"__name__": "__main__"})
    return printed.getvalue()
