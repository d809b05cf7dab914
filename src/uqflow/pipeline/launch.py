"""Starting Snakemake on the workflow that ships with this package."""

import os
import platform
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import AppDirs

from uqflow.core.errors import UqflowError, suggest

PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow, config and envs folders inside the package.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]


def require_unix() -> None:
    if platform.system() == "Windows":
        raise UqflowError(
            "The workflow needs Linux or macOS, so on Windows run it in WSL. `uqflow.compare` in "
            "Python, the estimators and the commands that use a saved model work without it."
        )


def scheduling(cores: int | None, profile: str | None) -> list[str]:
    """Snakemake's options for where jobs run."""
    require_unix()
    if profile is None:
        return ["--cores", str(cores or "all")]
    found = _find_profile(profile).resolve()
    print(f"Using the profile {found}", file=sys.stderr)
    return ["--profile", str(found), "--cores", str(cores or "all")]


def _find_profile(profile: str) -> Path:
    """A path, or a name. Ours come after the user's and the site's, where Snakemake looks."""
    theirs, ours = AppDirs("snakemake", "snakemake"), PROJECT / "workflow/profiles"
    users = theirs.user_config_dir, Path.home() / ".config/snakemake"
    for folder in (".", *users, theirs.site_config_dir, ours):
        place = Path(folder, profile)
        if place.is_file() or any(place.glob("config*.yaml")) or any(place.glob("profile*.yaml")):
            return place
    names = (path.name for path in ours.iterdir())
    raise UqflowError(f"There is no profile {profile!r}. {suggest(profile, names)}")


@contextmanager
def snakemake(
    snakefile: str, arguments: Sequence[str], lock: Path | None = None, **options: Any
) -> Iterator["subprocess.Popen[str]"]:
    """The block's end waits for Snakemake. Stopping or killing this process stops its jobs too.

    Snakemake holds `lock` for as long as it lives.
    """
    theirs, ours = os.pipe()
    command = [sys.executable, "-P", "-m", "uqflow.pipeline.exit_with_parent", str(theirs)]
    command += [str(lock.resolve()) if lock else "", *arguments]
    command += ["--snakefile", str(PROJECT / "workflow" / snakefile)]
    environment = dict(os.environ)
    if paths := environment.get("PYTHONPATH"):
        # Jobs may run in another folder, and must still find a user's own method.
        absolute = (str(Path(path).resolve()) for path in paths.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(
        command, env=environment, text=True, pass_fds=[theirs], **options
    ) as process:
        try:
            yield process
            process.wait()
        finally:
            signal.signal(signal.SIGTERM, previous)
            os.close(theirs)
            os.close(ours)
            process.communicate()
