"""`uqflow compare`: rank uncertainty methods on a table."""

from pathlib import Path
from typing import Any

import click

from uqflow.cli import options


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@options.target
@options.task
@click.option("--group", metavar="COL", help="Keep rows with the same value in one split.")
@click.option("--time", metavar="COL", help="Train on the earliest rows, and test on the latest.")
@click.option(
    "--ood",
    type=click.Path(path_type=Path),
    help="Rows unlike DATA, to test their detection. [default: synthetic shifts]",
)
@click.option(
    "--methods", default="", metavar="A,B", help="Ids, or module:Class. [default: all that apply]"
)
@click.option("--seeds", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--steps", type=click.IntRange(min=1), help="The most gradient steps of one fit.")
@click.option(
    "--split-seed", type=click.IntRange(min=0), default=0, help="Draws the test and other rows."
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="The results' folder. [default: results/DATA]"
)
@options.cores
@options.profile
@click.option("--gpus", type=click.IntRange(0, 1), default=0, help="1 gives GPU jobs a GPU.")
def compare(
    methods: str, out: Path | None, cores: int | None, profile: str | None, **asked: Any
) -> None:
    """Train every method on DATA, rank them, and save each as a usable model.

    Run it again to resume, or with more methods or seeds: finished work is kept.
    """
    from uqflow.comparison import folder, runner
    from uqflow.comparison.request import Request
    from uqflow.pipeline.launch import scheduling
    from uqflow.predictor import winner
    from uqflow.report.table_formats import Printed

    names = tuple(filter(None, map(str.strip, methods.split(","))))
    request = Request(methods=names, **asked)
    out = out or Path("results") / request.data.resolve().stem
    skipped = runner.compare(request, out, scheduling(cores, profile))

    ranking = winner.read_versioned(out / winner.RANKING)
    click.echo(Printed(**ranking["table"]).as_text() + "\n")
    for name, reason in skipped.items():
        click.echo(f"Left out {name}: {reason}")
    click.echo("\n".join(ranking["advice"]))
    click.echo(f"\nReport: {out / folder.LAYOUT.report}\nModel:  {winner.chosen_model(out)}")
