"""What the workflow itself costs, against an earlier checkout of uqflow.

    python benchmarks/workflow.py CHECKOUT [demo] [plan] [polling]

Each command runs in a scratch copy of its checkout, with this environment. Use idle cores.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[1]
PARTS = ("config", "envs", "src", "workflow")
DEMO = ("--cores", "2", "all", "--configfile", "config/demo.yaml")
SHORT_JOBS, LONG_JOB_SECONDS = 200, 20
SLEEPER = f"""
import time
from uqflow.methods.map import MaximumAPosteriori

class Sleeper(MaximumAPosteriori):
    def fit(self, session):
        time.sleep({LONG_JOB_SECONDS})
"""


class Seconds(NamedTuple):
    wall: float
    cpu: float
    snakemake_cpu: float


def measure(checkout: Path, *arguments: str) -> Seconds:
    with TemporaryDirectory() as scratch:
        for part in PARTS:  # Compiled kernels and bytecode come along, as after installing.
            shutil.copytree(checkout / part, Path(scratch, part))
        Path(scratch, "src/sleeper.py").write_text(SLEEPER)
        command = [sys.executable, "-m", "snakemake", *arguments]
        started = time.monotonic()
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = psutil.Popen(command, cwd=scratch, **silent)
        # A process that has ended keeps its times until it is waited for.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall, spans = time.monotonic() - started, process.cpu_times()
        if process.wait():
            sys.exit(f"snakemake {' '.join(arguments)} failed in {checkout}.")
        return Seconds(wall, sum(spans[:4]), sum(spans[:2]))


def report(what: str, baseline: float, ours: float) -> None:
    print(f"| {what} | {baseline:.1f} s | {ours:.1f} s | {baseline / ours:.2f} |", flush=True)


def demo(earlier: Path) -> None:
    then, now = (measure(checkout, *DEMO) for checkout in (earlier, ROOT))
    report("The demo on two cores, wall time", then.wall, now.wall)
    report("The demo on two cores, CPU time", then.cpu, now.cpu)


def plan(earlier: Path) -> None:
    rounds = [[measure(each, "-n", "all").cpu for each in (earlier, ROOT)] for _ in range(3)]
    report("`snakemake -n all`, CPU time, best of 3", *map(min, zip(*rounds, strict=True)))


def polling(earlier: Path) -> None:
    """Snakemake's default rate limit, which the workflow lifts, against one that it keeps."""
    short = [f"results/paper/datasets/cdn_cubic/{seed}.npz" for seed in range(SHORT_JOBS)]
    entry = "experiments={cdn_cubic: {methods: {sleeper: {method: 'sleeper:Sleeper'}}}}"
    arguments = ["results/paper/models/cdn_cubic/sleeper/0/model.json", *short, "--cores", "1"]
    arguments += ["--prioritize", *short, "--config", entry]
    limited = measure(ROOT, *arguments, "--max-jobs-per-timespan", "101/1s")
    what = f"Snakemake's own CPU time over {SHORT_JOBS + 1} jobs, with a rate limit and without"
    report(what, limited.snakemake_cpu, measure(ROOT, *arguments).snakemake_cpu)


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (demo, plan, polling)}
    if len(sys.argv) < 2 or set(sys.argv[2:]) - benchmarks.keys():
        sys.exit(__doc__)
    print("| Work | Baseline | Now | Ratio |\n|---|--:|--:|--:|")
    for name in sys.argv[2:] or benchmarks:
        benchmarks[name](Path(sys.argv[1]))
