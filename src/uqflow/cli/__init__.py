"""The `uqflow` command. Commands import heavy libraries only when they run."""

import io
import sys
import warnings
from typing import Any

import click

from uqflow.cli.compare import compare
from uqflow.cli.evaluate import evaluate
from uqflow.cli.inspect import inspect
from uqflow.cli.predict import predict
from uqflow.cli.recalibrate import recalibrate
from uqflow.cli.reproduce import reproduce
from uqflow.core.errors import UqflowError, UqflowWarning
from uqflow.core.spelling import as_flag, spelled


class _PlainErrors(click.Group):
    """Prints a problem that the user can fix as "Error: ..." and exits with 1, and a
    warning as "Warning: ...".
    """

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with spelled(as_flag), warnings.catch_warnings(action="always", category=UqflowWarning):
                warnings.showwarning = lambda text, *_: click.echo(f"Warning: {text}", err=True)
                return super().invoke(ctx)
        except UqflowError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_PlainErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="uqflow")
def main() -> None:
    """Compare models and their uncertainty on your data, or reproduce the papers."""
    # Windows would write a redirected output in its code page, which lacks most letters.
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)


for command in (compare, evaluate, inspect, predict, recalibrate, reproduce):
    main.add_command(command)
