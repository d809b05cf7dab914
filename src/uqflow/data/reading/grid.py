"""The cells of a text file or a sheet as a rectangle, before the table in it is found."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from uqflow.data.reading import limits
from uqflow.data.reading.cells import TEXT, as_text

# Python's strings are large, so only this many rows are held as such at a time.
_ROWS_AT_ONCE = 2_000
# The limit is on data rows, and titles and the header come on top.
_ROWS_OF_GRACE = 100


@dataclass
class Grid:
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
