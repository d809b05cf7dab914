"""Set-ups: an experiment with one of its open choices made otherwise."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.settings import explained
from uqflow.pipeline.config import Config, Experiment, base_of, setup_name
from uqflow.pipeline.merging import UNSET, at, merged

DEFAULT = "default"
"""Stands for the experiment as it is."""
CHOICE = "choice"
"""A set-up's key for saying in words what it changes."""
FIXED = ("setups", "beyond", "lambda_sweep")


def with_setups(config: Config, raw: dict[str, Any], shipped: dict[str, Any]) -> Config:
    """Each set-up follows its experiment, as an experiment of its own."""
    experiments = {}
    for name, experiment in config.experiments.items():
        experiments[name] = experiment
        base = raw["experiments"][name] | {"setups": {}, "lambda_sweep": None}
        # More seeds for a set-up must not change how it is tuned.
        base["tuning_seeds"] = experiment.tuning_count
        for setup, changes in experiment.setups.items() if experiment.enabled else ():
            own = setup_name(name, setup)
            if setup == DEFAULT:
                raise UqflowError(
                    f"experiments.{own}: that names the experiment itself. Rename it."
                )
            for key in filter(changes.__contains__, FIXED):
                raise UqflowError(f"experiments.{own}.{key} cannot be set there. Leave it out.")
            given = {key: value for key, value in changes.items() if key != CHOICE}
            settings = merged({"experiments": {own: base}}, {"experiments": {own: given}})
            with dropping_misfit(own, raw, shipped), explained(Experiment, "experiments", own):
                experiments[own] = Experiment.model_validate(settings["experiments"][own])
    return config.model_copy(update={"experiments": experiments})


def is_shipped(name: str, raw: dict[str, Any], shipped: dict[str, Any]) -> bool:
    """Whether it is a set-up that comes with the workflow, and that the user has left alone."""
    own, usual = (at(each, "experiments", *name.split(".")) for each in (raw, shipped))
    return name != base_of(name) and usual is not UNSET and own == usual


def dropping_misfit(name: str, raw: dict[str, Any], shipped: dict[str, Any]) -> suppress:
    """A shipped set-up need not fit what a user has made of its experiment, such as other data."""
    own, usual = (at(each, "experiments", base_of(name)) for each in (raw, shipped))
    return suppress(*[UqflowError] * (own != usual and is_shipped(name, raw, shipped)))


def choice_of(changes: dict[str, Any]) -> str:
    return str(changes.get(CHOICE) or ", ".join(_settings(changes)) or "no change")


def _settings(changes: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in changes.items():
        if isinstance(value, dict) and value:
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {value}"
