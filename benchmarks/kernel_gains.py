"""Time the jobs of `snakemake all` with each kernel on and off. A kernel should save a tenth."""

import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from job_race import ROOT, Job, environment, finish, jobs_of, parser, side
from run import hardware

AVX2_ALONE = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
MOST_KERNELS = 2
"""That one job uses."""


def row_for(kernel: str, name: str, job: Job) -> str:
    if kernel == "Adam":
        is_large = name.split("/")[1] in ("cdn_mnist", "cdn_fashion")
        return "Adam, image models" if is_large else "Adam, other models"
    return f"{kernel} of {job.recipe['method']}" if kernel == "gradients" else kernel


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--avx2", action="store_true", help="keep every library from AVX-512")
    given = arguments.parse_args()
    settings = AVX2_ALONE if given.avx2 else {}
    compile_kernels = [sys.executable, ROOT / "tools/compile_kernels.py"]
    subprocess.run(compile_kernels, env=environment(ROOT) | settings, check=True)
    totals = defaultdict(lambda: np.zeros(3))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        on, *spare = (
            stack.enter_context(side(ROOT, folder, settings)) for _ in range(1 + MOST_KERNELS)
        )
        for name, job in jobs_of(ROOT, folder, given.only).items():
            on.start(job, given.steps)
            off = dict(zip(on.kernels, spare, strict=False))
            for kernel, each in off.items():
                each.start(job, given.steps, without=kernel)
            seconds, *without = finish(on, *off.values())
            for kernel, slower in zip(off, without, strict=True):
                print(f"{name}: {seconds:.1f} s, {slower:.1f} without {kernel}", file=sys.stderr)
                totals[row_for(kernel, name, job)] += job.count * np.array([1, seconds, slower])

    print("| Kernel | Jobs that use it | CPU minutes | Without it | Saved |\n|---|--:|--:|--:|--:|")
    for row, (count, seconds, slower) in sorted(totals.items()):
        minutes = f"{seconds / 60:.1f} | {slower / 60:.1f}"
        print(f"| {row} | {count:.0f} | {minutes} | {1 - seconds / slower:.0%} |")
    print(f"\n{hardware()}{' With AVX2 alone.' * given.avx2}")


if __name__ == "__main__":
    main()
