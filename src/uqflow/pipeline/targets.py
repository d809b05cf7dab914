"""The files that each target asks for, and those that its last jobs read."""

from collections.abc import Collection

from uqflow.core.errors import UqflowError
from uqflow.pipeline import selections
from uqflow.pipeline.claims import scope
from uqflow.pipeline.claims.schema import parse_claims
from uqflow.pipeline.exhibits import obstacle
from uqflow.pipeline.plan import Plan


def why_not(plan: Plan, name: str) -> str:
    """Why an exhibit cannot be made. Empty if it can."""
    exhibit = plan.exhibits[name]
    if exhibit.study == "claims":
        readings = parse_claims(scope.claims_of(plan, exhibit.owner))
        if any(scope.setups_for(plan, reading) for reading in readings):
            return ""
        return f"There is no {name}, because no experiment has `setups` that touch a claim."
    if (owner := exhibit.owner) in plan.experiments:
        kind, entries = name.rpartition("_")[2], list(plan.entries[owner].values())
        if reason := obstacle(kind, plan.experiments[owner], entries):
            return f"{owner} has no {name}, because {reason}."
    elif owner and not exhibit.experiments:
        return f"Every experiment of {owner} is switched off. Enable one."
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
        own = layout.study(exhibit.owner) if exhibit.owner else layout.part(_is_beyond(plan, name))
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


def everything(plan: Plan) -> list[str]:
    """The target `all`."""
    layout, own = plan.layout, own_studies(plan) + [plan.layout.claims] * bool(plan.config.claims)
    if plan.published.is_own:
        return own
    return [
        layout.metrics,
        paper_claims(plan),
        layout.report,
        *outputs(plan, *exhibits(plan)),
        *own,
    ]


def paper_claims(plan: Plan) -> str:
    return plan.layout.paper_claims if plan.config.claims else plan.layout.claims


def claims(plan: Plan) -> list[str]:
    if plan.published.is_own and not plan.config.claims:
        raise UqflowError("This study has no `claims`. Add some to its config.")
    read = selections.of_claims(plan).experiments if plan.config.claims else plan.part()
    return [plan.layout.claims, plan.layout.provenance, *winners_in_use(plan, read)]


def study(plan: Plan, name: str) -> list[str]:
    """The target that is named after a suite or an experiment, be it a paper's or a user's."""
    if not any(plan.entries[each] for each in plan.studies[name]):
        raise UqflowError(f"Every entry of {name} is switched off. Enable one.")
    own = plan.layout.study(name)
    return [own.metrics, own.report, *study_report_inputs(plan, name)]


def own_studies(plan: Plan, beyond: bool = False) -> list[str]:
    """Those that the papers' config does not have. A suite goes with its first experiment."""
    shipped = () if plan.published.is_own else plan.published.config["experiments"]
    part = [name for name in plan.part(beyond) if plan.entries[name]]
    names = (
        n for n, members in plan.studies.items() if n not in shipped and {*members[:1]} & {*part}
    )
    return [file for name in names for file in study(plan, name)]


def study_exhibits(plan: Plan, name: str) -> list[str]:
    own = (
        key
        for key, exhibit in plan.exhibits.items()
        if exhibit.owner == name and plan.shipped_setups.isdisjoint(exhibit.experiments)
    )
    return [key for key in own if not why_not(plan, key)]


def study_report_inputs(plan: Plan, name: str) -> list[str]:
    own, has_claims = plan.layout.study(name), bool(scope.claims_of(plan, name)["claims"])
    return [own.provenance, *[own.claims] * has_claims, *outputs(plan, *study_exhibits(plan, name))]


def scores(plan: Plan, *experiments: str) -> list[str]:
    return selections.whole(plan, *experiments).score_files()


def exhibit_inputs(plan: Plan, name: str) -> list[str]:
    outputs(plan, name)
    exhibit, layout = plan.exhibits[name], plan.layout
    selection = selections.of_exhibit(plan, exhibit)
    files = [*selection.score_files(), *selection.curve_files()]
    if exhibit.study == "claims":
        files.append(scope.layout_of(plan, exhibit.owner).sensitivity)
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
    return [paper_claims(plan), *outputs(plan, *exhibits(plan)), *seconds, *lambda_choices(plan)]


def _swept(plan: Plan, experiments: Collection[str]) -> list[str]:
    used = (name for name in experiments if name in plan.experiments)
    return [name for name in used if plan.config.use_best_lambda and plan.swept(name)]


def _is_beyond(plan: Plan, exhibit: str) -> bool:
    return not {*plan.exhibits[exhibit].experiments}.isdisjoint(plan.part(beyond=True))
