import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import uqflow
from uqflow.data.sources import SOURCES
from uqflow.files import write_json
from uqflow.hardware import processor

FORMAT = 1


def run(spec: dict[str, Any], provenance: Path) -> None:
    files = (name.split("/") for name in spec["raw_files"])
    packages = {package.name.lower(): package.version for package in metadata.distributions()}
    record = {
        "format": FORMAT,
        "commit": _git("describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"),
        "fingerprint": spec["fingerprint"],
        "config": spec["config"],
        "python": platform.python_version(),
        "packages": dict(sorted(packages.items())),
        # No dataset is built from a file that fails its check against these sums.
        "data_sha256": {f"{s}/{file}": SOURCES[s].content_sums[file] for s, file in files},
        "hardware": {
            "system": platform.platform(),
            "processor": processor(),
            "cores": os.cpu_count(),
            "gpus": _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"),
        },
    }
    write_json(provenance, record)


def _git(*arguments: str) -> str | None:
    """None unless uqflow runs from a checkout of its own."""
    root = Path(uqflow.__file__).parents[2]
    return _output("git", "-C", str(root), *arguments) if (root / ".git").exists() else None


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
