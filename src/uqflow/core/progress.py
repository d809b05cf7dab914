"""Progress and time left, as log lines."""

import logging
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

from tqdm import tqdm

logger = logging.getLogger(__name__)
Item = TypeVar("Item")
REPORT_SECONDS = 10.0


class _ToLog:
    def write(self, text: str) -> None:
        if text.strip():
            logger.info("%s", text.strip())


class LoggedBar(tqdm):
    monitor_interval = 0  # No thread is needed to redraw a log.

    def __init__(self, items: Iterable[Any] | None, what: str, **options: Any) -> None:
        timing = {"delay": REPORT_SECONDS, "mininterval": REPORT_SECONDS, "miniters": 1}
        super().__init__(
            items, what, file=_ToLog(), ncols=0, position=0, leave=False, **timing, **options
        )


def track(items: Collection[Item], what: str, done_before: int = 0) -> Iterable[Item]:
    """Yield `items`. `done_before` counts those that an earlier, interrupted run finished."""
    return LoggedBar(items, what, initial=done_before, total=done_before + len(items))
