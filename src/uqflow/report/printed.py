"""A table as plain text, before any format has escaped it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Printed:
    warning: str
    headings: list[str]
    numeric: list[bool]
    """Which columns are set flush right."""
    rows: list[list[str]]
    notes: list[str]
