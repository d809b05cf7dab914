"""Refusing the settings that would have no effect."""

from collections.abc import Iterator
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.data.settings import Stored
from uqflow.learning.entry import Entry
from uqflow.learning.recipe import Training
from uqflow.pipeline.config import STUDY_GROUPS, EntryConfig, Experiment, Grid, base_of
from uqflow.pipeline.merging import UNSET, at
from uqflow.pipeline.ood_baselines import without_baselines
from uqflow.pipeline.plan import Plan

Key = tuple[str, ...]
IGNORED = "classification has no observation noise. Leave it out"
ATTACKED = {"attacks", "audit"}
NO_HEAD = "beside a module it shapes only a method that is a head, such as cdn. Set it to []"
NO_LAYER = "the module has activations of its own, and no head has a hidden layer. Leave it out"
NO_STEP = "no step is taken, as is the default with `from`. Set training.steps, or leave it out"
OF_STEPS = tuple(key for key in Training.model_fields if key != "steps")


Idle = tuple[Key, str]
"""A key within its experiment, and why it has no effect."""


def check_effects(plan: Plan, shipped: dict[str, Any], given: dict[str, Any]) -> None:
    """Refuse the user's settings that would have no effect."""
    refusals = []
    for name, experiment in plan.experiments.items():
        own, usual = (at(each, "experiments", *name.split(".")) for each in (given, shipped))
        is_own = at(shipped, "experiments", base_of(name)) is UNSET
        entries = [each for each in plan.entries[name].values() if not each.is_baseline]
        found = [*_in_experiment(without_baselines(experiment), entries, is_own)]
        for entry in entries:
            found += _in_entry(entry, experiment, is_own)
        refusals += [
            f"experiments.{name}.{'.'.join(key)} has no effect: {reason}."
            for key, reason in dict(found).items()
            if at(own, *key) not in (UNSET, at(usual, *key))
        ]
    if refusals:
        raise UqflowError("\n".join(refusals))


def _in_experiment(experiment: Experiment, entries: list[Entry], is_own: bool) -> Iterator[Idle]:
    """Entries that are switched off count, since they are switched on again."""
    data, all_run = experiment.dataset, len(entries) == len(experiment.methods)
    networks = [entry for entry in entries if entry.is_network]
    others = {entry.name for entry in entries if not entry.is_network}
    given = [each for name, each in experiment.methods.items() if name not in others]
    if not any(each.grid or each.alternatives for each in experiment.methods.values()):
        yield ("tuning_seeds",), "no entry has a grid or alternatives. Leave it out"
    elif data.splits_vary and experiment.tuning_count > 1:
        yield ("tuning_seeds",), "each seed has its own split, and tunes for itself. Leave it out"
    if entries and not given:
        for key in ("network", "training", "observation", "draws", "attacks"):
            yield (key,), "it is for networks, and no entry is one. Leave it out"
        return
    if experiment.attacks and experiment.task == "regression":
        yield ("attacks",), "only classifiers are attacked. Leave it out"
    elif experiment.attacks and is_own and all(ATTACKED.isdisjoint(e.groups) for e in given):
        yield ("attacks",), "no network is in the group `attacks`. Add one to it"
    if isinstance(data, Stored) and data.rotated_size and not data.rotations:
        yield ("dataset", "rotated_size"), "set dataset.rotations too"
    if isinstance(data, Stored) and data.shifted_size and not data.corruptions:
        yield ("dataset", "shifted_size"), "name a corruption in dataset.shifts too"
    if all_run and getattr(data, "auxiliary", None) and not any(e.needs_auxiliary for e in entries):
        reason = "no method trains on OOD inputs. Add one, such as dpn, or leave it out"
        yield ("dataset", "auxiliary"), reason
    if experiment.task == "classification":
        for key in experiment.observation.model_dump(exclude_defaults=True):
            yield ("observation", key), IGNORED
    if all_run and networks and all(map(_has_no_hidden_layer, networks)):
        yield ("network", "activation"), NO_LAYER
    if all_run and networks and all(map(_has_idle_widths, networks)):
        yield ("network", "hidden"), NO_HEAD

    if all_run and networks and all(map(_takes_no_step, networks)):
        yield from ((("training", key), NO_STEP) for key in OF_STEPS)

    replaced = "every entry has its own. Leave it out, or remove an entry's"
    for key, users in (("seeds", experiment.methods.values()), ("draws", given)):
        if users and all(getattr(each, key) for each in users):
            yield (key,), replaced
    for part in ("training", "observation", "network"):
        # An entry's `args` are merged with the experiment's.
        for key in sorted(getattr(experiment, part).model_fields_set - {"args"}):
            if given and all(_sets(each, part, key) for each in given):
                yield (part, key), replaced


def _in_entry(entry: Entry, experiment: Experiment, is_own: bool) -> Iterator[Idle]:
    given, place = experiment.methods[entry.name], ("methods", entry.name)
    idle = _idle_in_network(entry, experiment) if entry.is_network else {}
    for key, reason in idle.items():
        yield (*place, *key), reason
    for name in given.observation if experiment.task == "classification" else ():
        yield (*place, "observation", name), IGNORED
    for key in (given.grid or Grid()).axes():
        if key[0] == "observation" and experiment.task == "classification":
            yield (*place, "grid", *key), IGNORED
        elif key in idle:
            yield (*place, "grid", *key), idle[key]
        elif not given.alternatives:
            yield (*place, *key), "the grid replaces it. Add it to the grid's list"
    if is_own and (others := [group for group in entry.groups if group not in STUDY_GROUPS]):
        yield (*place, "groups"), f"only the papers' figures show {others[0]!r}. Leave it out"


def _idle_in_network(entry: Entry, experiment: Experiment) -> dict[Key, str]:
    options = (entry.record.options(**recipe.options) for recipe in entry.recipes)
    idle_in_each = [each.without_effect(experiment.task) for each in options]
    idle: dict[Key, str] = {
        ("options", key): reason
        for key, reason in idle_in_each[0].items()
        if all(key in each for each in idle_in_each)
    }
    if _takes_no_step(entry):
        idle |= dict.fromkeys(
            [("options", "weight_decay"), *(("training", k) for k in OF_STEPS)], NO_STEP
        )
    if _has_no_hidden_layer(entry):
        idle["network", "activation"] = NO_LAYER
    if _has_idle_widths(entry):
        idle["network", "hidden"] = NO_HEAD
    return idle


def _sets(entry: EntryConfig, part: str, key: str) -> bool:
    is_swept = (part, key) in (entry.grid or Grid()).axes() and not entry.alternatives
    return is_swept or key in getattr(entry, part)


def _takes_no_step(entry: Entry) -> bool:
    return not any(recipe.training.steps for recipe in entry.recipes)


def _has_no_hidden_layer(entry: Entry) -> bool:
    is_head = not entry.record.options.takes_module
    return all(r.network.module and not (is_head and r.network.hidden) for r in entry.recipes)


def _has_idle_widths(entry: Entry) -> bool:
    has_both = all(each.network.module and each.network.hidden for each in entry.recipes)
    return has_both and entry.record.options.takes_module
