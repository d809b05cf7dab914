"""Naming a setting in a message, as the entry point that is running spells it.

Text that is saved with a model names no setting, since any entry point may show it later.
"""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, object], str]
"""From a setting's name in `uqflow.compare`, and a value or None. A list holds one value."""

_OF_ESTIMATORS = {
    "group": "groups",
    "coverage_by": "coverage_by",
    "per_class": "per_class",
    "text": "text",
}


def as_argument(name: str, value: object) -> str:
    return f"{name}={'' if value is None else repr(value)}"


def as_flag(name: str, value: object) -> str:
    flag = f"--{name.replace('_', '-')}"
    if (name, value) == ("per_class", False):
        return "--on-average"
    if value is None or value is True:
        return flag
    return f"{flag} {shlex.quote(str(value[0] if isinstance(value, list) else value))}"


def as_dataset_key(name: str, value: object) -> str:
    return f"dataset.{name}" if value is None else f"dataset.{name}: {value}"


_spelling: ContextVar[Spelling | None] = ContextVar("spelling", default=None)
"""None for the estimators, which are called in many ways and take few of the settings."""


def setting(name: str, value: object = None) -> str:
    if spelling := _spelling.get():
        return spelling(name, value)
    return "y" if name == "target" else as_argument(_OF_ESTIMATORS.get(name, name), value)


def can_set(name: str) -> bool:
    """Whether advice may name it. The estimators are given arrays, and read no files."""
    return _spelling.get() is not None or name in _OF_ESTIMATORS


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """It serves as a decorator too."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
