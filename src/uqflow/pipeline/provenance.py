"""The commit, software and hardware that this process runs on."""

import os
import platform
import subprocess
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from uqflow.data.image_sets.sources import SOURCES

ROOT = Path(__file__).parents[3]
RESULTS_DEPEND_ON = ("Snakefile", "config", "envs", "src", "workflow")


def circumstances(raw_files: Iterable[str]) -> dict[str, Any]:
    """`raw_files` names each data file as `<source>/<file>`."""
    files = (name.split("/") for name in raw_files)
    packages = {package.name.lower(): package.version for package in metadata.distributions()}
    return {
        "commit": _commit(),
        "python": platform.python_version(),
        "packages": dict(sorted(packages.items())),
        # No dataset is built from a file that fails its check against these sums.
        "data_sha256": {f"{s}/{file}": SOURCES[s].content_sums[file] for s, file in files},
        "hardware": {
            "system": " ".join(
                [platform.system(), platform.machine(), *platform.libc_ver()]
            ).strip(),
            "processor": processor(),
            "cores": os.cpu_count(),
            "gpus": _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"),
        },
    }


def _commit() -> str | None:
    """None unless uqflow runs from a checkout. Edits to docs or to results leave it clean."""
    git = ("git", "--no-optional-locks", "-C", str(ROOT))
    commit = _output(*git, "rev-parse", "HEAD") if (ROOT / ".git").exists() else None
    is_dirty = commit and _output(*git, "status", "--porcelain", "--", *RESULTS_DEPEND_ON)
    return f"{commit}-dirty" if is_dirty else commit


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def processor() -> str:
    """Its model name. On Linux `platform.processor` gives the architecture at most."""
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
