"""`uqflow reproduce`: the papers' workflow, from an installed package."""

import re
from pathlib import Path

import click

from uqflow.cli import options
from uqflow.core.errors import UqflowError, suggest

SETTING = re.compile(r"\w+=")


@click.command(short_help="Build the papers' figures and tables, or your study's.")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--demo", is_flag=True, help="Stand-in data and short training, with no network.")
@options.cores
@options.profile
@click.option(
    "--config", "settings", multiple=True, metavar="KEY=VALUE", help="One or more, such as seeds=1."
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
    """Build figures and tables under results/: by default all of the papers'.

    For a study of your own, give its --configfile, and its experiment's or suite's name as TARGET.
    """
    from uqflow.pipeline import launch

    # As Snakemake does, take several settings after one --config.
    further = tuple(word for word in targets if settings and SETTING.match(word))
    targets, settings = tuple(word for word in targets if word not in further), settings + further
    files = [launch.PROJECT / "config/demo.yaml"] if demo else []
    files += [configfile.resolve()] if configfile else []
    if not any(setting.startswith("experiments=") for setting in settings):
        _check_targets(targets, [launch.PROJECT / "config/config.yaml", *files])
    arguments = [*(targets or ["all"]), *launch.scheduling(cores, profile)]
    arguments += ["--dry-run"] * dry_run + ["--unlock"] * unlock
    if files:
        arguments += ["--configfile", *map(str, files)]
    if settings:
        arguments += ["--config", *settings]
    with launch.snakemake("Snakefile", arguments) as process:
        pass
    raise SystemExit(process.returncode)


def _check_targets(targets: tuple[str, ...], configs: list[Path]) -> None:
    import yaml

    from uqflow.papers.exhibits import EXHIBITS
    from uqflow.pipeline.exhibits import STUDY_KINDS, SUITE_KINDS

    names = ["all", "beyond", "hybrid", "cdn", "claims", "sensitivity", *EXHIBITS]
    names += ["reference", "reference_sensitivity", "verify", "probe", "stamp"]
    for config in configs:
        try:
            content = yaml.safe_load(config.read_bytes())
            for key, kinds in (("experiments", STUDY_KINDS), ("suites", SUITE_KINDS)):
                for name in content.get(key, ()):
                    names += [name, f"reference_{name}", *(f"{name}_{kind}" for kind in kinds)]
        except (yaml.YAMLError, AttributeError, TypeError):
            return  # The workflow says what is wrong with the file.
    for target in targets:
        if target not in names and not target.startswith("results/"):
            raise UqflowError(f"There is no target {target!r}. {suggest(target, names)}")
