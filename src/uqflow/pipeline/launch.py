"""Starting Snakemake on the workflow that ships with this package."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from uqflow.core.errors import UqflowError, suggest

PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow, config and envs folders inside the package.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]


def scheduling(cores: int | None, profile: str | None) -> list[str]:
    """`profile` is a folder, or the name of one of ours or of the user's."""
    if profile is None:
        return ["--cores", str(cores or "all")]
    shipped = {path.name: path for path in (PROJECT / "workflow/profiles").iterdir()}
    places = [Path(profile), Path.home() / ".config/snakemake" / profile, shipped.get(profile)]
    found = next((place for place in places if place and place.is_dir()), None)
    if found is None:
        raise UqflowError(f"There is no profile {profile!r}. {suggest(profile, shipped)}")
    return ["--profile", str(found.resolve()), "--cores", str(cores or "all")]


@contextmanager
def snakemake(
    snakefile: str, arguments: Sequence[str], **options: Any
) -> Iterator["subprocess.Popen[str]"]:
    """The block's end waits for Snakemake. Stopping this process stops its jobs too."""
    command = [sys.executable, "-P", "-m", "snakemake", *arguments]
    command += ["--snakefile", str(PROJECT / "workflow" / snakefile)]
    environment = dict(os.environ)
    if paths := environment.get("PYTHONPATH"):
        # Jobs may run in another folder, and must still find a user's own method.
        absolute = (str(Path(path).resolve()) for path in paths.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(command, env=environment, text=True, **options) as process:
        try:
            yield process
            process.wait()
        finally:
            signal.signal(signal.SIGTERM, previous)
            if process.poll() is None:
                _interrupt(process)


def _interrupt(process: "subprocess.Popen[str]") -> None:
    """Snakemake cancels cluster jobs when interrupted, but waits for local ones."""
    local_jobs = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    for job in local_jobs:
        with suppress(psutil.NoSuchProcess):
            job.terminate()
    process.communicate()
