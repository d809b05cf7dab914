"""CSV files that hold no NaN, and nothing that a spreadsheet would run."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from uqflow.core.errors import UqflowError

Value = str | int | float | bool | None
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
INERT = re.compile(r"[+-](\d+\.?\d*)?")
"""Class labels such as -1 and + must come out as they went in."""


def csv_cell(value: Value, column: str) -> str:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise UqflowError(
                f"A value of {column!r} is {value}. Delete the results that it comes from, "
                "and they will be made again."
            )
        return f"{value:.6g}"
    if isinstance(value, str):
        is_formula = value.lstrip(" ").startswith(FORMULA_STARTS) and not INERT.fullmatch(value)
        return "'" + value if is_formula else value
    return "" if value is None else str(value).lower()


def csv_text(columns: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(rows)
    return text.getvalue()


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
