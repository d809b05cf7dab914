"""What every benchmark shares: its result type and its clocks."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")
Work = Callable[[], object]

ROUNDS, SECONDS_A_ROUND = 9, 0.25


@dataclass(frozen=True)
class Comparison:
    """Two rates measured in one run. Their ratio carries over between machines; they do not."""

    subject: str
    baseline: str
    unit: str
    rate: float
    baseline_rate: float

    @property
    def ratio(self) -> float:
        return self.rate / self.baseline_rate


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result and its CPU seconds, which other processes disturb less than wall time."""
    started = time.process_time()
    result = work()
    return result, time.process_time() - started


def rate(work: Work, clock: Callable[[], float] = time.process_time) -> float:
    """Calls a second, over one round."""
    started, calls = clock(), 0
    while (spent := clock() - started) < SECONDS_A_ROUND:
        work()
        calls += 1
    return calls / spent


def race(
    *works: Work, clock: Callable[[], float] = time.process_time, rounds: int = ROUNDS
) -> list[float]:
    """Median calls a second. They take turns, so a change in load falls on all."""
    rates = [[rate(work, clock) for work in works] for _ in range(rounds)]
    return list(map(statistics.median, zip(*rates, strict=True)))
