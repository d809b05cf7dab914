"""Find the table in a grid: its header and data, without titles, units, totals or footnotes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.core.spelling import setting
from uqflow.data.reading import limits
from uqflow.data.reading.cells import TEXT, as_text, fold, lacks_number, listed, matches
from uqflow.data.reading.header import (
    SAMPLE_ROWS,
    VALUE,
    Top,
    column_names,
    doubts_about_header,
    find_header,
)
from uqflow.data.reading.numbers import QUANTITY
from uqflow.data.reading.table import Precedent, RawTable, ReadOptions, unique_names

_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|合计|合計|итого")
_AVERAGE = re.compile(r"mean|average|median")
_SENTENCE = r"[*#†].+|.*:(?: .*)?|(?:\S+ ){3}.*"
# Python's strings are large, so only this many rows are held as such at a time.
_ROWS_AT_ONCE = 2_000
# The limit is on data rows, and titles and the header come on top.
ROWS_OF_GRACE = 100
_MOST_NOTES = 20


@dataclass
class Grid:
    """The cells of a text file or a sheet as a rectangle."""

    cells: pd.DataFrame  # clean text, padded with "", indexed by line or row number
    lengths: np.ndarray  # the number of cells that each row had before padding
    # Whether a comma inside the first cell of a row, as in 2,5, would have split it.
    bare_commas: bool


def build_grid(
    rows: Iterable[tuple[int, list[str]]], row_word: str, bare_commas: bool = False
) -> Grid:
    """Gather numbered rows. `row_word` is what messages call one: "line" or "row"."""
    rows = iter(rows)
    blocks: list[pd.DataFrame] = []
    lengths: list[int] = []
    width = 0
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        numbers, cells = zip(*block, strict=True)
        lengths.extend(map(len, cells))
        width = max(width, *map(len, cells))
        limits.check_shape(max(len(lengths) - ROWS_OF_GRACE, 0), width)
        # All columns are cleaned as one, since a call for each is slow on a wide table.
        end_to_end = [*chain.from_iterable(zip_longest(*cells, fillvalue=""))]
        text = as_text(pd.Series(end_to_end, dtype=TEXT)).array
        columns = (text[start : start + len(cells)] for start in range(0, len(text), len(cells)))
        blocks.append(pd.DataFrame(dict(enumerate(columns)), pd.Index(numbers, name=row_word)))
    joined = blocks[0] if len(blocks) == 1 else pd.concat(blocks or [pd.DataFrame()]).fillna("")
    return Grid(joined, np.array(lengths), bare_commas)


def find_table(grid: Grid, reading: ReadOptions, precedent: Precedent | None) -> RawTable:
    cells, word = grid.cells, str(grid.cells.index.name)
    filled = (cells != "").to_numpy(dtype=bool)
    used = np.flatnonzero(filled.any(axis=1))
    if not len(used):
        raise UqflowError("The file is empty. Export the table again.")

    sample = used[:SAMPLE_ROWS]
    gaps = reading.missing + (precedent.missing if precedent else ())
    top = Top.of(cells.iloc[sample], grid.lengths[sample], np.diff(sample, prepend=0) > 1, gaps)
    header, start = find_header(top, reading.header_rows, precedent)
    stop = _find_end(grid, filled, used, start, top.holds_values)
    if start >= stop:
        raise UqflowError(
            "The file has a header but no data rows. If its last row is data, pass "
            f"{setting('header_rows')}."
        )
    names, highest = np.full(cells.shape[1], "", dtype=object), start
    if header is not None:
        names, highest = column_names(top, header, start)
    below = used[start if header is None else header + 1 : start]
    hint = f" If the data starts elsewhere, pass {setting('header_rows')}."
    notes = _skipped(cells, used[:highest], "above the table", hint)
    warnings: list[str] = []
    # In a file for prediction, a row that is wrongly skipped would shift every answer after it.
    is_new = precedent and not precedent.header_end and reading.header_rows is None
    (warnings if is_new else notes).extend(_skipped(cells, below, "under the names", hint))
    (warnings if precedent else notes).extend(_skipped(cells, used[stop:], "below the table", ""))

    # A blank line is no row, but bare separators are a row of gaps and keep their place, so
    # that predictions line up. With one column the two look the same.
    rows = np.arange(used[start], used[stop - 1] + 1)
    if cells.shape[1] > 1:
        rows = np.arange(used[start - 1] + 1 if header is not None else rows[0], rows[-1] + 1)
        rows = rows[filled[rows].any(axis=1) | (grid.lengths[rows] > 1)]
    if header is not None and _has_row_names(grid, rows, used[header]):
        names = np.roll(names, 1)
        notes.append("The header is one cell short, so the first column was read as row names.")
    else:
        _check_lengths(grid, filled, rows, rows[0] if header is None else used[header])

    # Without names an empty column must stay, or those after it would shift.
    keep = filled[rows].any(axis=0) | (names != "")
    width = np.flatnonzero(keep)[-1] + 1
    if header is None:
        keep[:width] = True
        notes.append("No header was found, so columns are named by position, from column_0.")
    frame = cells.iloc[rows, keep]
    table = RawTable(
        frame.set_axis(unique_names(names[keep]), axis=1),
        notes,
        warnings,
        source="cells",
        has_header=header is not None,
        empty_tail=max(int(grid.lengths[rows].max() - width), 0),
    )
    if header is None:
        return table
    is_given = reading.header_rows is not None
    table.frame = _without_repeated_header(table.frame, top.text[highest:start, keep], notes)
    table.header_is_guess = not is_given and (top.has_values(header) or not top.holds_values.any())
    table.unnamed = table.names[: int(np.argmax(names[keep] != ""))]
    for line in top.text[highest:start, keep]:
        table.aliases = dict(zip(unique_names(line), table.names, strict=True)) | table.aliases
    if len(below) or highest < header or is_given:
        table.reading = Precedent(header_end=top.cells(start - 1))
    where = "" if is_given else f"{word} {cells.index[used[header]]}"
    warnings += doubts_about_header(top, header, pd.Series(names[names != ""]), where)
    return table


def _skipped(cells: pd.DataFrame, rows: np.ndarray, where: str, hint: str) -> list[str]:
    shown = listed((" ".join(filter(None, cells.iloc[row])) for row in rows), most=3)
    count = counted(len(rows), str(cells.index.name))
    return [f"Skipped {count} {where}: {shown}.{hint}"] if len(rows) else []


def _has_row_names(grid: Grid, rows: np.ndarray, header: int) -> bool:
    """R's write.table starts each row with a label of its own, for which the header has no cell."""
    width = grid.cells.shape[1]
    if grid.lengths[header] != width - 1 or (grid.lengths[rows] != width).any():
        return False
    cells = grid.cells.iloc[rows]
    # One unquoted comma in each row looks the same. Where that may be, only 1, 2, 3 is trusted.
    counts_rows = len(rows) > 1 and cells[0].tolist() == [str(row + 1) for row in range(len(rows))]
    is_trusted = not grid.bare_commas or counts_rows
    return bool(is_trusted and cells[0].is_unique and (cells[width - 1] != "").any())


def _find_end(
    grid: Grid, filled: np.ndarray, used: np.ndarray, start: int, holds_values: np.ndarray
) -> int:
    """The place in `used` after the last data row."""
    stop = len(used)
    while stop - 1 > start and len(used) - stop < _MOST_NOTES:
        row = used[stop - 1]
        place = int(np.argmax(filled[row]))
        cells, column = grid.cells.iloc[row].astype(TEXT), grid.cells.iloc[:, place]
        label = cells.iloc[place]
        if (column == label).sum() > 1:
            break
        is_summary = stop - start > 3 and _is_summary(cells, column, label)
        if not (is_summary or _is_note(grid, filled, row, used[start], holds_values)):
            break
        stop -= 1
    return stop


def _is_note(
    grid: Grid, filled: np.ndarray, row: int, first: int, holds_values: np.ndarray
) -> bool:
    """Whether a row is only words: out of place among numbers, set apart, or worded as a note."""
    cells = grid.cells.iloc[row].astype(TEXT)
    is_value = matches(cells, VALUE)
    words = matches(cells, r".*\pL.*") & ~is_value & ~lacks_number(cells)
    is_short, odd = grid.lengths[row] < grid.lengths[first], (words & holds_values).sum()
    is_sentence = matches(cells[words], _SENTENCE).any()
    if filled[row].sum() > 1:  # commas split it, or it has a second cell
        is_prose = odd > 1 or (odd and is_sentence)
        return bool((is_short and is_sentence) or (is_prose and not is_value.any()))
    above = filled[max(first, row - _MOST_NOTES) : row].sum(axis=1)
    stands_apart = is_short or above[above != 1][-1:].tolist() == [0]
    is_long = matches(cells[words], r".*\pL{3}.*").any()
    return bool(filled[first].sum() > 1 and (odd or is_sentence or (stands_apart and is_long)))


def _is_summary(row: pd.Series, column: pd.Series, label: str) -> bool:
    """Whether a row is a label such as "Total" in `column`, and otherwise only numbers."""
    word = fold(label).rstrip(":")
    # "Average" can also be a rating, in a column of them that leaves no cell of its row empty.
    is_average = _AVERAGE.fullmatch(word) and (column.is_unique or (row == "").any())
    others = row[row != label].astype(column.dtype)
    only_numbers = (matches(others, QUANTITY) | lacks_number(others)).all()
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
            "put quotes around any value that holds the separator. If the data starts further "
            f"down, pass {setting('header_rows')}."
        )


def _without_repeated_header(
    frame: pd.DataFrame, header: np.ndarray, notes: list[str]
) -> pd.DataFrame:
    """Files that were joined end to end repeat their header."""
    repeats = np.zeros(len(frame), dtype=bool)
    for place, line in enumerate(header):
        # A lower line of the header can look like data, so it must follow the line above it.
        alike = np.flatnonzero(np.roll(repeats, 1) if place else frame.iloc[:, 0] == line[0])
        if len(alike):
            repeats[alike] |= (frame.iloc[alike] == line).all(axis=1).to_numpy(dtype=bool)
    if not repeats.any() or repeats.all() or frame.shape[1] == 1:  # then they are more likely data
        return frame
    notes.append(f"Skipped {counted(int(repeats.sum()), 'repeat')} of the header.")
    return frame[~repeats]
