"""Settings of the whole process that a fit changes for a while, and other fits may share."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_counting = threading.Lock()
_borrowers: list[object] = []
_borrowed = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also keeps the warning filters safe from what the block does to them.

    Blocks that each restore what they found will, if they overlap in threads, leave behind what
    the first had set. So the first to start saves the settings, and the last to end restores them.
    """
    blas = ThreadpoolController().select(user_api="blas")
    with _counting:
        if not _borrowers:
            _borrowed.enter_context(_limited_by_another_thread(blas))
            _borrowed.enter_context(warnings.catch_warnings())
        _borrowers.append(blas)
    try:
        # Some builds of BLAS have a limit for each thread.
        with blas.limit(limits=1):
            yield
    finally:
        with _counting:
            _borrowers.remove(blas)
            if not _borrowers:
                _borrowed.close()


@contextmanager
def _limited_by_another_thread(blas: ThreadpoolController) -> Iterator[None]:
    """threadpoolctl lets only the thread that set a limit lift it, and ours may end first."""
    is_set, is_over = threading.Event(), threading.Event()

    def hold() -> None:
        try:
            with blas.limit(limits=1):
                is_set.set()
                is_over.wait()
        finally:
            is_set.set()

    holder = threading.Thread(target=hold, daemon=True)
    holder.start()
    try:
        is_set.wait()
        yield
    finally:
        is_over.set()
        holder.join()
