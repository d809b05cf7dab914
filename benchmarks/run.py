"""Measure the fast paths against their baselines, on one thread, and print a Markdown table.

Exits with status 1 if a ratio falls short. To add a benchmark, put a file `bench_<name>.py`
beside this one, with a function `measure()` that yields `Comparison`s.
"""

import argparse
import importlib
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from harness import Comparison
from uqflow.core.heap import tune_heap
from uqflow.pipeline.provenance import processor

NAMES = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
HEADER = """\
| Benchmark | Baseline | Unit | uqflow | Baseline's rate | Ratio | Required |
|---|---|---|---:|---:|---:|---:|"""


def row(result: Comparison) -> str:
    required = "" if result.required_ratio is None else f"{result.required_ratio:g}"
    cells = (
        result.subject,
        result.baseline,
        result.unit,
        *(f"{float(f'{n:.3g}'):g}" for n in (result.rate, result.baseline_rate, result.ratio)),
        required + ("" if result.passes else " (missed)"),
    )
    return f"| {' | '.join(cells)} |"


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
    tune_heap()
    from uqflow.learning.training.device import claim_process

    claim_process("cpu")
    print(HEADER, flush=True)
    results = []
    for name in names:
        for result in importlib.import_module(f"bench_{name}").measure():
            results.append(result)
            print(row(result), flush=True)
    print(f"\n{hardware()}")
    return 0 if all(result.passes for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
