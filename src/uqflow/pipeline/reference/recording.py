"""The inputs and specs of the jobs that write the snapshot, and that check it or a run."""

from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.layout import Layout
from uqflow.pipeline import selections
from uqflow.pipeline.plan import TUNING_SEED, Plan, Spec
from uqflow.pipeline.reference.stamps import Stamp, stamp_of
from uqflow.report.labels import caveat
from uqflow.report.selection import Selection


def inputs(plan: Plan, experiment: str) -> list[str]:
    _refuse_departures(plan, experiment)
    runs = _runs(plan, experiment)
    seconds = [plan.layout.sampler_seconds(*run) for run in _sampler_runs(plan, experiment)]
    return [*runs.score_files(), *seconds, *runs.curve_files()]


def record(plan: Plan, name: str | None = None) -> Spec:
    """Without an experiment, the job only makes the snapshot's summaries anew."""
    experiment = name and {
        "name": name,
        "is_whole": _is_whole(plan, name),
        "further_runs": sorted(_recordable(plan, name) - _runs_in(plan, name)),
        "raw_files": sorted(plan.raw_files(name)),
        "selection": _runs(plan, name).as_spec(),
        "samplers": _sampler_runs(plan, name),
        "files": _files(plan, name),
        "stamps": _stamps(plan.defaults, name),
    }
    return _spec(plan, "record_reference", experiment=experiment, claims=plan.published.claims)


def verify(plan: Plan) -> Spec:
    experiments = {
        name: {
            "obstacle": _obstacle(plan, name),
            "seeds": sorted({seed for _, seed in _runs_in(plan, name)}),
        }
        for name in plan.defaults.experiments
    }
    return _spec(plan, "verify", root=plan.layout.root, experiments=experiments)


def probe(plan: Plan) -> Spec:
    return _spec(plan, "probe")


def stamp(plan: Plan) -> Spec:
    defaults = plan.defaults
    return _spec(plan, "stamp", stamps={n: _stamps(defaults, n) for n in defaults.experiments})


def _stamps(defaults: Plan, name: str) -> dict[str, Stamp]:
    """They are taken as the run is planned, which holds its jobs to that very code."""
    whole = selections.whole(defaults, name).experiments
    methods = whole[name].methods if whole else {}
    return {key: stamp_of(defaults, defaults.variants[each.id]) for key, each in methods.items()}


def _spec(plan: Plan, job: str, **settings: Any) -> Spec:
    """These jobs go by the published config as it stands. They run whenever they are asked for,
    so they need no digest."""
    return {"job": job, "title": job, "prints": True, "config": plan.published.config, **settings}


def _is_whole(plan: Plan, name: str) -> bool:
    return _runs_in(plan, name) >= _runs_in(plan.defaults, name)


def _recordable(plan: Plan, name: str) -> set[tuple[str, int]]:
    thorough = Plan(plan.published.thorough or plan.published.config)
    return _runs_in(plan.defaults, name) | _runs_in(thorough, name)


def _runs(plan: Plan, name: str) -> Selection:
    """The lambda sweep goes with the seed that runs it."""
    selection = selections.whole(plan, name)
    if any(TUNING_SEED in each.seeds for each in plan.swept(name)[:1]) or _is_whole(plan, name):
        return selection
    whole = selection.experiments[name]
    part = whole.model_copy(update={"methods": {k: whole.methods[k] for k in plan.entries[name]}})
    return selection.model_copy(update={"experiments": {name: part}})


def _sampler_runs(plan: Plan, name: str) -> list[tuple[str, int]]:
    return selections.sampler_runs(plan, [name] if _is_whole(plan, name) else [])


def _files(plan: Plan, name: str) -> list[tuple[str, int, str]]:
    """What the snapshot keeps of each run besides its metrics, as paths inside the run."""
    inside, entries = Layout("."), _runs(plan, name).entries
    runs = dict.fromkeys((shown.id, seed) for shown in entries for seed in shown.seeds)
    return [(*run, inside.curves(*run)) for run in runs] + [
        (*run, inside.sampler_moments(*run)) for run in _sampler_runs(plan, name)
    ]


def _refuse_departures(plan: Plan, name: str) -> None:
    if plan.config.reuse:
        raise UqflowError("Reused scores cannot be recorded again. Leave out reuse.")
    if reason := _obstacle(plan, name) or _departure(plan, name):
        raise UqflowError(
            f"Cannot record {name}: {reason}. The reference holds only "
            "config/config.yaml as it stands, on the papers' data and at their step "
            "counts. Leave out the --config or --configfile that changes it."
        )


def _obstacle(plan: Plan, name: str) -> str:
    """Why this run's results cannot stand for the reference's. Empty if they can."""
    if not plan.entries.get(name):
        return "it is switched off"
    if plan.config.use_best_lambda and plan.swept(name):
        return "use_best_lambda is set"
    experiment = selections.whole(plan, name).experiments[name]
    return caveat(experiment.stand_in, experiment.reduced)


def _departure(plan: Plan, name: str) -> str:
    """Seeds come from the config, so that none can be picked for its result."""
    if _without_seeds(plan, name) != _without_seeds(plan.defaults, name):
        return "its settings are not the default ones"
    if _runs_in(plan, name) - _recordable(plan, name):
        return "its seeds are not among the default ones, or those of config/thorough.yaml"
    return ""


def _runs_in(plan: Plan, experiment: str) -> set[tuple[str, int]]:
    entries = plan.entries.get(experiment, {})
    return {(name, seed) for name, entry in entries.items() for seed in entry.seeds}


def _without_seeds(plan: Plan, experiment: str) -> dict[str, Any]:
    seeds: Any = {"seeds": True, "methods": {"__all__": {"seeds"}}}
    return plan.experiments[experiment].model_dump(exclude=seeds)
