"""`uqflow inspect`: show how a data file is understood."""

import click


@click.command()
def inspect() -> None:
    """Show how DATA is read, and what each column is taken to be."""
