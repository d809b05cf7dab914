"""`uqflow reproduce`: the papers' workflow, from an installed package."""

from pathlib import Path

import click

from uqflow.cli import options
from uqflow.core.errors import UqflowError, suggest


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--demo", is_flag=True, help="Stand-in data and short training, with no network.")
@options.cores
@options.profile
@click.option(
    "--config", "settings", multiple=True, metavar="KEY=VALUE", help="Such as seeds=1. Repeatable."
)
@click.option(
    "--configfile",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file of settings, merged over the default or the demo's.",
)
@click.option("-n", "--dry-run", is_flag=True, help="List the jobs, and run none.")
@click.option("--unlock", is_flag=True, help="Only remove the lock that a killed run left.")
def reproduce(
    targets: tuple[str, ...],
    demo: bool,
    cores: int | None,
    profile: str | None,
    settings: tuple[str, ...],
    configfile: Path | None,
    dry_run: bool,
    unlock: bool,
) -> None:
    """Build the papers' figures and tables under results/, by default all of them."""
    from uqflow.papers.exhibits import EXHIBITS
    from uqflow.pipeline import launch

    names = ["all", "beyond", "hybrid", "cdn", "claims", "verify", "probe", *EXHIBITS]
    for target in targets:
        if target not in names and not target.startswith("results/"):
            raise UqflowError(f"There is no target {target!r}. {suggest(target, names)}")
    arguments = [*(targets or ["all"]), *launch.scheduling(cores, profile)]
    arguments += ["--dry-run"] * dry_run + ["--unlock"] * unlock
    files = [launch.PROJECT / "config/demo.yaml"] if demo else []
    files += [configfile.resolve()] if configfile else []
    if files:
        arguments += ["--configfile", *map(str, files)]
    if settings:
        arguments += ["--config", *settings]
    with launch.snakemake("Snakefile", arguments) as process:
        pass
    raise SystemExit(process.returncode)
