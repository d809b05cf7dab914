"""Progress and time left, as log lines."""

import logging
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

logger = logging.getLogger(__name__)
Item = TypeVar("Item")

REPORT_SECONDS = 10.0


def track(items: Sequence[Item], what: str, done_before: int = 0) -> Iterator[Item]:
    """Yield `items`. `done_before` counts those that an earlier, interrupted run finished."""
    started = reported = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - reported >= REPORT_SECONDS:
            reported = now
            left = timedelta(seconds=round((now - started) / done * (len(items) - done)))
            total = done_before + len(items)
            logger.info("%s: %d of %d, %s left", what, done_before + done, total, left)
