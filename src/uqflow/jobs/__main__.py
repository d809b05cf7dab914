"""`python -m uqflow.jobs SPEC LOG [NAME=PATH ...]`, the command of every rule.

It calls `run(spec, NAME=PATH, ...)` in the module that the spec names. The log gets everything;
the terminal gets warnings and errors.
"""

import gc
import importlib
import json
import logging
import os
import sys
from pathlib import Path

from uqflow.errors import UqflowError
from uqflow.heap import tune_heap

logger = logging.getLogger("uqflow")


def main(spec_json: str, log: str, *named_paths: str) -> int:
    spec = json.loads(spec_json)
    paths = {name: Path(path) for name, _, path in (text.partition("=") for text in named_paths)}
    _start_logging(Path(log), spec["title"])
    tune_heap()
    # Collecting garbage among the objects that torch's import creates costs a second a job.
    gc.disable()
    module = importlib.import_module(f"uqflow.jobs.{spec['job']}")
    gc.freeze()
    gc.enable()
    try:
        module.run(spec, **paths)
    except UqflowError as error:
        logger.error("%s", error)
        return 1
    except Exception:
        logger.exception("Unexpected failure")
        return 1
    logger.info("Done")
    return 0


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
    # Outputs are already synced, and tearing torch down takes half a second.
    os._exit(status)
