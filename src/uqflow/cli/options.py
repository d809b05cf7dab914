"""Options that several commands share."""

import click

target = click.option(
    "--target", metavar="COL", help="The column to predict: a name, or a position (-1 is the last)."
)
task = click.option(
    "--task",
    type=click.Choice(["classification", "regression"], case_sensitive=False),
    help="Override the task inferred from the target.",
)
cores = click.option("--cores", type=click.IntRange(min=1), help="Jobs at once. [default: all]")
profile = click.option(
    "--profile", help="A Snakemake profile: slurm, gpu, cluster-generic, or a folder."
)
