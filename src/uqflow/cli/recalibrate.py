"""`uqflow recalibrate`: size a saved model's sets or intervals anew."""

from pathlib import Path
from typing import Any

import click

from uqflow.cli import options
from uqflow.core.errors import PrivacyWarning, UqflowError, warn


@click.command(short_help="Size a model's sets or intervals anew on labelled rows.")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The new model's folder."
)
@click.option("--target", metavar="COL", help="The column of the truth. [default: as trained]")
@options.group_of_new_rows
@options.coverage_by
@options.reading
def recalibrate(
    model: Path,
    data: Path,
    out: Path,
    target: str | None,
    group: str | None,
    coverage_by: str | None,
    reading: Any,
) -> None:
    """Write a copy of MODEL whose sets or intervals fit the labelled rows of DATA.

    Nothing is trained, and MODEL is left as it is. It must not have been trained on these rows.
    """
    from uqflow.monitoring.batch import Batch
    from uqflow.monitoring.recalibration import effect, recalibrated
    from uqflow.predictor.predictor import Predictor
    from uqflow.predictor.saved.manifest import Manifest
    from uqflow.predictor.saved.recommended import MARKER, chosen_model

    manifest, place = Manifest.load(folder := chosen_model(model)), out.resolve()
    if place.is_relative_to(folder.resolve()) or any((p / MARKER).exists() for p in place.parents):
        raise UqflowError(
            f"{out} belongs to the old model or to a comparison. Give --out a folder of its own."
        )
    rows = Batch.read(data, manifest, reading, target, group)
    old = Predictor.load(folder, manifest)
    new = recalibrated(old, rows, coverage_by)
    new.save(out)
    warn(PrivacyWarning, [new.disclosure])
    click.echo(f"{effect(old, new, rows)}\nModel: {out}")
