"""Find the table in a grid: its header and data, without titles, units, totals or footnotes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.data.reading import limits
from uqflow.data.reading.cells import MISSING_NUMBER, TEXT, as_text, fold, is_among, listed, matches
from uqflow.data.reading.header import SAMPLE_ROWS, Top, doubts_about_header, find_header
from uqflow.data.reading.numbers import QUANTITY
from uqflow.data.reading.table import Table, unique_names

_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|合计|合計|итого")
_AVERAGE = re.compile(r"mean|average|median")
# Python's strings are large, so only this many rows are held as such at a time.
_ROWS_AT_ONCE = 2_000
# The limit is on data rows, and titles and the header come on top.
_ROWS_OF_GRACE = 100


@dataclass
class Grid:
    """The cells of a text file or a sheet as a rectangle."""

    cells: pd.DataFrame  # clean text, padded with "", indexed by line or row number
    lengths: np.ndarray  # the number of cells that each row had before padding


def build_grid(rows: Iterable[tuple[int, list[str]]], row_word: str) -> Grid:
    """Gather numbered rows. `row_word` is what messages call one: "line" or "row"."""
    rows = iter(rows)
    blocks: list[pd.DataFrame] = []
    lengths: list[int] = []
    width = 0
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        numbers, cells = zip(*block, strict=True)
        lengths.extend(map(len, cells))
        width = max(width, *map(len, cells))
        limits.check_shape(max(len(lengths) - _ROWS_OF_GRACE, 0), width)
        columns = zip_longest(*cells, fillvalue="")
        arrays = {place: pd.array(column, dtype=TEXT) for place, column in enumerate(columns)}
        blocks.append(pd.DataFrame(arrays, index=pd.Index(numbers, name=row_word)))
    joined = pd.concat(blocks) if blocks else pd.DataFrame()
    cleaned = {place: as_text(column) for place, column in joined.items()}
    return Grid(pd.DataFrame(cleaned, index=joined.index), np.array(lengths))


def find_table(grid: Grid) -> Table:
    cells, word = grid.cells, str(grid.cells.index.name)
    filled = (cells != "").to_numpy(dtype=bool)
    used = np.flatnonzero(filled.any(axis=1))
    if not len(used):
        raise UqflowError("The file is empty. Export the table again.")

    sample = used[:SAMPLE_ROWS]
    top = Top.of(cells.iloc[sample])
    header, start = find_header(top, grid.lengths[sample], np.diff(sample, prepend=0) > 1)
    stop = _find_end(grid, filled, used, start)
    if start >= stop:
        raise UqflowError("The file has a header but no data rows. Export the table again.")
    notes = [
        f"Skipped {counted(len(rows), word)} {where}: "
        + listed((" ".join(filter(None, cells.iloc[row])) for row in rows), most=3)
        + "."
        for where, rows in [
            ("above the table", used[: start if header is None else header]),
            ("of units below the header", used[start if header is None else header + 1 : start]),
            ("below the table", used[stop:]),
        ]
        if len(rows)
    ]

    # A blank line is no row, but bare separators are a row of gaps and keep their place, so
    # that predictions line up. With one column the two look the same.
    rows = np.arange(used[start], used[stop - 1] + 1)
    if cells.shape[1] > 1:
        rows = np.arange(used[start - 1] + 1 if header is not None else rows[0], rows[-1] + 1)
        rows = rows[filled[rows].any(axis=1) | (grid.lengths[rows] > 1)]
    names = top.text[header] if header is not None else np.full(cells.shape[1], "", dtype=object)
    _check_lengths(grid, filled, rows, rows[0] if header is None else used[header])

    # Without names an empty column must stay, or those after it would shift.
    keep = filled[rows].any(axis=0) | (names != "")
    width = np.flatnonzero(keep)[-1] + 1
    if header is None:
        keep[:width] = True
        notes.append("No header was found, so columns are named by position, from column_0.")
    frame = cells.iloc[rows, keep]
    if header is not None:
        frame = _without_repeated_header(frame, names[keep], notes)
    table = Table(
        frame.set_axis(unique_names(names[keep]), axis=1),
        notes,
        source="cells",
        has_header=header is not None,
        header_is_guess=header is not None
        and (top.has_values(header) or not top.holds_values.any()),
        empty_tail=max(int(grid.lengths[rows].max() - width), 0),
    )
    if header is not None:
        table.warnings += doubts_about_header(top, header, f"{word} {cells.index[used[header]]}")
    return table


def _find_end(grid: Grid, filled: np.ndarray, used: np.ndarray, start: int) -> int:
    """The place in `used` after the last data row."""
    stop = len(used)
    while stop - 1 > start and len(used) - stop < 20:
        row = used[stop - 1]
        place = int(np.argmax(filled[row]))
        column, label = grid.cells.iloc[:, place], grid.cells.iat[row, place]
        if (column == label).sum() > 1:
            break
        is_summary = stop - start > 3 and _is_summary(grid.cells.iloc[row], column, label)
        stands_apart = grid.lengths[row] == 1 or not filled[row - 1].any()
        is_footnote = filled[row].sum() == 1 < filled[used[start]].sum() and stands_apart
        if not (is_summary or (is_footnote and re.search(r"[^\W\d]{3}", label))):
            break
        stop -= 1
    return stop


def _is_summary(row: pd.Series, column: pd.Series, label: str) -> bool:
    """Whether a row is a label such as "Total" in `column`, and otherwise only numbers."""
    word = fold(label).rstrip(":")
    # "Average" can also be a rating, in a column of them that leaves no cell of its row empty.
    is_average = _AVERAGE.fullmatch(word) and (column.is_unique or (row == "").any())
    others = row[row != label].astype(column.dtype)
    only_numbers = (matches(others, QUANTITY) | is_among(others, MISSING_NUMBER)).all()
    return bool((_SUMMARY.fullmatch(word) or is_average) and len(others) and only_numbers)


def _check_lengths(grid: Grid, filled: np.ndarray, rows: np.ndarray, model: int) -> None:
    """Refuse a row whose cells cannot be trusted to lie under the right names."""
    expected = grid.lengths[model]
    needed = np.flatnonzero(filled[model])[-1] + 1 if filled[model].any() else expected
    too_short = (grid.lengths[rows] < needed) & filled[rows].any(axis=1)
    wrong = too_short | filled[rows, expected:].any(axis=1)
    if wrong.any():
        row, index = rows[np.argmax(wrong)], grid.cells.index
        raise UqflowError(
            f"Line {index[row]} has {counted(grid.lengths[row], 'cell')}, but line {index[model]} "
            f"has {expected}. Give every line the same number: write NA for a missing value, and "
            "put quotes around any value that holds the separator."
        )


def _without_repeated_header(
    frame: pd.DataFrame, names: np.ndarray, notes: list[str]
) -> pd.DataFrame:
    """Files that were joined end to end repeat their header."""
    repeats = np.ones(len(frame), dtype=bool)
    for name, (_, column) in zip(names, frame.items(), strict=True):
        repeats &= (column == name).to_numpy(dtype=bool)
        if not repeats.any():
            return frame
    if repeats.all() or len(names) == 1:  # then they are more likely data
        return frame
    notes.append(f"Skipped {counted(int(repeats.sum()), 'repeat')} of the header.")
    return frame[~repeats]
