"""Pick one table where several stand one below the other. Their units or names may differ."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqflow.data.reading.cells import is_among, lacks_number, listed, matches
from uqflow.data.reading.footer import RULE
from uqflow.data.reading.grid import Grid
from uqflow.data.reading.header import VALUE, YEAR

_FEWEST_ROWS, _LONGEST_PREAMBLE, _LOOK_AHEAD = 3, 10, 20


def one_table(
    grid: Grid, gaps: Collection[str], header_rows: int | None
) -> tuple[Grid, int, list[str]]:
    """The first table of some size, the number of filled rows above it, and warnings.

    `header_rows`, if the user gave it, points into the table that is meant.
    """
    used = grid.used
    is_break = (grid.filled[used].sum(axis=1) == 1) | (np.diff(used, prepend=used[0]) > 1)
    if not is_break[_FEWEST_ROWS:-1].any():
        return grid, 0, []
    if not (starts := _starts(grid, is_data := _has_values(grid), gaps)):
        return grid, 0, []
    spans = list(pairwise([0, *starts, len(used)]))
    sizes = np.array([is_data[first:stop].sum() for first, stop in spans])
    chosen = int(np.argmax(sizes >= sizes.max() / 5))
    if header_rows is not None:
        chosen = sum(start < header_rows for start in starts)
    first, stop = spans[chosen]
    others = [used[start] for start, _ in spans if start != first]
    warning = (
        f"There are {len(spans)} tables, one below the other, and only that from "
        f"{grid.place(used[first])} to {grid.cells.index[used[stop - 1]]} was read. Left out: "
        f"{listed((f'{grid.place(row)}: {grid.words(row)}' for row in others), 3)}. To read "
        "another, save it by itself. To join them, delete the titles and names between them."
    )
    return grid.part(slice(used[first], used[stop - 1] + 1)), first, [warning]


def _has_values(grid: Grid) -> np.ndarray:
    """Which used rows hold a number or a date, beside another cell. Years can be names."""
    used, width = grid.used, grid.cells.shape[1]
    is_wide = grid.filled[used].sum(axis=1) > 1
    found, left = np.zeros(len(used), dtype=bool), 0
    # The first columns settle nearly every row, which spares a look at the others.
    while left < width and len(places := np.flatnonzero(is_wide & ~found)):
        flat = grid.flat(used[places], slice(left, left := 2 * left + 1))
        values = matches(flat, VALUE) & ~matches(flat, YEAR)
        found[places] = values.reshape(len(places), -1).any(axis=1)
    if not is_wide.any():
        return found
    # Names such as 400nm look like values. In a table of words, only names tell rows apart.
    head = used[np.argmax(is_wide)]
    alike = np.flatnonzero((grid.cells.iloc[used, 0] == grid.cells.iloc[head, 0]).to_numpy(bool))
    alike = alike[
        (grid.cells.iloc[used[alike]] == grid.cells.iloc[head]).all(axis=1).to_numpy(bool)
    ]
    is_data = found if found.any() else is_wide
    if len(alike) < len(used) / _FEWEST_ROWS:
        is_data[alike] = False
    return is_data


def _starts(grid: Grid, is_data: np.ndarray, gaps: Collection[str]) -> list[int]:
    """The places among the used rows at which the second table starts, and each after it."""
    used, data = grid.used, np.flatnonzero(is_data)
    is_lone = grid.filled[used].sum(axis=1) == 1
    after_blank = np.diff(used, prepend=used[0]) > 1
    is_title = _are_titles(grid, is_lone, is_data)
    # What also stands among the data, such as a label or a mark for a gap, is no name.
    may_name = ~is_data & ~is_lone
    for _, column in grid.cells.iloc[:, :_LOOK_AHEAD].items():
        cells = column.iloc[used[may_name]]
        is_known = _occur_in(cells, column.iloc[used[data]]) | lacks_number(cells)
        is_known |= is_among(cells, [gap.lower() for gap in gaps])
        may_name[may_name] = ~is_known | matches(cells, f"|-|{YEAR}")
    breaks = np.cumsum(is_title | after_blank)
    starts: list[int] = []
    for gap in np.unique(np.searchsorted(data, np.flatnonzero(may_name))):
        first = starts[-1] if starts else 0
        own = data[np.searchsorted(data, first) : gap]
        if len(own) < _FEWEST_ROWS or gap == len(data):
            continue
        between, ahead = np.arange(own[-1] + 1, data[gap]), used[data[gap:][:_LOOK_AHEAD]]
        between = between[breaks[between] > breaks[own[-1]]]
        if not len(between):
            continue
        known = {grid.words(row) for row in used[first : own[0]][-_LONGEST_PREAMBLE:]}
        if all(grid.words(row) in known for row in used[between]):
            continue  # as where each page repeats the title and the names
        names = next(
            (
                place
                for place in between[may_name[between]]
                if _are_names(grid, used[place], ahead, known, is_title[place - 1])
            ),
            None,
        )
        if names is None or _is_preamble(grid, used[own], used[names]):
            continue
        # Notes come before a blank line, and a title after it.
        heads = between[between <= names]
        blanks = heads[after_blank[heads]]
        titles = [each for each in blanks if each < names and is_title[each]]
        starts.append(int((titles or [*blanks] or [names - is_title[names - 1]])[-1]))
    return starts


def _occur_in(cells: pd.Series, others: pd.Series) -> np.ndarray:
    return np.array(pc.is_in(pa.array(cells.array), pa.array(others.unique())), dtype=bool)


def _are_titles(grid: Grid, is_lone: np.ndarray, is_data: np.ndarray) -> np.ndarray:
    """Which used rows are one cell of words, a year or a ruled line, unlike any of the data."""
    is_title = np.zeros(len(is_lone), dtype=bool)
    for _, column in grid.cells.iloc[grid.used, :2].items():
        cells = column[is_lone]
        is_text = matches(cells, r"(?s).*\pL.*") & ~matches(cells, VALUE) & ~lacks_number(cells)
        is_new = ~_occur_in(cells, column[is_data])
        is_title[is_lone] |= (is_text | matches(cells, f"{YEAR}|{RULE}")) & is_new
    return is_title


def _are_names(grid: Grid, row: int, ahead: np.ndarray, known: set[str], is_titled: bool) -> bool:
    """Whether a row has a word, or a year, wherever the rows ahead have other values."""
    cells, below = grid.flat(np.array([row])), grid.flat(ahead)
    values, years, gaps = (
        each.reshape(len(ahead), -1)
        for each in (matches(below, VALUE), matches(below, YEAR), lacks_number(below))
    )
    holds_values, is_year = values.any(axis=0) & (values | gaps).all(axis=0), matches(cells, YEAR)
    is_name = (cells != "").to_numpy(dtype=bool) & ~(is_year & years.any(axis=0))
    if grid.words(row) in known:
        return True
    # Numbered footnotes have values in their first column alone.
    if not holds_values[1:].any() or is_name[holds_values].mean() <= 0.5:
        return False
    # One word, however often, may be a mark in a row of data, and years may be chance.
    starts_alike = any(each.startswith(f"{cells[0]} ") for each in known)
    return is_titled or starts_alike or cells[holds_values & is_name & ~is_year].nunique() > 1


def _is_preamble(grid: Grid, rows: np.ndarray, names: int) -> bool:
    """Whether rows are a list of keys and values, as instruments write above their table."""
    if grid.filled[rows].sum(axis=1).max() > 2:
        return False
    is_narrower = grid.filled[names].sum() > 2 and len(rows) < _LONGEST_PREAMBLE
    # A table's rows follow each other, where keys with words for values stand among these.
    return bool(is_narrower or len(rows) < 0.8 * (rows[-1] - rows[0] + 1))
