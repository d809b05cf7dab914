"""From a method's name, or a user's estimator, to all that is needed to fit it on a table."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import product
from typing import Any

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.lazy import resolve
from uqflow.core.settings import Settings, Task, explained
from uqflow.learning.catalog import FOR_TABLES, Budget, ByOption, Method, known_methods, record_of
from uqflow.learning.recipe import Network, Observation, Recipe, Training
from uqflow.predictor import defaults

BLEND, NO_SKILL = "blend", "no_skill"
RULES = {
    "last_value": "uqflow.methods.unchanged:LastValue",
    "last_season": "uqflow.methods.unchanged:LastSeason",
}
"""What a regression along time is ranked against."""
ALL = "all"
"""In place of a fold's number: the fit that holds nothing out."""
NETWORK, SCIKIT = "uqflow.learning.adapter:Network", "uqflow.methods.scikit:ScikitLearn"


class Candidate(Settings):
    learner: str
    """Its subclass of `Learner`, as module:Class."""
    settings: dict[str, Any] = {}  # noqa: RUF012
    refits: bool = True
    """Whether its model is fitted again on all rows. If not, it averages the folds' models."""
    modules: tuple[str, ...] = ()
    """Those that the learner imports by name."""

    @property
    def is_tuned(self) -> bool:
        return len(self.settings.get("recipes", ())) > 1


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


def folds_to_fit(candidate: Candidate, count: int, by_time: bool) -> list[str]:
    # By time, even the first fold's model has not seen the latest rows.
    return [*map(str, range(count))] + [ALL] * (candidate.refits or by_time or not count)


def short_list(rows: int) -> list[str]:
    """The members of a blend, unless others are chosen."""
    return [name for name, record in FOR_TABLES.items() if rows <= (record.max_rows or rows)]


def is_estimator(method: Any) -> bool:
    """Whether it is a scikit-learn estimator, or the `module:name` of one or of its class."""
    if isinstance(method, str):
        method = resolve(method) if ":" in method else None
    return hasattr(method, "get_params") and hasattr(method, "fit")


def pipelines_need(methods: Iterable[Any]) -> Callable[[str], bool]:
    """Whether a user's pipeline needs a column. One that counts positions needs them all."""
    wanted: set[str | int] = set()
    for method in filter(is_estimator, methods):
        from uqflow.methods.scikit import wanted_columns

        # An estimator that cannot be built is reported where it is fitted.
        with suppress(UqflowError):
            wanted |= wanted_columns(method)
    return lambda name: name in wanted or not all(isinstance(each, str) for each in wanted)


def check_name(method: Any) -> None:
    if is_estimator(method):
        return
    if not isinstance(method, str):
        raise UqflowError(f"A method is an id, module:Class or an estimator, and not {method!r}.")
    if ":" in method:
        record_of(method)
    elif method not in (known := [BLEND, NO_SKILL, *RULES, *FOR_TABLES, *known_methods()]):
        raise UqflowError(f"Unknown method {method!r}. {suggest(method, known)}")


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
        reserved = {NO_SKILL, BLEND, *RULES, *FOR_TABLES} - {
            method if isinstance(method, str) else ""
        }
        while name.casefold() in {*reserved, *map(str.casefold, found)}:
            name += "_"
        found[name] = method
    return found


def candidate_for(
    method: Any, task: Task, outputs: int, rows: int, network: NetworkSettings
) -> Candidate:
    """Raises if the method cannot do the task."""
    if method == NO_SKILL:
        return Candidate(learner="uqflow.methods.no_skill:NoSkill")
    if method == BLEND:
        raise UqflowError("A blend cannot be one of its own members.")
    check_name(method)
    if isinstance(method, str) and method in RULES:
        raise UqflowError(f"{method} forecasts numbers along time. Use it in compare, with --time.")
    if is_estimator(method):
        return _estimator(method, task)
    if record := FOR_TABLES.get(method):
        limit = {}
        if record.takes_steps and network.steps is not None:
            with explained(Training):
                limit["steps"] = Training(steps=network.steps).steps
        return Candidate(learner=record.learner, settings=limit, refits=record.refits)
    return _network(method, task, outputs, rows, network)


def _estimator(method: Any, task: Task) -> Candidate:
    from sklearn.base import is_classifier, is_regressor

    from uqflow.methods.scikit import instance_of

    instance = instance_of(method)
    if not (is_classifier if task == "classification" else is_regressor)(instance):
        raise UqflowError(f"{type(instance).__name__} does not do {task}.")
    modules = (method.partition(":")[0],) if isinstance(method, str) else ()
    return Candidate(learner=SCIKIT, settings={"estimator": method}, modules=modules)


def _network(method: str, task: Task, outputs: int, rows: int, given: NetworkSettings) -> Candidate:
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
    by_input = record.options.input_dependent_noise and not record.one_noise_level
    recipes, modules = [], {record.model.partition(":")[0]: None}
    for tuned, rate_factor in _trials(record, budget)[: None if given.tunes else 1]:
        with explained(record.options, "options"):
            chosen = _sized(record.table_options, budget) | tuned | own
            options = record.options.for_task(task, chosen)
        options = options.placed(network, outputs, given.gpu_offered)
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
        "on_gpu": given.gpu_offered and options.gains_from_gpu(),
    }
    return Candidate(learner=NETWORK, settings=settings, refits=False, modules=tuple(modules))


def _trials(record: Method, budget: Budget) -> list[tuple[dict[str, Any], float]]:
    """Options and a factor on the learning rate, the default first."""
    if tuned := _sized(record.tune, budget):
        return [(dict(zip(tuned, values, strict=True)), 1) for values in product(*tuned.values())]
    return [({}, factor) for factor in (1, 1 / 3, 3)]


def _sized(settings: ByOption, budget: Budget) -> dict[str, Any]:
    return settings(budget) if callable(settings) else settings
