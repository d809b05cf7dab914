"""References of the form `module:name`, imported only when they are used."""

import importlib
from typing import Any

from uqflow.core.errors import UqflowError


def resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise UqflowError(
            f"Cannot import {reference!r}: {error}. "
            "Check the spelling, and that the module is installed or on PYTHONPATH."
        ) from error
