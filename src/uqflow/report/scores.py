"""Reading a whole file of one model's scores."""

import csv
import math
from pathlib import Path

from uqflow.errors import UqflowError
from uqflow.metrics.scoring import COLUMNS


def read_scores(path: Path) -> list[dict[str, str]]:
    """Values stay text, so that they can be copied digit for digit."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    if not rows or not all(map(_is_whole, rows)):
        raise UqflowError(
            f"{path} is not a table of finite scores. Delete it, and it will be made again."
        )
    return rows


def _is_whole(row: dict[str, str]) -> bool:
    if tuple(row) != COLUMNS or None in row.values():
        return False
    try:
        return math.isfinite(float(row["value"]))
    except ValueError:
        return False
