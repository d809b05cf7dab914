"""Naming a setting in a message, as the entry point that is running spells it."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, object], str]
"""From a setting's name in Python, and a value or None."""


def as_argument(name: str, value: object) -> str:
    return f"{name}={'' if value is None else repr(value)}"


def as_flag(name: str, value: object) -> str:
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None else f"{flag} {shlex.quote(str(value))}"


def as_dataset_key(name: str, value: object) -> str:
    return f"dataset.{name}" if value is None else f"dataset.{name}: {value}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_argument)


def setting(name: str, value: object = None) -> str:
    return _spelling.get()(name, value)


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
