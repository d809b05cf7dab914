"""From the config's method entries to the models that can be trained."""

import math
from dataclasses import dataclass, replace
from typing import Self

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.settings import explained
from uqflow.data.settings import Stored
from uqflow.learning.catalog import Method, known_methods, record_of
from uqflow.learning.em_options import EmOptions
from uqflow.learning.options import MethodOptions
from uqflow.learning.recipe import Network, Observation, Recipe, Training
from uqflow.pipeline.config import MAX_CANDIDATES, Changes, Config, Experiment, Grid, MethodEntry

LAMBDA = "kl_weight"


@dataclass(frozen=True)
class Variant:
    experiment: str
    name: str
    entry: MethodEntry
    record: Method
    recipe: Recipe
    draws: int
    needs_auxiliary: bool
    device: str
    modules: tuple[str, ...]
    """Those that its jobs import by name."""
    alternatives: tuple[Recipe, ...] = ()
    """The other candidates of its `grid` and `alternatives`."""

    @property
    def id(self) -> str:
        return f"{self.experiment}/{self.name}"

    @property
    def runs_chains(self) -> bool:
        return issubclass(self.record.options, EmOptions)

    def at_lambda(self, value: float) -> Self:
        """The same variant where it has that lambda already, so that no model is trained twice."""
        if value == self.recipe.options[LAMBDA]:
            return self
        recipe = self.recipe.model_copy(update={"options": self.recipe.options | {LAMBDA: value}})
        return replace(self, name=f"{self.name}.lambda{value!r}", recipe=recipe)


def device_for(config: Config, job: str, gains_from_gpu: bool = True) -> str:
    """The device that a job asks for. `auto` never takes a GPU that was not requested."""
    if job not in config.gpu_jobs:
        return "cpu"
    if config.device == "auto" and not (config.gpus and gains_from_gpu):
        return "cpu"
    return config.device


def resolve_variants(config: Config, experiment_name: str) -> dict[str, Variant]:
    experiment = config.experiments[experiment_name]
    for name, entry in experiment.methods.items():
        if not (entry.enabled or entry.method or name in known_methods()):
            raise UqflowError(
                f"experiments.{experiment_name}.methods.{name} switches off an entry that does "
                f"not exist. {suggest(name, experiment.methods.keys() - {name})}"
            )
    variants = {
        name: _with_candidates(config, experiment_name, name, entry)
        for name, entry in experiment.methods.items()
        if entry.enabled and (name in config.only or not config.only)
    }
    if not config.only:
        _refuse_idle_widths(experiment_name, list(variants.values()))
    if sweep := experiment.lambda_sweep:
        for name in (sweep.method, *sweep.followers):
            place = f"experiments.{experiment_name}.lambda_sweep"
            if name not in experiment.methods:
                raise UqflowError(f"{place} names {name!r}. {suggest(name, experiment.methods)}")
            if name in variants and LAMBDA not in variants[name].recipe.options:
                raise UqflowError(f"{place} names {name!r}, which has no option {LAMBDA}.")
            if name in variants and variants[name].alternatives:
                raise UqflowError(
                    f"{place} names {name!r}, which has a grid or alternatives. Keep one."
                )
    return variants


def _refuse_idle_widths(experiment: str, variants: list[Variant]) -> None:
    idle = [
        each
        for each in variants
        if each.record.options.takes_module
        and all(r.network.module for r in (each.recipe, *each.alternatives))
        and each.recipe.network.hidden
    ]
    own = [
        f".methods.{each.name}"
        for each in idle
        if "hidden" in each.entry.network | (each.entry.grid or Grid()).network
    ]
    if own or 0 < len(idle) == len(variants):
        raise UqflowError(
            f"experiments.{experiment}{''.join(own[:1])}.network.hidden has no effect. Beside a "
            "module it shapes only a method that is a head, such as cdn. Set it to []."
        )


def _with_candidates(config: Config, experiment: str, name: str, entry: MethodEntry) -> Variant:
    """The grid's points, or else the entry's own settings, and then its alternatives."""
    place = ("experiments", experiment, "methods", name)

    def changed(changes: Changes) -> Variant:
        parts = {part: getattr(entry, part) | values for part, values in changes}
        return _resolve(config, experiment, name, entry.model_copy(update=parts))

    grid = entry.grid or Grid()
    if (size := math.prod(map(len, grid.axes().values()))) > MAX_CANDIDATES:
        raise UqflowError(
            f"{'.'.join(place)}.grid has {size:,} combinations, and the limit is "
            f"{MAX_CANDIDATES}. List fewer values, or divide them among several entries."
        )
    points = list(map(changed, grid.points()))
    recipes = [point.recipe for point in points]
    if any(recipe in recipes[:index] for index, recipe in enumerate(recipes)):
        raise UqflowError(f"{'.'.join(place)}.grid holds the same settings twice. Remove one.")
    first, *others = candidates = [*points, *map(changed, entry.alternatives)]
    modules = dict.fromkeys(module for each in candidates for module in each.modules)
    alternatives = tuple(other.recipe for other in others)
    return replace(first, entry=entry, alternatives=alternatives, modules=tuple(modules))


def _resolve(config: Config, experiment_name: str, name: str, entry: MethodEntry) -> Variant:
    experiment = config.experiments[experiment_name]
    place = ("experiments", experiment_name, "methods", name)
    method = entry.method or name
    try:
        record = record_of(method)
    except UqflowError as error:
        raise UqflowError(f"{'.'.join(place)}: {error}") from None

    options_type, implementation = record.options, record.model
    with explained(options_type, *place, "options"):
        options = options_type.for_task(experiment.task, entry.options)
    with explained(Training, *place, "training"):
        training = Training(**experiment.training.model_dump() | entry.training)
    with explained(Observation, *place, "observation"):
        observation = Observation(**experiment.observation.model_dump() | entry.observation)
    with explained(Network, *place, "network"):
        network = Network(**experiment.network.model_dump(exclude_unset=True) | entry.network)
    if reason := _misfit(experiment, options_type, observation):
        raise UqflowError(f"{'.'.join(place)}: {method} {reason}.")

    if (offered := device_for(config, method)) == "cuda":
        options = options.held_to_gpu()
    options = options.placed(network, experiment.dataset.outputs, offered != "cpu")
    recipe = Recipe(
        method=method,
        implementation=implementation,
        options=options.model_dump(mode="json"),
        network=network,
        training=training,
        observation=observation,
    )
    return Variant(
        experiment_name,
        name,
        entry,
        record,
        recipe,
        entry.draws or experiment.draws,
        options.needs_auxiliary,
        device_for(config, method, options.gains_from_gpu() or bool(network.module)),
        (implementation.partition(":")[0], *options.modules(), *network.modules()),
    )


def _misfit(
    experiment: Experiment, options: type[MethodOptions], observation: Observation
) -> str | None:
    dataset = experiment.dataset
    if dataset.task not in options.tasks:
        return f"does not do {dataset.task}. Remove it from this experiment"
    if options.needs_auxiliary and not (isinstance(dataset, Stored) and dataset.auxiliary):
        return "trains on out-of-distribution inputs. Set dataset.auxiliary"
    wants_input_noise = dataset.task == "regression" and observation.variance == "input"
    if wants_input_noise and not options.input_dependent_noise:
        return "cannot make noise depend on the input. Set observation.variance to learned"
    return None
