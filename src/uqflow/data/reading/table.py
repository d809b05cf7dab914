"""A table as it was read: columns of uninterpreted text, and finding one by name or position."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, did_you_mean
from uqflow.core.settings import Index, Settings
from uqflow.core.spelling import setting
from uqflow.data.dataset import ImageShape
from uqflow.data.reading.cells import as_text, clean, fold, is_among, listed
from uqflow.data.reading.numbers import DecimalMark, read_numbers


class ReadOptions(Settings):
    """The user's last word on how a table is read. What is left out is worked out from the file."""

    sheet: str | None = None  # a name, or a number from 1
    encoding: str | None = None
    header_rows: Index | None = None  # the filled rows above the data
    missing: tuple[str, ...] = ()  # marks for a gap: "-200", or "depth=0" for one column
    ignore: tuple[str, ...] = ()  # columns, by name or position
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()


class Precedent(ReadOptions):
    """How a training file was read. Later files follow it wherever they are laid out alike."""

    header_end: tuple[str, ...] = ()  # the header's last row, unless that is simply the names
    never_guessed: tuple[str, ...] = ()  # encodings


@dataclass
class Remarks:
    """What to tell the user. Notes say how the data was read; warnings ask for a check."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class RawTable:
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
    reading: Precedent = field(default_factory=Precedent)
    # What each line of a longer header calls the columns, and the names that they were given.
    aliases: dict[str, str] = field(default_factory=dict)
    # The first columns, if the header leaves them unnamed, as pandas and R do with row labels.
    unnamed: list[str] = field(default_factory=list)
    # The pixels as measured, if every image has more than 8 bits.
    measured: np.ndarray | None = None
    # Of images that were read at a size that was asked for, and not as thumbnails.
    image_shape: ImageShape | None = None
    # Each row's part of a given split: train, validation or test.
    parts: np.ndarray | None = None
    # Where the images lie that the index names.
    folder: Path | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, reading: ReadOptions | None = None) -> "RawTable":
        """Wrap a DataFrame, leaving it unchanged. Every row of it is a data row."""
        wrapped = frame.copy(deep=False)
        wrapped.columns = pd.Index(unique_names(map(str, frame.columns)))
        wrapped.index = pd.RangeIndex(1, len(frame) + 1, name="row")
        return cls(wrapped, source="memory", reading=Precedent(**dict(reading or {})))

    @classmethod
    def from_arrays(cls, frame: pd.DataFrame, warnings: Iterable[str] = ()) -> "RawTable":
        """Wrap what a file with typed columns holds."""
        if frame.empty:
            raise UqflowError("The file has no data rows. Export the table again.")
        return replace(cls.from_frame(frame), warnings=list(warnings), source="arrays")

    def without_marks(self, marks: Iterable[str] | None = None) -> pd.DataFrame:
        """The frame, with a gap in place of each mark for a missing value."""
        frame = self.frame.copy(deep=False)
        for mark in self.reading.missing if marks is None else marks:
            for name, is_marked in self.find_mark(mark).items():
                frame[name] = frame[name].mask(is_marked, "" if self.source == "cells" else None)
        return frame

    def find_mark(self, mark: str) -> dict[str, np.ndarray]:
        """The cells that hold a mark, by column. The mark -200 is also found as -200.0."""
        before, _, after = mark.rpartition("=")
        only = match_name(before, self.names) if before else None
        mark = clean(after if only else mark)
        number = read_numbers(as_text(pd.Series([mark])), None, self.separator).values[0]
        found = {}
        for name in [only] if only else self.names:
            values = self.frame[name]
            if values.dtype.kind in "iuf":
                found[name] = (values == float(number)).to_numpy(dtype=bool, na_value=False)
                continue
            text = as_text(values)
            found[name] = is_among(text, {mark.lower()}) | (text == mark).to_numpy(dtype=bool)
            if re.fullmatch(r"[-+\d.,e]+", mark):
                found[name] |= read_numbers(text, self.decimal, self.separator).values == number
        return {name: cells for name, cells in found.items() if cells.any()}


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


def find_column(table: RawTable, wanted: str, role: str) -> str:
    """By name, or else by position: 0 is the first column and -1 the last."""
    names = table.names
    if name := match_name(wanted, names) or table.aliases.get(wanted):
        return name
    positions = f"a position from 0 to {len(names) - 1}, or -1 for the last column"
    if re.fullmatch(r"-?\d+", wanted.strip()):
        if -len(names) <= int(wanted) < len(names):
            return names[int(wanted)]
        raise UqflowError(f"There is no column {int(wanted)} for the {role}. Give {positions}.")
    if not table.has_header:
        raise UqflowError(
            f"There is no {role} column {wanted!r}, because no header with a name for each "
            f"column was found. Pass {setting('header_rows')} if there is one, or give {positions}."
        )
    raise UqflowError(
        f"There is no {role} column {wanted!r}. {did_you_mean(wanted, names)}"
        f"The columns are {listed(names, most=30)}."
    )


def find_columns(table: RawTable, wanted: Iterable[str], option: str) -> list[str]:
    """The columns that an option lists. Commas separate them, unless one is part of a name."""
    split = ([each] if match_name(each, table.names) else each.split(",") for each in wanted)
    return [find_column(table, part.strip(), option) for parts in split for part in parts]
