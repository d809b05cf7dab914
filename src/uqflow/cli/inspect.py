"""`uqflow inspect`: show how a data file is understood."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from uqflow.cli import options

if TYPE_CHECKING:
    from uqflow.data.reading.table import ReadOptions


@click.command(short_help="Show how a data file is read.")
@click.argument("data", type=click.Path(path_type=Path))
@options.target
@options.task
@options.reading
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def inspect(
    data: Path,
    target: str | None,
    task: Literal["classification", "regression"] | None,
    reading: "ReadOptions",
    as_json: bool,
) -> None:
    """Show how DATA is read, and what each column is taken to be.

    DATA is a table (text, xlsx, Parquet, NPZ, Stata, SAS or JSON records), which may be
    compressed, or a folder of images.
    """
    from uqflow.data.columns.describe import describe, describe_in_words
    from uqflow.data.columns.understand import MIN_ROWS, understand
    from uqflow.data.reading.read import read_table

    # A file too short to train on is still worth looking at, as is one meant for prediction.
    understood = understand(read_table(data, reading), target, task, min_rows=1)
    if understood.schema.target is not None and len(understood.features) < MIN_ROWS:
        understood.warnings.append(f"Too few rows to compare methods: {MIN_ROWS} are needed.")
    if as_json:
        click.echo(json.dumps(describe(understood), indent=2, allow_nan=False))
    else:
        click.echo(describe_in_words(understood))
