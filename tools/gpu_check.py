"""Run every test and benchmark that needs a GPU, and write what happened to one Markdown file.

It downloads nothing, stops within ten minutes, and exits with status 1 unless everything passed.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import torch

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_bytes
from uqflow.learning.training.device import resolve_device

ROOT = Path(__file__).resolve().parents[1]
STAGES = {
    "Tests": (390, ["-m", "pytest", "-q", "-k", "on_a_gpu", "-n", "auto", "--maxprocesses", "4"]),
    "Benchmarks": (170, ["benchmarks/run.py", "--gpu"]),
}
"""Each stage's limit in seconds, and its arguments to Python."""


def run_stage(name: str, limit: float, arguments: list[str]) -> tuple[bool, str]:
    """Whether it passed, and its section of the report."""
    print(f"{name}, for at most {limit:g} s", flush=True)
    started, pipes = time.monotonic(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=ROOT, text=True, start_new_session=True, **pipes) as stage:
        try:
            output = stage.communicate(timeout=limit)[0]
            verdict = "failed" if stage.returncode else "passed"
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            os.killpg(stage.pid, signal.SIGKILL)
            output, verdict = stage.communicate()[0], "stopped unfinished"
    title = f"{name}: {verdict} after {time.monotonic() - started:.0f} s"
    print(title, flush=True)
    return verdict == "passed", f"## {title}\n\n````\n{output.strip()}\n````\n"


def check(report: Path) -> int:
    try:
        gpu = torch.cuda.get_device_name(resolve_device("cuda"))
    except UqflowError as error:
        print(f"Nothing was checked. {error}", file=sys.stderr)
        return 1
    passed, sections = zip(
        *(run_stage(name, *stage) for name, stage in STAGES.items()), strict=True
    )
    heading = f"# GPU check\n\n{gpu}, torch {version('torch')}, CUDA {torch.version.cuda}.\n"
    write_bytes(report, "\n".join([heading, *sections]).encode())
    print(f"Wrote {report}")
    return int(not all(passed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    sys.exit(check(parser.parse_args().report))
