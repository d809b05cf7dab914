"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

target = click.option(
    "--target", metavar="COL", help="The column to predict: a name, or a position (-1 is the last)."
)
task = click.option(
    "--task",
    type=click.Choice(["classification", "regression"], case_sensitive=False),
    help="Override the task inferred from the target.",
)
level = click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.9,
    show_default=True,
    help="How often a set or an interval should hold the truth.",
)
per_class = click.option(
    "--per-class/--on-average",
    default=None,
    help="Keep that level for each class however rare, or only over all rows. [default: for each "
    "class that has enough rows, and for the rarer ones together]",
)
coverage_by = click.option(
    "--coverage-by", metavar="COL", help="Give each of this column's values its own guarantee."
)
costs = click.option(
    "--costs",
    metavar="CLASS=COST",
    multiple=True,
    callback=lambda context, option, given: given or None,
    help="Decide by the cost of missing each class, as in bad=5,good=2. Any other costs 1.",
)
group_of_new_rows = click.option(
    "--group", metavar="COL", help="Rows with one value are not independent. [default: as trained]"
)
cores = click.option("--cores", type=click.IntRange(min=1), help="Jobs at once. [default: all]")
profile = click.option(
    "--profile", help="A Snakemake profile: slurm, gpu, cluster-generic, or your own."
)

_READING: dict[str, dict[str, Any]] = {
    "sheet": {"metavar": "NAME", "help": "A workbook's sheet: a name, or a number from 1."},
    "encoding": {"metavar": "NAME", "help": "A text file's encoding, such as utf-8 or cp1252."},
    "header_rows": {
        "metavar": "N",
        "type": click.IntRange(min=0),
        "help": "How many filled rows stand above the data; 0 for no header.",
    },
    "missing": {
        "metavar": "[COL=]MARK",
        "multiple": True,
        "help": "A value that means missing. Repeat it for more.",
    },
    "ignore": {"metavar": "A,B", "multiple": True, "help": "Columns to leave out."},
    "categorical": {"metavar": "A,B", "multiple": True, "help": "Columns to read as labels."},
    "text": {"metavar": "A,B", "multiple": True, "help": "Columns to read as free text."},
}


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading a table. The command gets them together, as `reading`."""

    @functools.wraps(command)
    def with_reading(**given: Any) -> None:
        from uqflow.data.reading.table import ReadOptions

        asked = ReadOptions(**{name: given.pop(name) for name in _READING})
        command(reading=asked, **given)

    for name, details in reversed(_READING.items()):
        click.option(f"--{name.replace('_', '-')}", **details)(with_reading)
    return with_reading
