"""Run as a module with PIPE LOCK ..., this is Snakemake, until its starter has gone.

PIPE is a descriptor whose other end the starter holds. However that process ends, even by
`kill -9`, the pipe closes, and Snakemake stops its jobs. LOCK, unless empty, is held until then.
"""

import os
import runpy
import signal
import sys
import threading
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil

from uqflow.core.locks import locked


def _stop_when_closed(pipe: int) -> None:
    """Snakemake cancels cluster jobs when interrupted, but waits for local ones."""
    os.read(pipe, 1)
    local_jobs = psutil.Process().children(recursive=True)
    os.kill(os.getpid(), signal.SIGINT)
    for job in local_jobs:
        with suppress(psutil.NoSuchProcess):
            job.terminate()


if __name__ == "__main__":
    pipe, lock = int(sys.argv.pop(1)), sys.argv.pop(1)
    # A shell's background jobs are started deaf to this signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with locked(Path(lock)) if lock else nullcontext():
        threading.Thread(target=_stop_when_closed, args=[pipe], daemon=True).start()
        runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
