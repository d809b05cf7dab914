"""Find the table in a grid: its header and data, without titles, units, totals or footnotes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uqflow.errors import UqflowError
from uqflow.tables.cells import MISSING_NUMBER, counted, fold, is_among, listed, matches
from uqflow.tables.dates import DATE
from uqflow.tables.grid import Grid
from uqflow.tables.numbers import QUANTITY
from uqflow.tables.table import Table, unique_names

SAMPLE_ROWS = 1_000
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|mean|average|median|合计|合計|итого")


@dataclass
class _Top:
    """The first rows of a grid, with each cell sorted into a value, a word or a gap."""

    text: np.ndarray
    is_value: np.ndarray  # a number or a date
    is_word: np.ndarray
    holds_values: np.ndarray  # by column

    @classmethod
    def of(cls, cells: pd.DataFrame) -> "_Top":
        text = cells.iloc[:SAMPLE_ROWS].to_numpy(dtype=object)
        flat = pd.Series(text.ravel(), dtype=cells.dtypes.iloc[0])
        is_value = matches(flat, f"{QUANTITY}|{DATE}").reshape(text.shape)
        is_word = ~is_value & ~is_among(flat, MISSING_NUMBER).reshape(text.shape)
        # Titles and names are at the top, so the lower half shows what a column holds.
        lower = slice(len(text) // 2, None)
        return cls(text, is_value, is_word, is_value[lower].sum(0) > is_word[lower].sum(0))

    def names_values(self, row: int) -> bool:
        """Whether the row has a word where its column holds numbers or dates."""
        return bool((self.is_word[row] & self.holds_values).any())

    def has_values(self, row: int) -> bool:
        return bool((self.is_value[row] & self.holds_values).any())

    def recurring(self, row: int) -> np.ndarray:
        """Which of the row's words occur again lower in their column, as categories do."""
        below = self.text[row + 1 :]
        below = below[(below != self.text[row]).any(axis=1)] if below.shape[1] > 1 else below
        return self.is_word[row] & (below == self.text[row]).any(axis=0)

    def distinct(self, row: int) -> int:
        return len(set(self.text[row]) - {""})


def find_table(grid: Grid) -> Table:
    cells, word = grid.cells, str(grid.cells.index.name)
    filled = (cells != "").to_numpy(dtype=bool)
    used = np.flatnonzero(filled.any(axis=1))
    if not len(used):
        raise UqflowError("The file is empty. Export the table again.")

    top = _Top.of(cells.iloc[used[:SAMPLE_ROWS]])
    header, start = _find_header(top, grid.lengths[used[:SAMPLE_ROWS]])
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
        header_is_guess=header is not None and not top.holds_values.any(),
        empty_tail=max(int(grid.lengths[rows].max() - width), 0),
    )
    if header is not None:
        table.warnings += _doubts_about_header(top, header, f"{word} {cells.index[used[header]]}")
    return table


def _find_header(top: _Top, lengths: np.ndarray) -> tuple[int | None, int]:
    """The places of the header, if there is one, and of the first data row."""
    counts = (top.text != "").sum(axis=1)
    usual = np.median(counts[len(counts) // 2 :])
    # Titles and "key, value" lines are narrower than the table below them.
    wide = (counts > usual / 2) & (lengths >= np.median(lengths) - 1)
    first = int(np.argmax(wide))
    # In a narrow table they are not, but an empty cell and then a fuller row of names shows them.
    for row in range(first + 1, min(first + 10, len(counts))):
        if counts[row - 1] >= usual and top.has_values(row - 1):
            break
        if top.holds_values.any():
            is_names = top.names_values(row) and not top.has_values(row)
        else:
            is_names = not top.recurring(first).any()
        if is_names and not top.recurring(row).any() and top.distinct(row) > top.distinct(first):
            first = row

    if not _is_header(top, first):
        # Sparse rows just above are data with gaps, unless they have words among the numbers.
        while first and lengths[first - 1] == lengths[first] and top.has_values(first - 1):
            if top.names_values(first - 1):
                break
            first -= 1
        return None, first
    return first, first + 1 + _is_units(top, first + 1)


def _is_header(top: _Top, row: int) -> bool:
    names = [name for name in top.text[row] if name]
    if len(names) > 2 and names == [str(place) for place in range(len(names))]:
        return True  # what pandas writes for unnamed columns
    if top.names_values(row):
        return True
    recurring = top.recurring(row)
    if not top.holds_values.any():
        return recurring.sum() <= top.is_word[row].sum() / 2
    # Names may be numbers, such as wavelengths. Then a label column's name gives the row away.
    below = top.text[row + 1 :]
    has_labels = np.array([len(set(column)) <= len(below) / 10 for column in below.T])
    has_labels &= top.is_word[row] & top.is_word[row + 1 :].any(axis=0)
    return bool(has_labels.any()) and not recurring.any() and len(set(names)) == len(names)


def _is_units(top: _Top, row: int) -> bool:
    if row + 1 >= len(top.text) or top.has_values(row) or not top.names_values(row):
        return False
    # A data row with "about 5" for its only number must be refused later, not skipped here.
    has_number = any(re.search(r"(?<![\w^-])\d+(?![\d/])", cell) for cell in top.text[row])
    return not has_number and not top.recurring(row).any()


def _find_end(grid: Grid, filled: np.ndarray, used: np.ndarray, start: int) -> int:
    """The place in `used` after the last data row."""
    stop = len(used)
    while stop - 1 > start and len(used) - stop < 20:
        row = used[stop - 1]
        place = int(np.argmax(filled[row]))
        column, label = grid.cells.iloc[:, place], grid.cells.iat[row, place]
        if (column == label).sum() > 1:
            break
        is_summary = bool(_SUMMARY.fullmatch(fold(label).rstrip(":")))
        # "Average" may be a rating that occurs once. A summary row leaves other text cells empty.
        others = grid.cells.iloc[row, place + 1 :].astype(column.dtype)
        is_summary &= bool((matches(others, QUANTITY) | is_among(others, MISSING_NUMBER)).all())
        is_summary &= grid.cells.shape[1] > 1 and stop - start > 3
        stands_apart = grid.lengths[row] == 1 or not filled[row - 1].any()
        is_footnote = filled[row].sum() == 1 < filled[used[start]].sum() and stands_apart
        if not (is_summary or (is_footnote and re.search(r"[^\W\d]{3}", label))):
            break
        stop -= 1
    return stop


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
    notes.append(f"Skipped {counted(int(repeats.sum()), 'repeat')} of the header.")
    return frame[~repeats]


def _doubts_about_header(top: _Top, header: int, where: str) -> list[str]:
    names = pd.Series([name for name in top.text[header] if name])
    doubts = []
    if top.has_values(header):
        doubts.append(
            f"The header was taken to be {where}, though it holds numbers: {listed(names)}. "
            "If that is data, add a header above it."
        )
    if names.duplicated().any():
        doubts.append(
            f"Several columns are named {listed(names[names.duplicated()].unique())}. "
            "The later ones are numbered (2), (3) and so on."
        )
    return doubts
