"""From the config's method entries to resolved ones, whose models can be trained."""

import math
from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError, errors_of, suggest
from uqflow.core.settings import explained
from uqflow.data.settings import Stored
from uqflow.learning.catalog import ESTIMATOR, OOD_BASELINES, known_methods, record_of
from uqflow.learning.entry import Entry
from uqflow.learning.options import MethodOptions, Workload
from uqflow.learning.recipe import Network, Observation, Recipe, Training
from uqflow.pipeline.config import MAX_CANDIDATES, Changes, Config, EntryConfig, Experiment, Grid
from uqflow.pipeline.merging import overlaid
from uqflow.pipeline.ood_baselines import is_baseline, resolve_baseline
from uqflow.pipeline.starts import in_order_of_training
from uqflow.predictor.fitting.entries import members_of

LAMBDA = "kl_weight"


def at_lambda(entry: Entry, value: float) -> Entry:
    """The same entry where it has that lambda already, so that no model is trained twice."""
    (recipe,) = entry.settings["recipes"]
    if value == recipe["options"][LAMBDA]:
        return entry
    recipes = [recipe | {"options": recipe["options"] | {LAMBDA: value}}]
    name, settings = f"{entry.name}.lambda{value!r}", entry.settings | {"recipes": recipes}
    return entry.model_copy(update={"name": name, "settings": settings})


def device_for(config: Config, job: str, gains_from_gpu: bool = True) -> str:
    """The device that a job asks for. `auto` never takes a GPU that was not requested."""
    if job not in config.gpu_jobs:
        return "cpu"
    if config.device == "auto" and not (config.gpus and gains_from_gpu):
        return "cpu"
    return config.device


def resolve_entries(config: Config, experiment_name: str) -> dict[str, Entry]:
    experiment = config.experiments[experiment_name]
    for name, entry in experiment.methods.items():
        if not (entry.enabled or entry.method or name in (*known_methods(), *OOD_BASELINES)):
            raise UqflowError(
                f"experiments.{experiment_name}.methods.{name} switches off an entry that does "
                f"not exist. {suggest(name, experiment.methods.keys() - {name})}"
            )
    given, found = experiment.methods, dict[str, Entry]()
    wanted = (n for n in given if given[n].enabled and (n in config.only or not config.only))
    for name in in_order_of_training(given, wanted, f"experiments.{experiment_name}.methods"):
        if is_baseline(name, given[name]):
            found[name] = resolve_baseline(config, experiment_name, name)
            continue
        parent = found.get(given[name].start or "")
        found[name] = _with_candidates(config, experiment_name, name, given[name], parent)
    entries = {name: found[name] for name in given if name in found}
    if sweep := experiment.lambda_sweep:
        for name in (sweep.method, *sweep.followers):
            place = f"experiments.{experiment_name}.lambda_sweep"
            if name not in experiment.methods:
                raise UqflowError(f"{place} names {name!r}. {suggest(name, experiment.methods)}")
            if name in entries and LAMBDA not in entries[name].recipe.options:
                raise UqflowError(f"{place} names {name!r}, which has no option {LAMBDA}.")
            if name in entries and entries[name].is_tuned:
                raise UqflowError(
                    f"{place} names {name!r}, which has a grid or alternatives. Keep one."
                )
    return entries


def _with_candidates(
    config: Config, experiment: str, name: str, entry: EntryConfig, parent: Entry | None
) -> Entry:
    """The grid's points, or else the entry's own settings, and then its alternatives."""
    place = ("experiments", experiment, "methods", name)

    def changed(changes: Changes) -> Entry:
        parts = {part: getattr(entry, part) | values for part, values in changes}
        return _resolve(config, experiment, name, entry.model_copy(update=parts), parent)

    grid = entry.grid or Grid()
    if (size := math.prod(map(len, grid.axes().values()))) > MAX_CANDIDATES:
        raise UqflowError(
            f"{'.'.join(place)}.grid has {size:,} combinations, and the limit is "
            f"{MAX_CANDIDATES}. List fewer values, or divide them among several entries."
        )
    points = list(map(changed, grid.points()))
    recipes = [point.settings for point in points]
    if any(recipe in recipes[:index] for index, recipe in enumerate(recipes)):
        raise UqflowError(f"{'.'.join(place)}.grid holds the same settings twice. Remove one.")
    candidates = [*points, *map(changed, entry.alternatives)]
    modules = tuple(dict.fromkeys(module for each in candidates for module in each.modules))
    settings = points[0].settings | {"recipes": [c.settings["recipes"][0] for c in candidates]}
    return points[0].model_copy(update={"settings": settings, "modules": modules})


def _resolve(
    config: Config, experiment_name: str, name: str, entry: EntryConfig, parent: Entry | None
) -> Entry:
    experiment, method = config.experiments[experiment_name], entry.method or name
    place = f"experiments.{experiment_name}.methods.{name}"
    with errors_of(place):
        record = record_of(method)
    if record.is_network:
        resolved = _network(config, experiment, entry, method, place, parent)
    else:
        resolved = _learner(experiment, entry, method, place)
    return Entry.of(
        name,
        method,
        record,
        **resolved,
        label=record.label or (method.rpartition(":")[2] if record is ESTIMATOR else method),
        experiment=experiment_name,
        seeds=config.seeds or entry.seeds or experiment.seeds,
        groups=entry.groups,
        own_label=entry.label,
        own_colour=entry.color,
    )


def _network(
    config: Config,
    experiment: Experiment,
    entry: EntryConfig,
    method: str,
    place: str,
    parent: Entry | None,
) -> dict[str, Any]:
    record = record_of(method)
    with explained(record.options, place, "options"):
        options = record.options.for_task(experiment.task, entry.options)
    training = _training(experiment, entry, place)
    with explained(Observation, place, "observation"):
        usual = (parent.recipe if parent else experiment).observation
        observation = Observation(**usual.model_dump() | entry.observation)
    network = _network_of(experiment, entry, place, parent)
    reason = _misfit(experiment, record.options, observation) or options.misfit(network, training)
    if reason:
        raise UqflowError(f"{place}: {method} {reason}.")
    if getattr(options, "module", None) and (parent or network.checkpoint):
        raise UqflowError(
            f"{place}.options.module would replace the trained network. Leave it out."
        )

    if (offered := device_for(config, method)) == "cuda":
        options = options.held_to_gpu()
    rows, inputs = experiment.dataset.size
    work = Workload(network, rows, training.batch_size, inputs, experiment.dataset.outputs)
    options = options.placed(work, offered != "cpu")
    recipe = Recipe(
        method=method,
        implementation=record.model,
        options=options.model_dump(mode="json"),
        network=network,
        training=training,
        observation=observation,
    )
    return {
        "settings": {
            "recipes": [recipe.model_dump(mode="json")],
            "draws": entry.draws or experiment.draws,
            "auxiliary": options.needs_auxiliary,
            **({"from": parent.name} if parent else {}),
        },
        "modules": (
            *(*options.modules(), *network.modules(), *training.modules()),
            *(parent.modules if parent else ()),
        ),
        "device": device_for(config, method, options.gains_from_gpu(work) or bool(network.module)),
    }


def _training(experiment: Experiment, entry: EntryConfig, place: str) -> Training:
    usual = experiment.training.model_dump() | ({"steps": 0} if entry.start else {})
    if entry.options.get("weight_decay") is not None:
        if entry.training.get("weight_decay") is not None:
            raise UqflowError(f"{place} has weight_decay under options and training. Keep one.")
        usual["weight_decay"] = None
    with explained(Training, place, "training"):
        training = Training(**usual | entry.training)
    if not training.steps:
        # So that a change to how the others train runs nothing of this entry again.
        return Training(steps=0)
    data = experiment.dataset
    if training.augment and not (isinstance(data, Stored) and data.has_pixels):
        raise UqflowError(
            f"{place}: training.augment is for images that reach the network as pixels. "
            "Leave it out."
        )
    return training


def _network_of(
    experiment: Experiment, entry: EntryConfig, place: str, parent: Entry | None
) -> Network:
    usual = experiment.network.model_dump(exclude_unset=True)
    if parent:
        # The perceptron's layers are then the module's, and no head's.
        head = usual if experiment.network.module else {}
        usual = head | parent.recipe.network.as_module() | {"checkpoint": None}
    elif entry.network.get("module", experiment.network.module) != experiment.network.module:
        usual |= {"args": {}, "checkpoint": None}
    with explained(Network, place, "network"):
        network = Network(**overlaid(usual, entry.network))
    if network.checkpoint and not Path(network.checkpoint).is_file():
        raise UqflowError(
            f"{place}: network.checkpoint, {network.checkpoint!r}, is no file as seen from "
            f"{Path.cwd()}."
        )
    return network


def _learner(experiment: Experiment, entry: EntryConfig, method: str, place: str) -> dict[str, Any]:
    """It is fitted as `compare` fits it, so the experiment's network and training do not count."""
    record = record_of(method)
    for key in ("network", "training", "observation", "draws"):
        if getattr(entry, key):
            raise UqflowError(
                f"{place}.{key} has no effect: {method} is no network. Leave it out. Its own "
                "settings go under `options`."
            )
    if entry.start:
        raise UqflowError(f"{place}.from has no effect: {method} is no network. Leave it out.")
    if record is not ESTIMATOR:
        with explained(record.options, place, "options"):
            record.options(**entry.options)
    with errors_of(place):
        members = members_of(method, entry.options, experiment.task, experiment.dataset.outputs, 1)
    recipe = {"method": method, "implementation": record.model, "options": entry.options}
    modules = tuple(module for member in members for module in member.modules)
    return {"settings": {"recipes": [recipe]}, "modules": modules}


def _misfit(
    experiment: Experiment, options: type[MethodOptions], observation: Observation
) -> str | None:
    dataset = experiment.dataset
    if dataset.task not in options.tasks:
        return f"does not do {dataset.task}. Remove it from this experiment"
    if options.needs_auxiliary and not (isinstance(dataset, Stored) and dataset.auxiliary):
        return "trains on out-of-distribution inputs. Set dataset.auxiliary"
    if options.needs_validation and getattr(dataset, "validation_size", None) == 0:
        return "is fitted on validation rows. Raise dataset.validation_size"
    wants_input_noise = dataset.task == "regression" and observation.variance == "input"
    if wants_input_noise and not options.input_dependent_noise:
        return "cannot make noise depend on the input. Set observation.variance to learned"
    return None
