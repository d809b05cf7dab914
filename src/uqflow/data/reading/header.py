"""Tell the header from titles above it, units below it, and the first row of data."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uqflow.data.reading.cells import MISSING_NUMBER, is_among, listed, matches
from uqflow.data.reading.dates import DATE
from uqflow.data.reading.numbers import QUANTITY

SAMPLE_ROWS = 1_000
_LOOK_AHEAD = 10


@dataclass
class Top:
    """The first rows of a grid, with each cell sorted into a value, a word or a gap."""

    text: np.ndarray
    is_value: np.ndarray  # a number or a date
    is_word: np.ndarray
    holds_values: np.ndarray  # by column

    @classmethod
    def of(cls, cells: pd.DataFrame) -> "Top":
        text = cells.to_numpy(dtype=object)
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


def find_header(top: Top, lengths: np.ndarray, after_blank: np.ndarray) -> tuple[int | None, int]:
    """The places of the header, if there is one, and of the first data row."""
    first = _first_row_of_table(top, lengths, after_blank)
    if _is_header(top, first):
        return first, first + 1 + _is_units(top, first + 1)

    # Sparse rows just above are data with gaps, unless they have words among the numbers.
    while first and top.has_values(first - 1) and not top.is_word[first - 1].any():
        first -= 1
    # Unquoted decimal commas can double a row's cells. Its header must then not pass for a
    # title, but be returned, so that the lengths are compared and the file refused.
    if first and not after_blank[first] and top.is_word[first - 1].sum() > 1:
        length = lengths[first - 1]
        if top.is_word[first - 1].sum() == length >= lengths[first] / 2:
            return first - 1, first
    return None, first


def _first_row_of_table(top: Top, lengths: np.ndarray, after_blank: np.ndarray) -> int:
    counts = (top.text != "").sum(axis=1)
    usual = np.median(counts[len(counts) // 2 :])
    misfit = np.abs(lengths - np.median(lengths))
    # Titles and "key, value" lines are mostly narrower than the table below them.
    first = int(np.argmax((counts > usual / 2) & (misfit <= 1)))
    # Where they are not, a better row of names follows, before the data or after a blank line.
    in_data = False
    for row in range(first + 1, min(first + _LOOK_AHEAD, len(counts) - 1)):
        in_data |= counts[row - 1] >= usual and top.has_values(row - 1)
        if top.holds_values.any():
            is_names = top.names_values(row) and not top.has_values(row)
        else:
            is_names = not top.recurring(first).any()
        if not is_names or top.recurring(row).any() or (top.text[row] == top.text[first]).all():
            continue
        is_better = (-misfit[row], top.distinct(row)) > (-misfit[first], top.distinct(first))
        starts_anew = after_blank[row] and top.holds_values.any() and row <= len(counts) / 2
        if (is_better and not in_data) or (starts_anew and top.distinct(row) >= usual):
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


def _is_units(top: Top, row: int) -> bool:
    if row + 1 >= len(top.text) or top.has_values(row) or not top.names_values(row):
        return False
    # A data row with "about 5" for its only number must be refused later, not skipped here.
    has_number = any(re.search(r"(?<![\w^-])\d+(?![\d/])", cell) for cell in top.text[row])
    return not has_number and not top.recurring(row).any()


def doubts_about_header(top: Top, header: int, where: str) -> list[str]:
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
