"""The files that each target asks for, and those that its last jobs read."""

from collections.abc import Collection

from uqflow.core.errors import UqflowError
from uqflow.pipeline import selections
from uqflow.pipeline.exhibits import STUDY_KINDS, obstacle
from uqflow.pipeline.plan import Plan


def why_not(plan: Plan, name: str) -> str:
    """Why an exhibit cannot be made. Empty if it can."""
    exhibit = plan.exhibits[name]
    if name not in plan.published.exhibits:
        experiment, _, kind = name.rpartition("_")
        entries = list(plan.entries[experiment].values())
        if reason := obstacle(kind, plan.experiments[experiment], entries):
            return f"{experiment} has no {name}, because {reason}."
    names = exhibit.experiments
    if not names or any(selections.entries_in(plan, exhibit, each) for each in names):
        return ""
    return (
        f"This config leaves nothing for {name} to show. Enable "
        f"{' or '.join(names)}, with the methods that it compares."
    )


def available(plan: Plan) -> list[str]:
    """The published exhibits that this config can make."""
    return [name for name in plan.published.exhibits if not why_not(plan, name)]


def exhibits(plan: Plan, beyond: bool = False) -> list[str]:
    return [name for name in available(plan) if _is_beyond(plan, name) == beyond]


def outputs(plan: Plan, *names: str) -> list[str]:
    """The exhibits' files, and their provenance."""
    files: list[str] = []
    for name in names:
        if reason := why_not(plan, name):
            raise UqflowError(reason)
        exhibit, layout = plan.exhibits[name], plan.layout
        is_published = name in plan.published.exhibits
        own = (
            layout.part(_is_beyond(plan, name))
            if is_published
            else layout.study(*exhibit.experiments)
        )
        files += [*exhibit.files(layout, name), own.provenance]
        files += winners_in_use(plan, exhibit.experiments)
    return list(dict.fromkeys(files))


def winners_in_use(plan: Plan, experiments: Collection[str]) -> list[str]:
    """A target asks for these itself. Snakemake would not make one just to find that a finished
    table should have used it."""
    return list(map(plan.layout.lambda_choice, _swept(plan, experiments)))


def lambda_choices(plan: Plan) -> list[str]:
    """Snakemake lets a spec read a sweep's winner only if the job has it as an input."""
    return list(map(plan.lambda_choice, _swept(plan, plan.part())))


def of_paper(plan: Plan, prefix: str) -> list[str]:
    names = exhibits(plan)
    return outputs(
        plan, *(n for n in names if (*plan.exhibits[n].experiments, n)[0].startswith(prefix))
    )


def beyond(plan: Plan) -> list[str]:
    if not plan.part(beyond=True):
        raise UqflowError("This config enables no experiment with `beyond: true`. Enable one.")
    own = plan.layout.part(beyond=True)
    return [own.metrics, own.provenance, *outputs(plan, *exhibits(plan, beyond=True))]


def study(plan: Plan, experiment: str) -> list[str]:
    """The target that is named after an experiment, be it a paper's or a user's."""
    if not plan.entries[experiment]:
        raise UqflowError(f"Every entry of {experiment} is switched off. Enable one.")
    own = plan.layout.study(experiment)
    return [own.metrics, own.report, *study_report_inputs(plan, experiment)]


def own_studies(plan: Plan, beyond: bool = False) -> list[str]:
    """Those of the experiments that the published config does not have."""
    shipped = plan.published.config["experiments"]
    names = (name for name in plan.part(beyond) if name not in shipped and plan.entries[name])
    return [file for name in names for file in study(plan, name)]


def study_exhibits(plan: Plan, experiment: str) -> list[str]:
    names = (f"{experiment}_{kind}" for kind in STUDY_KINDS)
    return [n for n in names if n not in plan.published.exhibits and not why_not(plan, n)]


def study_report_inputs(plan: Plan, experiment: str) -> list[str]:
    parts = outputs(plan, *study_exhibits(plan, experiment))
    return [plan.layout.study(experiment).provenance, *parts]


def scores(plan: Plan, *experiments: str) -> list[str]:
    return selections.whole(plan, *experiments).score_files()


def exhibit_inputs(plan: Plan, name: str) -> list[str]:
    outputs(plan, name)
    exhibit, layout = plan.exhibits[name], plan.layout
    selection = selections.of_exhibit(plan, exhibit)
    files = [*selection.score_files(), *selection.curve_files()]
    if exhibit.study == "lambda":
        files += map(layout.lambda_choice, selection.experiments)
    if exhibit.study == "samplers":
        for shown in selection.entries:
            (seed,) = shown.seeds
            files.append(shown.sampler_layout(layout, seed).sampler_moments(shown.id, seed))
    return files


def report_inputs(plan: Plan) -> list[str]:
    runs = selections.sampler_runs(plan, plan.part())
    seconds = [plan.layout.sampler_seconds(*run) for run in runs]
    return [plan.layout.claims, *outputs(plan, *exhibits(plan)), *seconds, *lambda_choices(plan)]


def _swept(plan: Plan, experiments: Collection[str]) -> list[str]:
    used = (name for name in experiments if name in plan.experiments)
    return [name for name in used if plan.config.use_best_lambda and plan.swept(name)]


def _is_beyond(plan: Plan, exhibit: str) -> bool:
    return not {*plan.exhibits[exhibit].experiments}.isdisjoint(plan.part(beyond=True))
