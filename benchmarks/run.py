"""Measure the fast paths against their baselines, on one thread, and print a Markdown table.

To add a benchmark, put a file `bench_<name>.py` beside this one, with a function `measure()` that
yields `Comparison`s.
"""

import argparse
import importlib
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from harness import Comparison
from uqflow.core.errors import UqflowError
from uqflow.core.heap import tune_heap
from uqflow.pipeline.provenance import processor

NAMES = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
ON_GPU = ["cdn", "training"]
HEADER = """\
| Benchmark | Baseline | Unit | uqflow | Baseline's rate | Ratio |
|---|---|---|---:|---:|---:|"""


def row(result: Comparison) -> str:
    cells = (
        result.subject,
        result.baseline,
        result.unit,
        *(f"{float(f'{n:.3g}'):g}" for n in (result.rate, result.baseline_rate, result.ratio)),
    )
    return f"| {' | '.join(cells)} |"


def hardware() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "pyro-ppl", "numba"))
    return (
        f"CPU time on one thread of {processor()}; "
        f"{platform.system()}, Python {platform.python_version()}, {packages}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--gpu", action="store_true", help=f"run {' and '.join(ON_GPU)} on a GPU")
    given = parser.parse_args()
    offered = ON_GPU if given.gpu else NAMES
    names = given.names or offered
    if unknown := [name for name in names if name not in offered]:
        parser.error(f"unknown benchmark {unknown[0]!r}. Choose from {', '.join(offered)}.")

    # The numerical libraries read these once, so nothing above may import them.
    for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    tune_heap()
    from uqflow.learning.training.device import claim_process

    try:
        device = claim_process("cuda" if given.gpu else "cpu")
    except UqflowError as error:
        sys.exit(str(error))
    if given.gpu:
        importlib.import_module("workloads").use_gpu(device)
    print(HEADER, flush=True)
    for name in names:
        for result in importlib.import_module(f"bench_{name}").measure():
            print(row(result), flush=True)
    print(f"\n{'Wall time, once the GPU has finished.' if given.gpu else hardware()}")


if __name__ == "__main__":
    main()
