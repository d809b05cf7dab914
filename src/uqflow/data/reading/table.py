"""A table as it was read: columns of uninterpreted text, and finding one by name or position."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from uqflow.core.errors import UqflowError, suggest
from uqflow.data.reading.cells import clean, fold, listed

DecimalMark = Literal[".", ","]


@dataclass
class Remarks:
    """What to tell the user. Notes say how the data was read; warnings ask for a check."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Table:
    # The index says where a row came from, and its name what to call that: line, row or image.
    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    source: Literal["cells", "arrays", "images", "memory"] = "arrays"
    has_header: bool = True
    # Where names and data are both words, or both numbers, the header may be a row of data.
    header_is_guess: bool = False
    # Empty columns cut from the right, which still count when matching by position.
    empty_tail: int = 0
    separator: str | None = None
    # The mark that the file's unambiguous numbers use, if they agree on one.
    decimal: DecimalMark | None = "."

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Table":
        """Wrap a DataFrame, leaving it unchanged. Every row of it is a data row."""
        wrapped = frame.copy(deep=False)
        wrapped.columns = pd.Index(unique_names(map(str, frame.columns)))
        wrapped.index = pd.RangeIndex(1, len(frame) + 1, name="row")
        return cls(wrapped, source="memory")


def name_by_position(position: int) -> str:
    return f"column_{position}"


def unique_names(names: Iterable[str]) -> list[str]:
    """Tidy names, with blank ones named by position and repeats numbered: a, a (2)."""
    taken: dict[str, None] = {}
    for position, raw in enumerate(names):
        name = base = " ".join(clean(raw).split()) or name_by_position(position)
        copy = 1
        while name in taken:
            copy += 1
            name = f"{base} ({copy})"
        taken[name] = None
    return list(taken)


def _key(name: str) -> str:
    return re.sub(r"[ _]", "", fold(clean(name)))


def match_name(wanted: str, names: list[str]) -> str | None:
    """The column of that name, forgiving spaces, underscores and letter case."""
    if wanted in names:
        return wanted
    key = _key(wanted)
    alike = [name for name in names if _key(name) == key]
    if len(alike) > 1:
        raise UqflowError(f"{wanted!r} could mean any of {listed(alike)}. Use the exact name.")
    return alike[0] if alike else None


def find_column(table: Table, wanted: str, role: str) -> str:
    """By name, or else by position: 0 is the first column and -1 the last."""
    names = table.names
    if name := match_name(wanted, names):
        return name
    positions = f"a position from 0 to {len(names) - 1}, or -1 for the last column"
    if re.fullmatch(r"-?\d+", wanted.strip()):
        if -len(names) <= int(wanted) < len(names):
            return names[int(wanted)]
        raise UqflowError(f"There is no column {int(wanted)} for the {role}. Give {positions}.")
    if not table.has_header:
        raise UqflowError(
            f"There is no {role} column {wanted!r}, because no header with a name for each "
            f"column was found. Add one, or give {positions}."
        )
    raise UqflowError(
        f"There is no {role} column {wanted!r}. {suggest(wanted, names)} "
        f"The columns are {listed(names, most=30)}."
    )
