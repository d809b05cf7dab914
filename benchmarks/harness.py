"""What every benchmark shares: its result type and its clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Comparison:
    """Two rates measured in one run. Their ratio carries over between machines; they do not."""

    subject: str
    baseline: str
    unit: str
    rate: float
    baseline_rate: float
    required_ratio: float

    @property
    def ratio(self) -> float:
        return self.rate / self.baseline_rate

    @property
    def passes(self) -> bool:
        return self.ratio >= self.required_ratio


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result and its CPU seconds, which other processes disturb less than wall time."""
    started = time.process_time()
    result = work()
    return result, time.process_time() - started


def calls_a_second(work: Callable[[], object], seconds: float) -> float:
    """Repeat `work` for at least this many CPU seconds."""
    started, calls = time.process_time(), 0
    while (spent := time.process_time() - started) < seconds:
        work()
        calls += 1
    return calls / spent
