"""`uqflow evaluate`: check a saved model on new rows, or anyone's model by its predictions."""

import json
from pathlib import Path
from typing import Any

import click

from uqflow.cli import options
from uqflow.core.errors import UqflowError


@click.command(short_help="Check a model's errors, coverage and drift on new rows.")
@click.argument("model", required=False, type=click.Path(path_type=Path))
@click.argument("data", required=False, type=click.Path(path_type=Path))
@click.option(
    "--predictions",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="In place of MODEL and DATA: a table of any model's predictions, and the truth.",
)
@click.option("--target", metavar="COL", help="The column of the truth. [default: as trained]")
@options.group_of_new_rows
@options.level
@options.per_class
@click.option("--coverage-by", metavar="COL", help="List the coverage for this column's values.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.option("--out", type=click.Path(path_type=Path), help="A folder to write an HTML page to.")
@click.option("--probabilities", metavar="A,B", help="FILE's columns of probabilities.")
@click.option("--mean", metavar="COL", help="FILE's column of predicted means.")
@click.option("--std", metavar="COL", help="FILE's column of predicted STDs.")
@click.option("--lower", metavar="COL", help="FILE's column of lower bounds at --level.")
@click.option("--upper", metavar="COL", help="FILE's column of upper bounds.")
@options.reading
def evaluate(
    model: Path | None,
    data: Path | None,
    predictions: Path | None,
    target: str | None,
    group: str | None,
    level: float,
    per_class: bool | None,
    coverage_by: str | None,
    as_json: bool,
    out: Path | None,
    reading: Any,
    **columns: str | None,
) -> None:
    """Say whether MODEL still keeps its promise on DATA: its errors, its coverage, and drift.

    Without labels, only drift is checked. With --predictions it judges any model, from columns
    named p_<class>, or mean and std, or lower and upper.
    """
    from uqflow.report import evaluation as shown

    if out:
        shown.require_usable(out)
    if predictions and not model:
        from uqflow.data.reading.read import read_table
        from uqflow.monitoring.check_predictions import check_predictions
        from uqflow.monitoring.given_predictions import GivenPredictions

        if target is None:
            raise UqflowError("Name the column that holds the truth with --target.")
        if per_class:
            raise UqflowError("--per-class sizes a saved model's sets. Drop it with --predictions.")
        table = read_table(predictions, reading)
        given = GivenPredictions.read(table, target, columns, group, coverage_by)
        found = check_predictions(given, level)
        title = f"The predictions in {predictions.name}"
    elif model and data and not predictions:
        from uqflow.monitoring.batch import Batch
        from uqflow.monitoring.check_model import check_model
        from uqflow.predictor.predictor import Predictor
        from uqflow.predictor.saved.manifest import Manifest
        from uqflow.predictor.saved.recommended import chosen_model

        if idle := [name for name, column in columns.items() if column is not None]:
            raise UqflowError(f"--{idle[0]} names a column of --predictions. Leave it out.")
        manifest = Manifest.load(folder := chosen_model(model))
        rows = Batch.read(data, manifest, reading, target, group)
        found = check_model(Predictor.load(folder, manifest), rows, level, per_class, coverage_by)
        title = f"The model {model.resolve().name} on {data.resolve().name}"
    else:
        raise click.UsageError("Give either MODEL and DATA, or --predictions FILE.")

    as_printed = json.dumps(found, indent=2, allow_nan=False) if as_json else shown.as_text(found)
    click.echo(as_printed)
    if out:
        click.echo(f"Report: {shown.write_page(found, title, out)}", err=True)
