"""Reading a whole file of scores."""

import math
from pathlib import Path

from uqflow.errors import UqflowError
from uqflow.metrics.scoring import COLUMNS
from uqflow.report.csv_files import read_csv


def read_scores(path: Path, columns: tuple[str, ...] = COLUMNS) -> list[dict[str, str]]:
    """Values stay text, so that they can be copied digit for digit."""
    rows = read_csv(path)
    if not rows or not all(_is_whole(row, columns) for row in rows):
        raise UqflowError(
            f"{path} is not a table of finite scores. Delete it, and it will be made again."
        )
    return rows


def _is_whole(row: dict[str, str], columns: tuple[str, ...]) -> bool:
    if tuple(row) != columns or None in row.values():
        return False
    try:
        return math.isfinite(float(row["value"]))
    except ValueError:
        return False
