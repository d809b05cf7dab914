"""`python -m uqflow.jobs SPEC LOG [NAME=PATH ...]`, which every rule runs or is forked into.

It calls the function that the spec names, as `run(spec, NAME=PATH, ...)`. The log gets everything,
with what a user's method prints. The terminal gets warnings and errors.
"""

import gc
import importlib
import json
import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

from uqflow.core.errors import UqflowError
from uqflow.core.heap import tune_heap
from uqflow.jobs.guard import as_planned
from uqflow.jobs.outcome import record_end, record_start

logger = logging.getLogger("uqflow")


STARTED = time.monotonic()


def main(spec_json: str, log: str, *named_paths: str) -> int:
    spec = json.loads(spec_json)
    paths = {name: Path(path) for name, _, path in (text.partition("=") for text in named_paths)}
    _start_logging(Path(log), spec["title"])
    root = paths.pop("root", None)
    if spec.get("imports_own_code"):
        # Last, so that a file of the user's cannot take a library's place.
        sys.path.append(str(Path.cwd()))
    record_start(log)
    tune_heap()
    failure = None
    try:
        with (
            Path(log).open("a", buffering=1, encoding="utf-8") as printed,
            redirect_stdout(sys.stdout if spec.get("prints") else printed),
            as_planned(spec_json, spec.get("templates", {})),
        ):
            _imported(spec["job"])(spec, **paths)
        logger.info("Done")
    except UqflowError as error:
        logger.error("%s", failure := str(error))
    except Exception as error:
        logger.exception("Unexpected failure")
        failure = f"{type(error).__name__}: {error}"
    # A full disk is reported by the write that matters.
    with suppress(OSError):
        record_end(log, spec, root, failure, time.monotonic() - STARTED)
    return 0 if failure is None else 1


def _imported(job: str) -> Callable[..., None]:
    # Collecting garbage among the objects that torch's import creates costs a second a job.
    gc.disable()
    module, _, function = job.partition(":")
    run = getattr(importlib.import_module(f"uqflow.jobs.{module}"), function or "run")
    gc.freeze()
    gc.enable()
    return run


def _start_logging(log: Path, title: str) -> None:
    to_file, to_terminal = logging.FileHandler(log, encoding="utf-8"), logging.StreamHandler()
    to_terminal.setLevel(logging.WARNING)
    for handler, start in ((to_file, "%(asctime)s "), (to_terminal, "")):
        layout = start + "%(levelname)s in %(title)s: %(message)s"
        handler.setFormatter(logging.Formatter(layout, defaults={"title": title}))
        logging.getLogger().addHandler(handler)
    logger.setLevel(logging.INFO)
    logging.captureWarnings(True)
    # A full disk is reported by the write that matters, not by every log line.
    logging.raiseExceptions = False


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    logging.shutdown()
    sys.stdout.flush()
    sys.stderr.flush()
    # Outputs are already synced, and tearing torch down takes half a second.
    os._exit(status)
