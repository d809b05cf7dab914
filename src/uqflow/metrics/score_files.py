"""One model's metrics as a CSV file."""

import math
from collections.abc import Iterable
from pathlib import Path

from uqflow.core.csv_files import csv_text, read_csv
from uqflow.core.errors import UqflowError
from uqflow.core.files import write_text
from uqflow.metrics.scoring import COLUMNS, Row


def write_scores(path: Path, rows: Iterable[Row], columns: tuple[str, ...] = COLUMNS) -> None:
    """A value that is text already is copied digit for digit."""
    write_text(path, csv_text(columns, (_cells(row, columns) for row in rows)))


def _cells(row: Row, columns: tuple[str, ...]) -> list[str]:
    if not isinstance(value := row["value"], str):
        if not math.isfinite(value):
            raise UqflowError(
                f"{row['metric']} on {row['split']} is {value}. "
                "The model has overflowed; lower its learning rate or scale the data."
            )
        row = row | {"value": f"{value:.9g}"}
    return [row.get(column, "") for column in columns]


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
