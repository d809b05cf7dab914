"""Find where the data ends, above totals, ruled lines and notes."""

import re

import numpy as np
import pandas as pd

from uqflow.data.reading.cells import TEXT, fold, lacks_number, matches
from uqflow.data.reading.dates import is_date
from uqflow.data.reading.durations import is_duration
from uqflow.data.reading.grid import Grid
from uqflow.data.reading.header import VALUE
from uqflow.data.reading.numbers import QUANTITY

_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|合计|合計|итого")
_AVERAGE = re.compile(r"mean|average|median")
_SENTENCE = r"(?s)[*#†©].+|.*:(?:\s.*)?|(?:\S+\s+){3}.*"
_WORDS, _LONG_WORD = r"(?s).*\pL.*", r"(?s).*\pL{3}.*"
RULE = r"[-_=*~.+ ─━═\x{2013}\x{2014}]{3,}"
_UNDERLINE = "[-=_─━═]{3,}"
_MOST_NOTES, _LONGEST_FOOTER = 20, 200


def find_end(grid: Grid, start: int, holds_values: np.ndarray) -> int:
    """The place among the used rows after the last row of data."""
    used = grid.used
    stop = footer = _start_of_footer(grid, start, holds_values)
    while stop - 1 > start and footer - stop < _MOST_NOTES:
        row = used[stop - 1]
        place = int(np.argmax(grid.filled[row]))
        cells, column = grid.cells.iloc[row].astype(TEXT), grid.cells.iloc[:, place]
        label = cells.iloc[place]
        is_summary = stop - start > 3 and _is_summary(cells, column, label)
        is_extra = is_summary or _is_note(grid, row, used[start], holds_values)
        if not (is_extra and (column == label).sum() == 1) and not is_ruled(grid, row[None])[0]:
            break
        stop -= 1
    return stop


def is_ruled(grid: Grid, rows: np.ndarray) -> np.ndarray:
    """Which rows are a line drawn across the table. Dashes in every cell are gaps instead."""
    filled = grid.filled[rows]
    if filled.shape[1] < 2:
        return np.zeros(len(rows), dtype=bool)
    is_drawn = matches(grid.cells.iloc[rows, 0], RULE)
    return np.asarray(is_drawn & (filled.sum(axis=1) == 1))


def is_underlined(grid: Grid, rows: np.ndarray) -> np.ndarray:
    """Which rows have a ruled line in their first cell, and nothing else in any."""
    found = matches(grid.cells.iloc[rows, 0], _UNDERLINE)
    cells = matches(grid.flat(rows[found]), f"{_UNDERLINE}|")
    found[found] = cells.reshape(-1, grid.cells.shape[1]).all(axis=1)
    return found


def _is_value(cells: pd.Series) -> np.ndarray:
    return matches(cells, VALUE) | is_duration(cells) | is_date(cells)


def _start_of_footer(grid: Grid, start: int, holds_values: np.ndarray) -> int:
    """From a blank or ruled line or a plain note on, all is notes if no row is like the data."""
    used = grid.used
    places = np.arange(max(start + 1, len(used) - _LONGEST_FOOTER), len(used))
    # Most tables end in a row of data, which spares the rest.
    last = grid.flat(used[-1:])
    if (last != "").all() and matches(last[holds_values], QUANTITY).all():
        return len(used)
    if grid.cells.shape[1] < 2 or not len(places):
        return len(used)
    rows = used[places]
    flat, filled = grid.flat(rows), grid.filled[rows]
    # "Updated, 2024-01-31" has a date where the data has numbers.
    above = grid.flat(used[start : max(places[0], start + 5)][-_MOST_NOTES:])
    holds_dates = is_date(above).reshape(-1, filled.shape[1])
    is_stray = is_date(flat) & ~np.tile(holds_dates.any(axis=0), len(rows))
    values = (_is_value(flat) & ~is_stray).reshape(filled.shape)
    words = ((matches(flat, _WORDS) & ~lacks_number(flat)) | is_stray).reshape(filled.shape)
    words &= ~values
    is_short = grid.lengths[rows] < np.median(grid.lengths[used[start:]])
    is_lone = filled.sum(axis=1) == 1
    is_misplaced = (words & holds_values).any(axis=1)
    is_rule = matches(grid.cells.iloc[rows, 0], RULE) & ~(values | words).any(axis=1)
    has_values = (values & holds_values).sum(axis=1) > is_short * holds_values.sum() / 2
    # A footnote's number is no value.
    is_phrase = matches(grid.cells.iloc[rows, 1], r"(?s)(?:\S+\s+){2}.*") & holds_values[1]
    has_values &= ~(is_phrase & (filled.sum(axis=1) == 2))
    is_sentence = matches(grid.cells.iloc[rows, 0], _SENTENCE) & holds_values.any()
    is_lone &= is_sentence | matches(flat, _LONG_WORD).reshape(filled.shape).any(axis=1)
    is_note = words.any(axis=1) & (is_short | is_lone | is_misplaced) & ~has_values
    is_break = is_rule | (rows - used[places - 1] > 1)
    is_break |= (is_lone & is_sentence) | (is_short & is_misplaced)
    only_notes = np.logical_and.accumulate((is_note | is_rule)[::-1])[::-1]
    # Dashes at the very end may be a row of gaps.
    has_text = np.logical_or.accumulate(is_note[::-1])[::-1]
    is_first = is_break & only_notes & has_text
    return int(places[np.argmax(is_first)]) if is_first.any() else len(used)


def _is_note(grid: Grid, row: int, first: int, holds_values: np.ndarray) -> bool:
    """Whether a row is only words: out of place among numbers, set apart, or worded as a note."""
    cells, filled = grid.cells.iloc[row].astype(TEXT), grid.filled
    is_value = _is_value(cells)
    words = matches(cells, _WORDS) & ~is_value & ~lacks_number(cells)
    is_short, odd = grid.lengths[row] < grid.lengths[first], (words & holds_values).sum()
    is_sentence = matches(cells[words], _SENTENCE).any()
    if filled[row].sum() > 1:  # commas split it, or it has a second cell
        is_prose = odd > 1 or (odd and is_sentence)
        return bool((is_short and is_sentence) or (is_prose and not is_value.any()))
    above = filled[max(first, row - _MOST_NOTES) : row].sum(axis=1)
    stands_apart = is_short or above[above != 1][-1:].tolist() == [0]
    is_long = matches(cells[words], _LONG_WORD).any()
    return bool(filled[first].sum() > 1 and (odd or is_sentence or (stands_apart and is_long)))


def _is_summary(row: pd.Series, column: pd.Series, label: str) -> bool:
    """Whether a row is a label such as "Total" in `column`, and otherwise only numbers."""
    word = fold(label).rstrip(":")
    # "Average" can also be a rating, in a column of them that leaves no cell of its row empty.
    is_average = _AVERAGE.fullmatch(word) and (column.is_unique or (row == "").any())
    others = row[row != label].astype(column.dtype)
    only_numbers = (matches(others, QUANTITY) | lacks_number(others)).all()
    return bool((_SUMMARY.fullmatch(word) or is_average) and len(others) and only_numbers)
