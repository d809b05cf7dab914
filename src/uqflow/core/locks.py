"""Locks that end with their process, and can say which process that is."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_text


class Busy(UqflowError):
    """Its message names the process that holds the lock."""


@contextmanager
def locked(path: Path, patience: float = 0) -> Iterator[None]:
    """`patience` is how many seconds to wait for another holder."""
    lock, holder = FileLock(path, timeout=patience), path.with_suffix(".holder")
    try:
        lock.acquire()
    except Timeout:
        name = "another process"
        with suppress(OSError):
            name = holder.read_text("utf-8")
        raise Busy(name) from None
    except OSError as error:
        raise UqflowError(
            f"Cannot lock {path}: {error.strerror or error}. "
            "Check the folder's permissions, or choose one on another file system."
        ) from error
    try:
        write_text(holder, f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()
