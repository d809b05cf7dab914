"""`uqflow predict`: apply a saved model to new rows."""

from pathlib import Path

import click

from uqflow.core.errors import UqflowError

ROWS_AT_ONCE = 10_000


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.9,
    show_default=True,
    help="How often a set or an interval should hold the truth.",
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="[default: print]"
)
def predict(model: Path, data: Path, level: float, output: Path | None) -> None:
    """Write a CSV row of predictions and uncertainty for each row of DATA.

    MODEL is the --out folder of a comparison, for its winner, or one of its models/<method>.
    """
    from uqflow.data.columns.matching import parse_features
    from uqflow.data.reading.read import read_table
    from uqflow.metrics import conformal
    from uqflow.predictor.manifest import Manifest
    from uqflow.predictor.winner import chosen_model

    if output and output.exists() and data.exists() and output.samefile(data):
        raise UqflowError(f"The output would replace {data}. Give -o another file.")
    folder = chosen_model(model)
    manifest = Manifest.load(folder)
    threshold = conformal.threshold(manifest.calibration, level)
    table = read_table(data)
    features = parse_features(table, manifest.preprocessing.table)
    for warning in table.warnings:
        click.echo(f"Warning: {warning}", err=True)

    # All that can be refused has been, so only now is torch worth its start-up time.
    from tqdm import trange

    from uqflow.core.csv_files import csv_cell
    from uqflow.core.files import write_text
    from uqflow.learning.store import load_model
    from uqflow.predictor.predictor import Predictor
    from uqflow.predictor.rows import predicted_rows

    predictor = Predictor(load_model(folder), manifest)
    parts = []
    for start in trange(0, len(features), ROWS_AT_ONCE, unit="batch", delay=5, leave=False):
        batch = slice(start, start + ROWS_AT_ONCE)
        rows = predicted_rows(predictor, features.iloc[batch], threshold)
        if table.source == "images":
            # A folder's images have no order that a user could know.
            rows.insert(0, "image", [csv_cell(name, "image") for name in table.frame.index[batch]])
        parts.append(rows.to_csv(index=False, header=start == 0, lineterminator="\n"))
    text = "".join(parts)
    if output:
        write_text(output, text)
    else:
        click.echo(text, nl=False)
