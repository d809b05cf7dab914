"""A time at which long loops give up. They look for themselves, so nothing is left half done."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline = ContextVar("deadline", default=math.inf)


class OutOfTime(BaseException):
    """Like an interrupt, it is no failure of the code that it passes through."""


def stop_if_late() -> None:
    if time.time() > _deadline.get():
        raise OutOfTime


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """`deadline` is by `time.time`, on which processes agree."""
    token = _deadline.set(deadline)
    try:
        stop_if_late()
        yield
    finally:
        _deadline.reset(token)
