"""`uqflow compare`: rank uncertainty methods on a table."""

from pathlib import Path
from typing import Any

import click

from uqflow.cli import options


@click.command(short_help="Find the method that predicts a column best, and save it.")
@click.argument("data", type=click.Path(path_type=Path))
@options.target
@options.task
@click.option("--group", metavar="COL", help="Keep rows with the same value in one split.")
@click.option("--time", metavar="COL", help="Train on the earliest rows, and test on the latest.")
@options.coverage_by
@options.costs
@click.option(
    "--ood",
    type=click.Path(path_type=Path),
    help="Rows unlike DATA, to test their detection. [default: synthetic shifts]",
)
@click.option(
    "--backbone",
    metavar="NAME",
    help="For images: use the features of this timm network, such as resnet18.a1_in1k.",
)
@click.option(
    "--methods", default="", metavar="A,B", help="Ids, or module:Class. [default: the usual ones]"
)
@click.option(
    "--folds",
    type=click.IntRange(2, 100),
    help="The folds of the cross-validation. [default: 5, or 3 past 10,000 rows]",
)
@click.option(
    "--seeds",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Repeats of all folds.",
)
@click.option("--steps", type=click.IntRange(min=1), help="The most gradient steps of one fit.")
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Rank the methods that finish in about this time, and leave out the others.",
)
@click.option(
    "--split-seed", type=click.IntRange(min=0), default=0, help="Draws the test rows and folds."
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="The results' folder. [default: results/DATA]"
)
@options.reading
@options.cores
@options.profile
@click.option("--gpus", type=click.IntRange(0, 1), default=0, help="1 gives GPU jobs a GPU.")
def compare(
    data: Path,
    ood: Path | None,
    methods: str,
    time_limit: float | None,
    out: Path | None,
    cores: int | None,
    profile: str | None,
    **asked: Any,
) -> None:
    """Find the method that predicts a column of DATA best, and save each as a usable model.

    Run it again to resume, or with more methods, seeds or costs: finished work is kept.
    """
    from uqflow.predictor.fitting.schedule import deadline_for

    deadline = deadline_for(time_limit)  # The other imports take seconds.

    from uqflow.comparison import folder
    from uqflow.comparison.course import conduct
    from uqflow.comparison.outputs import as_text, disclosure
    from uqflow.comparison.request import Request, check_data
    from uqflow.comparison.workflow import Workflow
    from uqflow.pipeline.launch import scheduling
    from uqflow.predictor.saved import recommended

    request = Request(methods=tuple(filter(None, map(str.strip, methods.split(",")))), **asked)
    out, where = out or Path("results") / data.resolve().stem, scheduling(cores, profile)
    checked = check_data(data, ood, request, out)
    executor = Workflow(checked, out, where)
    ranking = conduct(
        checked, executor, out, deadline, time_limit, outlives_interrupt=False
    ).ranking
    click.echo(as_text(ranking))
    if note := disclosure(ranking):
        click.echo(f"Note: {note}")
    click.echo(f"\nReport: {out / folder.REPORT}\nModel:  {recommended.chosen_model(out)}")
