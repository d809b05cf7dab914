"""References of the form `module:name`, imported only when they are used."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.foreign_code import no_foreign_code

OPENMP = {
    "libomp": "On macOS, run: brew install libomp",
    "libgomp": "On Debian or Ubuntu, run: apt install libgomp1",
}


def resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    package, *inner = module.split(".")
    # A saved model may supply the name, and some of these act as soon as they are imported.
    if module not in sys.modules and (package in sys.stdlib_module_names or "__main__" in inner):
        raise UqflowError(
            f"Cannot import {reference!r}: {module} is a program, or a part of Python itself. "
            "Put the class in a module of another name."
        )
    try:
        with no_foreign_code(), importing(package):
            return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise UqflowError(
            f"Cannot import {reference!r}: {error}. "
            "Check the spelling, and that the module is installed or on PYTHONPATH."
        ) from error


@contextmanager
def importing(package: str) -> Iterator[None]:
    """Explains a library of the system that a package's compiled part cannot find."""
    try:
        yield
    except OSError as error:
        for library, fix in OPENMP.items():
            if library in str(error):
                raise UqflowError(
                    f"{package} needs the OpenMP library {library}, which this machine lacks. {fix}"
                ) from error
        raise UqflowError(f"{package} cannot be loaded: {error}. Install it again.") from error
