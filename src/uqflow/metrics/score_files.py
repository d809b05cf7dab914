"""One model's metrics as a CSV file."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path

from uqflow.core.csv_files import read_csv
from uqflow.core.errors import UqflowError
from uqflow.core.files import write_text
from uqflow.metrics.scoring import COLUMNS, Row


def write_scores(path: Path, rows: Iterable[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        if not math.isfinite(row["value"]):
            raise UqflowError(
                f"{row['metric']} on {row['split']} is {row['value']}. "
                "The model has overflowed; lower its learning rate or scale the data."
            )
        writer.writerow(row | {"value": f"{row['value']:.9g}"})
    write_text(path, text.getvalue())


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
