"""Tell the rows of the header from the data, and make a name for each column of them."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.core.spelling import setting
from uqflow.data.reading.cells import TEXT, is_among, lacks_number, listed, matches
from uqflow.data.reading.dates import CLOCK, DATE
from uqflow.data.reading.numbers import NUMBER, QUANTITY
from uqflow.data.reading.table import Precedent

SAMPLE_ROWS = 1_000
_LOOK_AHEAD = 10
VALUE = f"{QUANTITY}|{DATE}|{CLOCK}"
YEAR = r"(?:19|20)\d\d"


@dataclass
class Top:
    """The first filled rows of a grid, with each cell sorted into a value, a word or a gap."""

    text: np.ndarray
    is_value: np.ndarray  # a number, a date or a time
    is_word: np.ndarray
    holds_values: np.ndarray  # by column
    lengths: np.ndarray  # by row: how many cells it had before padding
    after_blank: np.ndarray  # by row

    @classmethod
    def of(
        cls,
        cells: pd.DataFrame,
        lengths: np.ndarray,
        after_blank: np.ndarray,
        gaps: Collection[str],
    ) -> "Top":
        text = cells.to_numpy(dtype=object)
        flat = pd.Series(text.ravel(), dtype=cells.dtypes.iloc[0])
        is_value = matches(flat, VALUE).reshape(text.shape)
        # Titles and names are at the top, so the lower half shows what a column holds.
        lower = slice(len(text) // 2, None)
        # Above plain numbers, "1000 t" is a unit, and "400nm" or "9:30" a name.
        is_plain = matches(flat, f"{NUMBER}|{DATE}").reshape(text.shape)
        has_unit = matches(flat, rf"\(?[\d.,]+ ?[a-zµμ][^\d]*|{CLOCK}").reshape(text.shape)
        is_value &= ~(has_unit & is_plain[lower].any(0) & (has_unit.sum(0) == 1))
        is_value[_rows_of_years(text, is_value, matches(flat, YEAR).reshape(text.shape))] = False
        is_gap = lacks_number(flat) | is_among(flat, [gap.lower() for gap in gaps])
        is_word = ~is_value & ~is_gap.reshape(text.shape)
        is_note = ((text != "").sum(axis=1, keepdims=True) == 1) & (text.shape[1] > 2)
        holds_values = is_value[lower].sum(0) > (is_word & ~is_note)[lower].sum(0)
        return cls(text, is_value, is_word, holds_values, lengths, after_blank)

    def names_values(self, row: int) -> bool:
        """Whether the row has a word where its column holds numbers or dates."""
        return bool((self.is_word[row] & self.holds_values).any())

    def has_values(self, row: int) -> bool:
        return bool((self.is_value[row] & self.holds_values).any())

    def recurring(self, row: int) -> np.ndarray:
        """Which of the row's words occur again lower in their column, as categories do."""
        below = self.text[row + 1 :]
        below = below[(below != self.text[row]).any(axis=1)] if below.shape[1] > 1 else below
        same = below == self.text[row]
        # Where a survey has a column for each tick box, every tick repeats the column's name.
        is_ticked = (same | (below == "")).all(axis=0) & ~same.all(axis=0)
        return self.is_word[row] & same.any(axis=0) & ~is_ticked

    def cells(self, row: int) -> tuple[str, ...]:
        return tuple(filter(None, self.text[row]))

    def fitness(self, row: int) -> tuple[float, int]:
        """Higher for a row that is as long as the data's, and then for more different words."""
        misfit = np.median(self.lengths) - self.lengths[row]
        words = {cell for cell in self.text[row][~self.is_value[row]] if not cell.isdecimal()}
        return -abs(misfit), len(words - {""})


def _rows_of_years(text: np.ndarray, is_value: np.ndarray, is_year: np.ndarray) -> list[int]:
    """The first row with values, if those are years that name columns of other numbers."""
    row = int(np.argmax(is_value.sum(axis=1) > 1))
    years, below = is_value[row], slice(row + 1, None)
    if not 1 < years.sum() < len(years) or not is_year[row, years].all():
        return []
    if is_year[below, years].sum() >= is_value[below, years].sum() / 5:
        return []
    # Under a row that names each of these columns, years are data.
    above = text[row - 1, years] if row else [""]
    return [row] if "" in above or len(set(above)) < len(above) else []


def find_header(top: Top, rows: int | None, precedent: Precedent | None) -> tuple[int | None, int]:
    """The places of the names, if there are any, and of the first data row.

    `rows` is the user's count of the rows above the data. A `precedent` is the training file's.
    """
    if rows is not None:
        # People seldom count a title, which is one cell above a wider table.
        titles = int(np.argmax((top.text != "").sum(axis=1) > 1))
        return _within(top, rows + titles * (rows <= titles), rows > 0)
    if precedent and (known := Counter(precedent.header_end)):
        for row in range(min((precedent.header_rows or 0) + _LOOK_AHEAD, len(top.text))):
            cells = Counter(top.cells(row))
            if cells <= known and cells.total() >= known.total() - 1:  # the target may be absent
                return _within(top, row + 1, True)
    if precedent and precedent.header_rows == 0 and "column_1" not in top.cells(0):
        return find_header(top, 0, None)

    header, start = _guess(top, by_labels=precedent is None or bool(precedent.header_end))
    if precedent and start < min(precedent.header_rows or 0, len(top.text)):
        # A row of numbers is data, unless the training header ended in numbers too.
        ended_in_values = matches(pd.Series(precedent.header_end, dtype=TEXT), VALUE).any()
        if ended_in_values or not top.has_values(start):
            raise UqflowError(
                f"The training file was read with {precedent.header_rows} header rows, but this "
                f"one seems to have {start}. Say which it has with {setting('header_rows')}."
            )
    return header, start


def _within(top: Top, start: int, has_names: bool) -> tuple[int | None, int]:
    if not has_names or start >= len(top.text):
        return None, start
    first = _first_row_of_table(top)
    return first if first < start else max(range(start), key=top.fitness), start


def _guess(top: Top, by_labels: bool) -> tuple[int | None, int]:
    first = _first_row_of_table(top)
    if _is_header(top, first):
        start = first + 1
        while start - first < _LOOK_AHEAD and _continues_header(top, start, by_labels):
            start += 1
        return first, start

    # Sparse rows just above are data with gaps, unless they have words among the numbers.
    while first and top.has_values(first - 1) and not top.is_word[first - 1].any():
        first -= 1
    # Unquoted decimal commas can double a row's cells. Its header must then not pass for a
    # title, but be returned, so that the lengths are compared and the file refused.
    # Above two columns, a blank for the row labels and one name are no title either.
    if first and not top.after_blank[first]:
        length, words = top.lengths[first - 1], top.is_word[first - 1]
        if 1 < words.sum() == length >= top.lengths[first] / 2 or words.tolist() == [False, True]:
            return first - 1, first
    return None, first


def _first_row_of_table(top: Top) -> int:
    counts = (top.text != "").sum(axis=1)
    usual = np.median(counts[len(counts) // 2 :])
    # Titles and "key, value" lines are mostly narrower than the table below them.
    fits = np.abs(top.lengths - np.median(top.lengths)) <= 1
    first = int(np.argmax((counts > usual / 2) & fits))
    # Where they are not, a better row of names follows, before the data or after a blank line.
    in_data = False
    for row in range(first + 1, min(first + _LOOK_AHEAD, len(counts) - 1)):
        values, words = top.is_value[row - 1], top.is_word[row - 1]
        is_data = values[top.holds_values].sum() >= max(words[top.holds_values].sum(), 1)
        in_data |= counts[row - 1] >= usual and is_data
        if top.holds_values.any():
            is_names = top.names_values(row) and not top.has_values(row)
        else:
            is_names = not top.recurring(first).any()
        if not is_names or top.recurring(row).any() or (top.text[row] == top.text[first]).all():
            continue
        is_better = top.fitness(row) > top.fitness(first)
        starts_anew = top.after_blank[row] and top.holds_values.any() and row <= len(counts) / 2
        if (is_better and not in_data) or (starts_anew and top.fitness(row)[1] >= usual):
            first, in_data = row, False
    return first


def _is_header(top: Top, row: int) -> bool:
    names = [name for name in top.text[row] if name]
    if (
        len(names) > 2
        and row + 1 < len(top.text)
        and names == [str(place) for place in range(len(names))]
    ):
        return True  # what pandas writes for unnamed columns
    if top.names_values(row) or (row and _continues_header(top, row, True)):
        return True
    recurring = top.recurring(row)
    if not top.holds_values.any():
        return recurring.sum() <= top.is_word[row].sum() / 2
    # Names may be numbers, such as wavelengths. Then a label column's name gives the row away.
    below = top.text[row + 1 :]
    has_labels = np.array([len(set(column)) <= len(below) / 10 for column in below.T])
    has_labels &= top.is_word[row] & top.is_word[row + 1 :].any(axis=0)
    return bool(has_labels.any()) and not recurring.any() and len(set(names)) == len(names)


def _continues_header(top: Top, row: int, by_labels: bool) -> bool:
    """Whether a row holds units, a survey's sub-questions or a logger's remarks, not data."""
    if row + 1 >= len(top.text) or top.recurring(row).any():
        return False
    words = top.is_word[row] & top.holds_values
    if top.lengths[row] < top.lengths[row + 1 :].min() and (words.any() or top.lengths[row] == 1):
        return bool(top.is_word[row, 0])
    # Among several units, 1 is that of a ratio.
    if (top.is_value[row] & top.holds_values & ((top.text[row] != "1") | (words.sum() < 2))).any():
        return False
    if words.sum() == 1:
        # A data row with "about 5" for its only number must be refused later, not skipped here.
        cell = top.text[row][words][0]
        is_alone = len(top.cells(row)) == 1 < top.text.shape[1] - 1
        has_number = re.search(r"(?<![\w^-])\d+(?![\d^])", cell)
        return bool(is_alone or re.search(r"[(\[/]", cell) or not has_number)
    # Otherwise it takes two signs, since one rare label or one gap is common in data.
    below = top.text[row + 1 :]
    repeats = np.array([len(set(column)) <= len(below) / 4 for column in below.T])
    odd = words | (top.is_word[row] & repeats & (below != top.text[row]).all(axis=0) & by_labels)
    lone_gaps = (top.text[row] == "") & top.is_value[row + 1 :].all(axis=0)
    return bool(odd.any() and odd.sum() + (lone_gaps.any() & by_labels) >= 2)


def column_names(top: Top, header: int, start: int) -> tuple[np.ndarray, int, list[np.ndarray]]:
    """The names, the highest row that they come from, and other names that the rows would give.

    Where one row leaves names blank or repeats them, rows beside it may tell them apart. A name
    in an upper row then spans the blanks to its right, as a merged cell does.
    """
    options = [(top.text[header], header)]
    for depth in (2, 3):
        for first in range(max(header - depth + 1, 0), min(header, start - depth) + 1):
            rows = range(first, first + depth)
            if top.after_blank[rows[1:]].any() or np.ptp(top.lengths[rows]):
                continue
            if all(_spans_columns(top, row) for row in rows if row < header):
                options.append((reduce(_under, top.text[rows[::-1]]), first))
    has_data = (top.text[start:] != "").any(axis=0) | (top.text[header] != "")
    names, highest = max(options, key=lambda option: len(set(option[0][has_data]) - {""}))
    return names.copy(), highest, [each for each, _ in options]


def _spans_columns(top: Top, row: int) -> bool:
    """A title or a "key, value" line keeps to the left. Numbers span only names that repeat."""
    below = top.cells(row + 1)
    return any(top.text[row, 2:]) and (not top.has_values(row) or len(set(below)) < len(below))


def _under(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    spans = pd.Series(upper).mask((upper == "") & (lower != "")).ffill().fillna("")
    is_shared = spans.duplicated(keep=False) | (spans == "")
    return np.asarray(spans.mask(is_shared, (spans + " " + lower).str.strip()), dtype=object)


def doubts_about_header(top: Top, header: int, names: pd.Series, where: str) -> list[str]:
    doubts = []
    if where and top.has_values(header):
        doubts.append(
            f"The header was taken to be {where}, though it holds numbers: {listed(names)}. "
            f"If that is data, pass {setting('header_rows', 0)}."
        )
    if names.duplicated().any():
        doubts.append(
            f"Several columns are named {listed(names[names.duplicated()].unique())}. "
            "The later ones are numbered (2), (3) and so on."
        )
    return doubts
