"""One model's metrics as a CSV file."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path

from uqflow.errors import UqflowError
from uqflow.files import write_text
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


def read_score(path: Path, split: str, metric: str) -> float:
    """The trained model's value, leaving snapshots aside."""
    with path.open(newline="") as file:
        (value,) = (
            row["value"]
            for row in csv.DictReader(file)
            if (row["split"], row["metric"], row["step"]) == (split, metric, "")
        )
    return float(value)
