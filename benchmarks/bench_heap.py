"""`tune_heap` against the allocator's defaults. Each side needs a process of its own."""

import multiprocessing
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from bench_cdn import DRAWS, STEP, build, predictor, stepper
from bench_training import MEMBERS, ours
from harness import Comparison, rate
from uqflow.core.heap import tune_heap
from uqflow.learning.training.device import claim_process
from uqflow.methods.cdn import CompoundDensityNetwork
from workloads import CPU, IMAGES, images

ROWS, STEPS, ROUNDS = 500, 20, 2
SUBJECTS = (
    (STEP, "steps/s"),
    (f"Ensemble of {MEMBERS}, with adversarial training", "steps/s"),
    (f"Mean-field prediction with {DRAWS} samples", "images/s"),
)


def rates(tuned: bool) -> list[float]:
    if tuned:
        tune_heap()
    claim_process("cpu")
    works = (
        (1, stepper(build(CompoundDensityNetwork, CPU), CPU)),
        (STEPS, ours("ensemble", IMAGES, images(CPU), STEPS, members=MEMBERS)),
        (ROWS, predictor(ours("vi", IMAGES, images(CPU), 1)().model, CPU, ROWS)),
    )
    return [size * statistics.median(rate(work) for _ in range(3)) for size, work in works]


def measure() -> Iterator[Comparison]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        measured = list(pool.map(rates, [True, False] * ROUNDS))
    for index, (subject, unit) in enumerate(SUBJECTS):
        sides = (statistics.median(each[index] for each in measured[side::2]) for side in (0, 1))
        yield Comparison(subject, "The allocator's defaults", unit, *sides)
