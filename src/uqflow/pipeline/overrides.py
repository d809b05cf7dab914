"""A user's settings over the shipped ones: merging them, and finding those without effect."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from snakemake.utils import update_config

from uqflow.core.errors import UqflowError
from uqflow.data.settings import Files, Stored
from uqflow.pipeline.config import STUDY_GROUPS, Experiment, Grid, MethodEntry
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.variants import Variant

Key = tuple[str, ...]
UNSET = object()
IGNORED = "classification has no observation noise. Leave it out"
NO_LAYER = "the module has activations of its own, and no head has a hidden layer. Leave it out"


class Idle(NamedTuple):
    key: Key
    """Within its experiment."""
    reason: str
    is_refused: bool
    """If not, it gets a warning, because a config that has it may well work as it was meant to."""


def merged(shipped: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Mappings are merged key by key. A value of the user's ends a shipped sweep over it."""
    settings = deepcopy(shipped)
    for name, experiment in settings["experiments"].items():
        own = _at(given, "experiments", name)
        for entry_name, entry in experiment["methods"].items():
            for part, key in Grid(**entry.get("grid") or {}).axes():
                for_all = _at(own, part, key) not in (UNSET, _at(experiment, part, key))
                if _at(own, "methods", entry_name, part, key) is not UNSET or (
                    for_all and _at(entry, part, key) is UNSET
                ):
                    del entry["grid"][part][key]
    update_config(settings, given)
    return settings


def check_effects(plan: Plan, shipped: dict[str, Any], given: dict[str, Any]) -> list[str]:
    """Refuse the user's settings that would have no effect. Returns warnings about the others."""
    refusals: list[str] = []
    warnings: list[str] = []
    for name, experiment in plan.experiments.items():
        own, usual = _at(given, "experiments", name), _at(shipped, "experiments", name)
        variants = list(plan.entries[name].values())
        found = [*_in_experiment(experiment, variants, usual is UNSET)]
        for variant in variants:
            found += _in_entry(variant, experiment, usual is UNSET)
        for key, reason, is_refused in found:
            if _at(own, *key) not in (UNSET, _at(usual, *key)):
                message = f"experiments.{name}.{'.'.join(key)} has no effect: {reason}."
                (refusals if is_refused else warnings).append(message)
    if refusals:
        raise UqflowError("\n".join(refusals))
    return warnings


def repeated_keys(file: Path) -> list[str]:
    """Warnings, since of two equal keys YAML keeps the last without a word."""
    warnings, pending = [], [yaml.compose(file.read_bytes(), yaml.SafeLoader)]
    for node in pending:
        if isinstance(node, yaml.MappingNode):
            last = {key.value: key for key, _ in node.value}
            warnings += [
                f"{file.name}, line {key.start_mark.line + 1}: {key.value} has no effect, because "
                f"line {last[key.value].start_mark.line + 1} has it again. Remove or rename one."
                for key, _ in node.value
                if last[key.value] is not key and key.value != "<<"
            ]
            pending += [value for _, value in node.value if value not in pending]
    return warnings


def _at(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key, UNSET) if isinstance(settings, dict) else UNSET
    return settings


def _in_experiment(experiment: Experiment, variants: list[Variant], is_own: bool) -> Iterator[Idle]:
    """Entries that are switched off count, since they are switched on again."""
    data, entries = experiment.dataset, experiment.methods.values()
    takes_auxiliary = len(variants) < len(entries) or any(v.needs_auxiliary for v in variants)
    if experiment.attacks and experiment.task == "regression":
        yield Idle(("attacks",), "only classifiers are attacked. Leave it out", True)
    elif experiment.attacks and is_own and not any(each.is_attacked for each in entries):
        yield Idle(("attacks",), "no entry is in the group `attacks`. Add one to it", True)
    if isinstance(data, Stored) and data.rotated_size and not data.rotations:
        yield Idle(("dataset", "rotated_size"), "set dataset.rotations too", is_own)
    if isinstance(data, Stored) and data.auxiliary and not takes_auxiliary:
        reason = "no method trains on OOD inputs. Add one, such as dpn, or leave it out"
        yield Idle(("dataset", "auxiliary"), reason, data.auxiliary in data.paths)
    if experiment.task == "classification":
        for key in experiment.observation.model_dump(exclude_defaults=True):
            yield Idle(("observation", key), IGNORED, isinstance(data, Files))
    if len(variants) == len(entries) and all(map(_has_no_hidden_layer, variants)):
        yield Idle(("network", "activation"), NO_LAYER, is_own)

    replaced = "every entry has its own. Leave it out, or remove an entry's"
    for key in ("seeds", "draws"):
        if entries and all(getattr(entry, key) for entry in entries):
            yield Idle((key,), replaced, is_own)
    for part in ("training", "observation", "network"):
        for key in sorted(getattr(experiment, part).model_fields_set):
            if entries and all(_sets(entry, part, key) for entry in entries):
                yield Idle((part, key), replaced, is_own)


def _in_entry(variant: Variant, experiment: Experiment, is_own: bool) -> Iterator[Idle]:
    entry, place = variant.entry, ("methods", variant.name)
    recipes = (variant.recipe, *variant.alternatives)
    options = (variant.record.options(**recipe.options) for recipe in recipes)
    idle_in_each = [each.without_effect(experiment.task) for each in options]
    idle: dict[Key, str] = {
        ("options", key): reason
        for key, reason in idle_in_each[0].items()
        if all(key in each for each in idle_in_each)
    }
    if _has_no_hidden_layer(variant):
        idle["network", "activation"] = NO_LAYER
    for key, reason in idle.items():
        yield Idle((*place, *key), reason, is_own)
    for name in entry.observation if experiment.task == "classification" else ():
        yield Idle((*place, "observation", name), IGNORED, isinstance(experiment.dataset, Files))
    for key in (entry.grid or Grid()).axes():
        if key[0] == "observation" and experiment.task == "classification":
            yield Idle((*place, "grid", *key), IGNORED, True)
        elif key in idle:
            yield Idle((*place, "grid", *key), idle[key], True)
        elif not entry.alternatives:
            yield Idle((*place, *key), "the grid replaces it. Add it to the grid's list", True)
    if is_own and (others := [group for group in entry.groups if group not in STUDY_GROUPS]):
        yield Idle((*place, "groups"), f"only the papers' figures show {others[0]!r}", False)


def _sets(entry: MethodEntry, part: str, key: str) -> bool:
    is_swept = (part, key) in (entry.grid or Grid()).axes() and not entry.alternatives
    return is_swept or key in getattr(entry, part)


def _has_no_hidden_layer(variant: Variant) -> bool:
    networks = [recipe.network for recipe in (variant.recipe, *variant.alternatives)]
    is_head = not variant.record.options.takes_module
    return all(each.module and not (is_head and each.hidden) for each in networks)
