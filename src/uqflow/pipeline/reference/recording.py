"""The inputs and specs of the jobs that write the snapshot, and that check it or a run."""

from functools import lru_cache
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.pipeline import selections
from uqflow.pipeline.config import base_of
from uqflow.pipeline.plan import TUNING_SEED, Plan, Spec
from uqflow.pipeline.reference.stamps import Stamp, stamp_of
from uqflow.report.labels import caveat
from uqflow.report.selection import Selection

SETUPS = "sensitivity"
"""`reference_sensitivity` records the set-ups of every experiment, and nothing else."""


def recorded_by(plan: Plan, name: str = "") -> list[str]:
    """The experiments that `reference_<name>` records, or `reference`.

    For the papers that is none, since it only makes their snapshot's summaries anew.
    """
    if name and name not in (*plan.defaults.experiments, SETUPS):
        raise UqflowError(
            f"{name} is not one of the papers' experiments. To give your study a snapshot of its "
            "own, name a folder for it in your config file, as in `reference: reference`."
        )
    if not (name or plan.published.is_own):
        return []
    bases = [each for each in plan.defaults.experiments if each == base_of(each)]
    wanted = [each for each in bases if name in ("", each) and plan.defaults.entries[each]]
    setups = (
        each
        for base in (bases if name == SETUPS else wanted)
        for each in plan.defaults.setups_of(base).values()
    )
    # The experiment may have seeds that its set-ups have not.
    has_runs = (n for n in setups if _runs_in(plan, n) & _recordable(plan, n))
    return [*wanted, *has_runs]


def inputs(plan: Plan, name: str = "") -> list[str]:
    files = []
    for experiment in recorded_by(plan, name):
        _refuse_departures(plan, experiment)
        runs = _runs(plan, experiment)
        seconds = [plan.layout.sampler_seconds(*run) for run in _sampler_runs(plan, experiment)]
        files += [*runs.score_files(), *seconds, *runs.curve_files()]
    return files


def record(plan: Plan, name: str = "") -> Spec:
    experiments = [
        {
            "name": each,
            "is_whole": _is_whole(plan, each),
            "further_runs": sorted(_recordable(plan, each) - _runs_in(plan, each)),
            "raw_files": sorted(plan.raw_files(each)),
            "selection": _runs(plan, each).as_spec(),
            "samplers": _sampler_runs(plan, each),
            "stamps": _stamps(plan.defaults, each),
        }
        for each in recorded_by(plan, name)
    ]
    return _spec(plan, "record_reference", experiments=experiments, claims=plan.published.claims)


def verify(plan: Plan) -> Spec:
    experiments = {
        name: {
            "obstacle": _obstacle(plan, name),
            "seeds": sorted({seed for _, seed in _runs_in(plan, name)}),
        }
        for name in plan.defaults.experiments
        if name == base_of(name) or _runs_in(plan.defaults, name)
    }
    return _spec(plan, "verify", root=plan.layout.root, experiments=experiments)


def probe(plan: Plan) -> Spec:
    _require_probes(plan)
    return _spec(plan, "probe")


def stamp(plan: Plan) -> Spec:
    _require_probes(plan)
    defaults = plan.defaults
    return _spec(plan, "stamp", stamps={n: _stamps(defaults, n) for n in defaults.experiments})


def _require_probes(plan: Plan) -> None:
    if plan.published.is_own:
        raise UqflowError(
            "A study's own snapshot has no probes. Check it with `verify`, or record it again "
            "with `reference`."
        )


def _stamps(defaults: Plan, name: str) -> dict[str, Stamp]:
    """They are taken as the run is planned, which holds its jobs to that very code."""
    whole = selections.whole(defaults, name).experiments
    methods = whole[name].methods if whole else {}
    own = {key: each for key, each in methods.items() if each.experiment == name}
    return {key: stamp_of(defaults, defaults.variants[each.id]) for key, each in own.items()}


def _spec(plan: Plan, job: str, **settings: Any) -> Spec:
    """These jobs go by the published config as it stands. They run whenever they are asked for,
    so they need no digest."""
    return {
        "job": job,
        "title": job,
        "prints": True,
        "config": plan.published.config,
        "is_own": plan.published.is_own,
        "imports_own_code": True,
        **settings,
    }


def _is_whole(plan: Plan, name: str) -> bool:
    return _runs_in(plan, name) >= _runs_in(plan.defaults, name)


def _recordable(plan: Plan, name: str) -> set[tuple[str, int]]:
    return _runs_in(plan.defaults, name) | _runs_in(_thorough(plan), name)


@lru_cache(1)
def _thorough(plan: Plan) -> Plan:
    return Plan(plan.published.thorough or plan.published.config)


def _runs(plan: Plan, name: str) -> Selection:
    """The lambda sweep goes with the seed that runs it, and shared runs with their owner."""
    selection = selections.whole(plan, name)
    whole = selection.experiments[name]
    sweeps = any(TUNING_SEED in each.seeds for each in plan.swept(name)[:1])
    methods = {
        key: shown
        for key, shown in whole.methods.items()
        if shown.experiment == name and (sweeps or key in plan.entries[name])
    }
    part = whole.model_copy(update={"methods": methods})
    return selection.model_copy(update={"experiments": {name: part}})


def _sampler_runs(plan: Plan, name: str) -> list[tuple[str, int]]:
    usual = selections.sampler_runs(plan.defaults, [name])
    return [run for run in selections.sampler_runs(plan, [name]) if run in usual]


def _refuse_departures(plan: Plan, name: str) -> None:
    if plan.config.reuse:
        raise UqflowError("Reused scores cannot be recorded again. Leave out reuse.")
    if reason := _obstacle(plan, name) or _departure(plan, name):
        raise UqflowError(
            f"Cannot record {name}: {reason}. A snapshot holds only its "
            "config file as that stands, on real data and at full scale. Leave out the "
            "--config or --configfile that changes it."
        )


def _obstacle(plan: Plan, name: str) -> str:
    """Why this run's results cannot stand for the reference's. Empty if they can."""
    if not plan.entries.get(name):
        return "it is switched off"
    if plan.config.use_best_lambda and plan.swept(name):
        return "use_best_lambda is set"
    experiment = selections.whole(plan, name).experiments[name]
    return caveat(experiment.stand_in and not plan.published.is_own, experiment.reduced)


def _departure(plan: Plan, name: str) -> str:
    """Seeds come from the config, so that none can be picked for its result."""
    if _without_seeds(plan, name) != _without_seeds(plan.defaults, name):
        return "its settings are not the default ones"
    if _runs_in(plan, name) - _recordable(plan, name):
        return "its seeds are not among the default ones, or those of config/thorough.yaml"
    return ""


def _runs_in(plan: Plan, experiment: str) -> set[tuple[str, int]]:
    """Without those that a set-up shares."""
    own = plan.entries.get(experiment, {}).values()
    return {
        (each.name, seed) for each in own if each.experiment == experiment for seed in each.seeds
    }


def _without_seeds(plan: Plan, experiment: str) -> dict[str, Any]:
    seeds: Any = {"seeds": True, "methods": {"__all__": {"seeds"}}}
    given = plan.experiments[experiment]
    is_tuned = any(each.grid or each.alternatives for each in given.methods.values())
    return given.model_dump(exclude=seeds) | {"tuning_seeds": is_tuned and given.tuning_count}
