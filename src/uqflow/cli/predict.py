"""`uqflow predict`: apply a saved model to new rows."""

from pathlib import Path
from typing import Any

import click

from uqflow.cli import options
from uqflow.core.errors import UqflowError

MANY_UNFAMILIAR = 0.05


@click.command(short_help="Write predictions and their uncertainty for new rows.")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@options.level
@options.per_class
@options.costs
@click.option(
    "--quantiles", metavar="P,Q", help="Add a regression's quantiles, as in 0.05,0.5,0.95."
)
@click.option("--reasons", is_flag=True, help="Add columns that say why a row is unfamiliar.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The CSV file to write. [default: print]",
)
@options.reading
def predict(
    model: Path,
    data: Path,
    level: float,
    per_class: bool | None,
    costs: tuple[str, ...] | None,
    quantiles: str | None,
    reasons: bool,
    output: Path | None,
    reading: Any,
) -> None:
    """Write a CSV row of predictions and uncertainty for each row of DATA.

    MODEL is the --out folder of a comparison, for its winner, or one of its models/<method>.
    Costs, from --costs or from the comparison, add the column `decision`.
    """
    from uqflow.data.columns.matching import parse_features, read_like
    from uqflow.predictor.costs import checked_costs, in_words
    from uqflow.predictor.saved.manifest import Manifest
    from uqflow.predictor.saved.recommended import chosen_model

    if output and output.exists() and data.exists() and output.samefile(data):
        raise UqflowError(f"The output would replace {data}. Give -o another file.")
    folder = chosen_model(model)
    manifest = Manifest.load(folder)
    guarantee = manifest.guarantee(level, per_class)
    levels = None if quantiles is None else _levels(quantiles, manifest.preprocessing.table.task)
    decides_by = checked_costs(costs, manifest.preprocessing.table.classes) or manifest.costs
    table = read_like(data, manifest.preprocessing.table, reading)
    features = parse_features(table, manifest.preprocessing.table)
    for warning in table.warnings:
        click.echo(f"Warning: {warning}", err=True)

    # All that can be refused has been, so only now is a model worth loading.
    import numpy as np

    from uqflow.core.files import write_text
    from uqflow.monitoring.drift import NO_PROFILE, drift_warnings
    from uqflow.monitoring.prediction_table import as_csv, prediction_table
    from uqflow.monitoring.unfamiliar import unfamiliar_rows
    from uqflow.predictor.predictor import Predictor

    predictor = Predictor.load(folder, manifest)
    of_batch = drift_warnings(predictor, features)
    for warning in (*manifest.warnings, *guarantee.warnings(features), *of_batch):
        click.echo(f"Warning: {warning}", err=True)
    if manifest.profile is None:
        click.echo(f"Note: {NO_PROFILE}", err=True)
    if manifest.costs and not costs:
        click.echo(f"Note: For `decision`, {in_words(decides_by)}, as compared.", err=True)
    classes = np.array(manifest.preprocessing.table.classes, dtype=object)
    rows = prediction_table(predictor, features, guarantee, levels, reasons, classes, decides_by)
    if table.source == "images":
        # A folder's images have no order that a user could know.
        rows.insert(0, "image", table.frame.index)
    if (flags := rows["unfamiliar"]).mean() > MANY_UNFAMILIAR and not (of_batch or reasons):
        first = int(flags.argmax())
        _, column, reason = unfamiliar_rows(manifest, features.iloc[[first]]).iloc[0]
        click.echo(
            f"Note: Unfamiliar rows: {flags.sum():,} of {len(flags):,}. In data row {first + 1}, "
            f"{f'column {column!r}: ' * bool(column)}{reason}. --reasons explains each.",
            err=True,
        )
    text = as_csv(rows)
    if output:
        write_text(output, text)
    else:
        click.echo(text, nl=False)


def _levels(text: str, task: str | None) -> Any:
    from uqflow.metrics.quantiles import checked_levels

    if task != "regression":
        raise UqflowError("This model predicts classes, which have no quantiles. Drop --quantiles.")
    try:
        levels = [float(level) for level in text.split(",")]
    except ValueError:
        raise UqflowError(
            f"--quantiles takes numbers, as in 0.05,0.95, and not {text!r}."
        ) from None
    return checked_levels(levels)
