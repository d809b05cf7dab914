"""The cells of a text file or a sheet, before the table is found among them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd

from uqflow.data.reading import limits
from uqflow.data.reading.cells import TEXT, as_text

# Python's strings are large, so only this many rows are held as such at a time.
_ROWS_AT_ONCE = 2_000
# The limit is on data rows, and titles and the header come on top.
ROWS_OF_GRACE = 100


@dataclass
class Grid:
    """The cells of a text file or a sheet as a rectangle."""

    cells: pd.DataFrame  # clean text, padded with "", indexed by line or row number
    lengths: np.ndarray  # the number of cells that each row had before padding
    # Whether a comma inside the first cell of a row, as in 2,5, would have split it.
    bare_commas: bool
    is_spaced: bool = False  # whether spaces separate, and so split a remark into its words
    line_ends: pd.Series | None = None  # by line, where spaces pad the columns

    @cached_property
    def filled(self) -> np.ndarray:
        return np.asarray((self.cells != "").to_numpy(dtype=bool))

    @cached_property
    def used(self) -> np.ndarray:
        """The rows that are not blank."""
        return np.flatnonzero(self.filled.any(axis=1))

    def part(self, rows: slice) -> "Grid":
        lengths = self.lengths[rows]
        return replace(self, cells=self.cells.iloc[rows, : lengths.max()], lengths=lengths)

    def flat(self, rows: np.ndarray, columns: slice = slice(None)) -> pd.Series:
        """The cells of some rows, end to end."""
        return pd.Series(self.cells.iloc[rows, columns].to_numpy(dtype=object).ravel(), dtype=TEXT)

    def place(self, row: int) -> str:
        return f"{self.cells.index.name} {self.cells.index[row]}"

    def words(self, row: int) -> str:
        return " ".join(filter(None, self.cells.iloc[row]))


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
