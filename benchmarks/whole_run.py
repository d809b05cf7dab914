"""Project the CPU time of one seed of `all`, for this checkout and for an earlier one.

Each side runs a part of every training, prediction and attack job, in turns with the other, and
scales it up. FINISHED is the results folder of a one-seed run by the earlier checkout, with any
number of steps. It supplies the list of jobs, the data sets and the time of all other jobs, which
is charged to both sides. Its predictions and attacks are whole, so they check the projection.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from run import hardware

HERE = Path(__file__).resolve().parent
KINDS = ("train", "predict", "attack")
STARTS = 3


class Job(NamedTuple):
    kind: str
    variant: str
    protocol: str
    logged_seconds: float


def logged_seconds(times: Path) -> float:
    """From a file in the form of a shell's `times`."""
    return sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", times.read_text()))


def jobs_of(finished: Path) -> Iterator[Job]:
    for kind in KINDS:
        folder = finished / "logs" / kind
        for times in sorted(folder.glob("*/*/0.*times")):
            protocol = times.name.split(".")[1] if kind == "attack" else ""
            variant = times.parent.relative_to(folder).as_posix()
            yield Job(kind, variant, protocol, logged_seconds(times))


def environment(checkout: Path) -> dict[str, str]:
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
    return os.environ | threads | {"PYTHONPATH": str(checkout / "src")}


def start_seconds(checkout: Path) -> float:
    """The CPU time of a job's imports, in a new process that collects no garbage, as jobs do."""
    script = "import gc, os; gc.disable(); import uqflow.jobs.train; os._exit(0)"
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-c", script], env=environment(checkout), check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def in_turns(workers: list[subprocess.Popen[str]], request: str) -> list[float]:
    """Only one worker runs at a time, so a change in the machine's load falls on both."""
    seconds: list[float | None] = [None] * len(workers)
    while None in seconds:
        for side, worker in enumerate(workers):
            if seconds[side] is None:
                print(request, file=worker.stdin, flush=True)
                line = worker.stdout.readline()
                seconds[side] = json.loads(line or sys.exit(f"The job {request} failed."))
        request = ""
    return seconds


def project(
    checkouts: list[Path], finished: Path, jobs: list[Job], steps: int
) -> list[list[float]]:
    projected = []
    with ExitStack() as stack:
        workers = []
        for checkout in checkouts:
            scratch = stack.enter_context(TemporaryDirectory())
            command = [sys.executable, HERE / "whole_run_worker.py", checkout, scratch]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            workers.append(
                stack.enter_context(subprocess.Popen(command, env=environment(checkout), **pipes))
            )
            workers[-1].stdout.readline()
        for job in jobs:
            dataset = min((finished / "datasets" / job.variant.partition("/")[0]).iterdir())
            description = json.loads(
                (finished / "models" / job.variant / "0/model.json").read_text()
            )
            # Noisy K-FAC's steps are typical only after its first inversion.
            timed = max(steps, description["recipe"]["options"].get("inverse_interval", 0))
            projected.append(in_turns(workers, json.dumps([*job[:3], str(dataset), timed])))
            before, now = projected[-1]
            print(f"{' '.join(job[:3])}: {before:.1f} s, now {now:.1f} s", file=sys.stderr)
    return projected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout to compare with")
    parser.add_argument("finished", type=Path)
    parser.add_argument("--steps", type=int, default=100, help="training steps to time in each job")
    parser.add_argument("--only", default="", help="a regular expression for experiment/entry")
    given = parser.parse_args()
    checkouts, finished = [given.release.resolve(), HERE.parent], given.finished.resolve()
    jobs = [job for job in jobs_of(finished) if re.search(given.only, job.variant)]
    if not jobs:
        parser.error(f"{finished}/logs holds no matching job of seed 0. Name a run's results.")

    pairs = [[start_seconds(checkout) for checkout in checkouts] for _ in range(STARTS)]
    starts = [statistics.median(side) for side in zip(*pairs, strict=True)]
    projected = project(checkouts, finished, jobs, given.steps)
    rows: dict[str, list[list[float]]] = defaultdict(list)
    for job, seconds in zip(jobs, projected, strict=True):
        experiment = job.variant.partition("/")[0]
        rows[f"train {experiment}" if job.kind == "train" else job.kind].append(seconds)
    rows["starting those jobs cold"] = [starts] * len(jobs)
    if not given.only:
        others = [path for path in (finished / "logs").iterdir() if path.name not in KINDS]
        files = [times for path in others for times in (path, *path.rglob("*"))]
        rest = sum(logged_seconds(times) for times in files if times.suffix == ".times")
        rows["other jobs, as logged"] = [[rest, rest]]
    rows["Total"] = [seconds for row in rows.values() for seconds in row]

    print("| Projected CPU minutes | Release | Now | Ratio |\n|---|--:|--:|--:|")
    for name, row in rows.items():
        before, now = (sum(side) / 60 for side in zip(*row, strict=True))
        print(f"| {name} | {before:.1f} | {now:.1f} | {before / now:.2f} |")
    print(f"\nThese are projections. {hardware()}")
    for kind in filter(rows.get, KINDS[1:]):
        logged = sum(job.logged_seconds for job in jobs if job.kind == kind) / 60
        expected = sum(before + starts[0] for before, _ in rows[kind]) / 60
        print(f"The release's {kind} jobs: {expected:.1f} minutes projected, {logged:.1f} logged.")


if __name__ == "__main__":
    main()
