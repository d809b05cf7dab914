"""The numbers that a figure plots, gathered while it is drawn."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat

import numpy as np

from uqflow.core.csv_files import Value, csv_cell, csv_text

FIRST = ("panel", "experiment", "method", "label", "series")
LAST = ("seed", "seeds", "caveat")


class PlottedNumbers:
    def __init__(self) -> None:
        self._blocks: list[dict[str, str | list[str]]] = []

    def add(self, columns: Mapping[str, Value | np.ndarray]) -> None:
        """Arrays give one row for each element, and single values repeat along them."""
        self._blocks.append(
            {
                name: [csv_cell(value, name) for value in values.tolist()]
                if isinstance(values, np.ndarray)
                else csv_cell(values, name)
                for name, values in columns.items()
            }
        )

    def csv(self) -> str:
        used = dict.fromkeys(name for block in self._blocks for name in block)
        middle = [name for name in used if name not in FIRST + LAST]
        names = [name for name in (*FIRST, *middle, *LAST) if name in used]
        return csv_text(names, (row for block in self._blocks for row in _rows(block, names)))


def _rows(block: dict[str, str | list[str]], names: list[str]) -> Iterator[Iterable[str]]:
    columns = [block.get(name, "") for name in names]
    count = next((len(cells) for cells in columns if isinstance(cells, list)), 1)
    return zip(*(c if isinstance(c, list) else repeat(c, count) for c in columns), strict=True)
