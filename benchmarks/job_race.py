"""Run the jobs of `snakemake all` on several sides, in turns, so that load falls on all alike.

One seed's job stands for those of the other seeds. Unless `--steps` is 0, a part of each job stands
for the rest: some steps of a training, 500 rows of a split, some draws or radii of an attack.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
KINDS = ("dataset", "train", "predict", "attack")
"""In the order in which they need each other. All other jobs take 2% of a run together."""
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}


class Job(NamedTuple):
    arguments: list[str]
    """Its spec, its log and its files."""
    count: float
    """How many of a run's jobs it stands for."""

    @property
    def recipe(self) -> dict:
        return json.loads(self.arguments[0]).get("recipes", [{}])[0]


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog=__doc__)
    parser.add_argument("--steps", type=int, default=60, help="to time in each training")
    parser.add_argument("--only", default="", help="a regular expression for experiment/entry/")
    return parser


def environment(checkout: Path) -> dict[str, str]:
    return os.environ | ONE_THREAD | {"PYTHONPATH": str(checkout / "src")}


def jobs_of(checkout: Path, folder: Path, only: str) -> dict[str, Job]:
    """From a dry run, under names such as `attack/cdn_mnist/vi/0.pgd`."""
    command = [sys.executable, "-m", "snakemake", "-s", checkout / "Snakefile", "-n", "-p", "all"]
    printed = subprocess.check_output(
        command, cwd=folder, env=environment(checkout), stderr=subprocess.STDOUT, text=True
    )
    first, counts = {}, Counter()
    for arguments in map(shlex.split, re.findall(r"forks\.py (.*) && exit", printed)):
        name = arguments[1].partition("/logs/")[2].removesuffix(".log")
        of_first_seed = re.sub(r"/\d+(?=[^/]*$)", "/0", name)
        counts[of_first_seed] += (fits := json.loads(arguments[0]).get("fits", 1))
        if name == of_first_seed:
            first[name] = arguments, fits
    chosen = [name for name in first if name.startswith(KINDS[1:]) and re.search(only, name)]
    if not chosen:
        sys.exit(f"No job's experiment/entry/ matches {only!r}.")
    data = tuple(f"dataset/{name.split('/')[1]}/" for name in chosen)
    chosen += [name for name in first if name.startswith(data)]
    chosen.sort(key=lambda name: (KINDS.index(name.partition("/")[0]), name))
    return {name: Job(first[name][0], counts[name] / first[name][1]) for name in chosen}


class Side:
    def __init__(self, process: subprocess.Popen[str], folder: Path) -> None:
        self.process, self.folder = process, folder
        self.seconds: float | None = None
        self.kernels: list[str] = []

    def start(self, job: Job, steps: int, without: str | None = None) -> None:
        """Begin a job, with a kernel switched off if one is named, and take the first turn."""
        for path in (job.arguments[1], *(each.partition("=")[2] for each in job.arguments[2:])):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        # Noisy K-FAC's steps are typical only over a whole interval between inversions.
        steps = steps and max(steps, job.recipe.get("options", {}).get("inverse_interval", 0))
        self.turn(json.dumps([job.arguments, steps, without]))

    def turn(self, request: str = "") -> None:
        print(request, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline() or sys.exit("A job failed.")
        self.seconds, self.kernels = json.loads(line)


@contextmanager
def side(checkout: Path, folder: Path, settings: Mapping[str, str] = {}) -> Iterator[Side]:
    command = [sys.executable, "-P", ROOT / "benchmarks/job_worker.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, cwd=folder, env=environment(checkout) | settings, **pipes
    ) as one:
        yield Side(one, folder)


def finish(*sides: Side) -> list[float]:
    """The CPU seconds of the job that each has begun."""
    while unfinished := [each for each in sides if each.seconds is None]:
        for each in unfinished:
            each.turn()
    return [each.seconds for each in sides]
