"""Measure the fast paths against their baselines, on one thread, and print a Markdown table.

Exits with status 1 if a ratio falls short. To add a benchmark, put a file `bench_<name>.py`
beside this one, with a function `measure() -> Comparison`.
"""

import argparse
import importlib
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from harness import Comparison

NAMES = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
HEADER = """\
| Benchmark | Baseline | Unit | uqflow | Baseline's rate | Ratio | Required |
|---|---|---|---:|---:|---:|---:|"""


def row(result: Comparison) -> str:
    cells = (
        result.subject,
        result.baseline,
        result.unit,
        f"{result.rate:.4g}",
        f"{result.baseline_rate:.3g}",
        f"{result.ratio:.0f}",
        f"{result.required_ratio:g}" + ("" if result.passes else " (missed)"),
    )
    return f"| {' | '.join(cells)} |"


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor() or platform.machine())


def hardware() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "pyro-ppl", "numba"))
    return (
        f"CPU time on one thread of {processor()}; "
        f"{platform.system()}, Python {platform.python_version()}, {packages}."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"unknown benchmark {unknown[0]!r}. Choose from {', '.join(NAMES)}.")

    # The numerical libraries read these once, so nothing above may import them.
    for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    from uqflow.training.device import claim_process

    claim_process("cpu")
    print(HEADER, flush=True)
    results = []
    for name in names:
        results.append(importlib.import_module(f"bench_{name}").measure())
        print(row(results[-1]), flush=True)
    print(f"\n{hardware()}")
    return 0 if all(result.passes for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
