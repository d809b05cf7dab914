"""From a method's name, or a user's estimator, to all that is needed to fit it on a table."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import product
from typing import Any

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.settings import Settings, Task, explained
from uqflow.learning.catalog import (
    BLEND,
    BUILT_IN,
    ESTIMATOR,
    NETWORKS,
    RULES,
    Budget,
    ByOption,
    Method,
    is_estimator,
    record_of,
)
from uqflow.learning.entry import Entry
from uqflow.learning.options import Workload
from uqflow.learning.recipe import Network, Observation, Recipe, Training
from uqflow.predictor.fitting import defaults


class NetworkSettings(Settings):
    """What a user may change of the papers' networks."""

    hidden: Any = defaults.HIDDEN
    steps: Any = None
    batch_size: Any = defaults.BATCH_SIZE
    learning_rate: Any = defaults.LEARNING_RATE
    stops_on: float = defaults.STOPPING_SHARE
    options: dict[str, Any] = {}  # noqa: RUF012
    tunes: bool = False
    gpu_offered: bool = False
    inputs: int = 0
    """The table's columns. They only help to choose a device."""


def short_list(rows: int) -> list[str]:
    """The members of a blend, unless others are chosen."""
    return [
        name for name, each in BUILT_IN.items() if each.in_blend and rows <= (each.max_rows or rows)
    ]


def pipelines_need(methods: Iterable[Any]) -> Callable[[str], bool]:
    """Whether a user's pipeline needs a column. One that counts positions needs them all."""
    wanted: set[str | int] = set()
    for method in filter(is_estimator, methods):
        from uqflow.methods.scikit import wanted_columns

        # An estimator that cannot be built is reported where it is fitted.
        with suppress(UqflowError):
            wanted |= wanted_columns(method)
    return lambda name: name in wanted or not all(isinstance(each, str) for each in wanted)


def named(methods: Iterable[Any]) -> dict[str, Any]:
    """Each method, once, under a name that is fit for a folder."""
    found: dict[str, Any] = {}
    for method in methods:
        if isinstance(method, str):
            if method in found.values():
                continue
            name = method.rpartition(":")[2]
        else:
            name = getattr(method, "__name__", type(method).__name__)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", name).lstrip("_-") or "method"
        reserved = BUILT_IN.keys() - NETWORKS.keys() - {method if isinstance(method, str) else ""}
        while name.casefold() in {*reserved, *map(str.casefold, found)}:
            name += "_"
        found[name] = method
    return found


def entry_for(
    name: str, method: Any, task: Task, outputs: int, rows: int, network: NetworkSettings
) -> Entry:
    """Raises if the method cannot do the task."""
    record = record_of(method)
    if record is ESTIMATOR:
        return _estimator(name, method, task, {})
    if method == BLEND:
        raise UqflowError("A blend cannot be one of its own members.")
    if method in RULES:
        raise UqflowError(
            f"{method} forecasts numbers along time. Use it in compare, with a time column."
        )
    if record.is_network:
        return _network(name, method, task, outputs, rows, network)
    limit = {}
    if "steps" in record.options.model_fields and network.steps is not None:
        with explained(Training):
            limit["steps"] = Training(steps=network.steps).steps
    return Entry.of(name, method, record, settings=limit)


def members_of(
    method: str, options: dict[str, Any], task: Task, outputs: int, rows: int
) -> list[Entry]:
    """What an experiment's entry fits if it is no network: one method, or a blend's."""
    methods: list[Any] = [method]
    if method == BLEND:
        methods = list(options.get("members") or short_list(rows))
    elif is_estimator(method):
        return [_estimator(next(iter(named(methods))), method, task, options)]
    limit = NetworkSettings(steps=options.get("steps"))
    return [entry_for(n, each, task, outputs, rows, limit) for n, each in named(methods).items()]


def _estimator(name: str, method: Any, task: Task, parameters: dict[str, Any]) -> Entry:
    from sklearn.base import clone, is_classifier, is_regressor

    from uqflow.methods.scikit import instance_of

    instance = instance_of(method)
    for key in sorted(parameters.keys() - (known := instance.get_params())):
        raise UqflowError(f"Unknown key options.{key}. {suggest(key, known)}")
    if not (is_classifier if task == "classification" else is_regressor)(instance):
        raise UqflowError(f"{type(instance).__name__} does not do {task}.")
    modules = (method.partition(":")[0],) if isinstance(method, str) else ()
    estimator = clone(instance).set_params(**parameters) if parameters else method
    return Entry.of(name, method, ESTIMATOR, modules, settings={"estimator": estimator})


def _network(
    name: str, method: str, task: Task, outputs: int, rows: int, given: NetworkSettings
) -> Entry:
    record = record_of(method)
    if task not in record.options.tasks:
        raise UqflowError(f"{method} does not do {task}.")
    own = dict(given.options)
    module = None if "module" in record.options.model_fields else own.pop("module", None)
    with explained(Network):
        network = Network(module=module, hidden=given.hidden)
    rates = {"batch_size": given.batch_size, "learning_rate": given.learning_rate}
    with explained(Training):
        training = Training(**defaults.default_training(rows, given.steps) | rates)
    budget = Budget(rows, training.steps)
    work = Workload(network, rows, training.batch_size, given.inputs, outputs)
    by_input = record.options.input_dependent_noise and not record.one_noise_level
    recipes, modules = [], {"uqflow.learning.adapter": None}
    for tuned, rate_factor in _trials(record, budget)[: None if given.tunes else 1]:
        with explained(record.options, "options"):
            chosen = _sized(record.table_options, budget) | tuned | own
            options = record.options.for_task(task, chosen)
        options = options.placed(work, given.gpu_offered)
        rate = training.learning_rate * rate_factor
        recipe = Recipe(
            method=method,
            implementation=record.model,
            options=options.model_dump(mode="json"),
            network=network,
            training=training.model_copy(update={"learning_rate": rate}),
            observation=Observation(variance="input" if by_input else "learned"),
        )
        recipes.append(recipe.model_dump(mode="json"))
        modules |= dict.fromkeys((*options.modules(), *network.modules()))
    settings = {
        "recipes": recipes,
        "stops_on": given.stops_on,
        "draws": defaults.DRAWS,
        "auxiliary": options.needs_auxiliary,
        "on_gpu": given.gpu_offered and options.gains_from_gpu(work),
    }
    return Entry.of(name, method, record, tuple(modules), settings=settings)


def _trials(record: Method, budget: Budget) -> list[tuple[dict[str, Any], float]]:
    """Options and a factor on the learning rate, the default first."""
    if tuned := _sized(record.tune, budget):
        return [(dict(zip(tuned, values, strict=True)), 1) for values in product(*tuned.values())]
    return [({}, factor) for factor in (1, 1 / 3, 3)]


def _sized(settings: ByOption, budget: Budget) -> dict[str, Any]:
    return settings(budget) if callable(settings) else settings
