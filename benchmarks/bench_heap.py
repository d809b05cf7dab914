"""`tune_heap` against the allocator's defaults. Each side needs a process of its own."""

import multiprocessing
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from bench_cdn import DRAWS, STEP, build, predictor, stepper
from harness import Comparison, rate
from uqflow.core.heap import tune_heap
from uqflow.learning.training.device import claim_process
from uqflow.methods.cdn import CompoundDensityNetwork
from workloads import CPU

ROWS, ROUNDS = 500, 2


def rates(tuned: bool) -> tuple[float, float]:
    if tuned:
        tune_heap()
    claim_process("cpu")
    model = build(CompoundDensityNetwork, CPU)
    step, prediction = stepper(model, CPU), predictor(model, CPU, ROWS)
    step()
    steps = statistics.median(rate(step) for _ in range(3))
    prediction()
    return steps, ROWS * statistics.median(rate(prediction) for _ in range(3))


def measure() -> Iterator[Comparison]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        measured = list(pool.map(rates, [True, False] * ROUNDS))
    rows = (STEP, "steps/s"), (f"CDN prediction with {DRAWS} samples", "images/s")
    for index, (subject, unit) in enumerate(rows):
        sides = (statistics.median(both[index] for both in measured[side::2]) for side in (0, 1))
        yield Comparison(subject, "The allocator's defaults", unit, *sides)
