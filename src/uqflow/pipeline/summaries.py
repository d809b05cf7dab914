"""The specs of the jobs that gather many runs: metrics, figures, tables, verdicts and reports."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from uqflow.pipeline import selections, targets
from uqflow.pipeline.claims import scope
from uqflow.pipeline.claims.schema import parse_claims
from uqflow.pipeline.claims.table import recorded_dependence
from uqflow.pipeline.digests import digest
from uqflow.pipeline.plan import Plan, Spec, job_spec
from uqflow.pipeline.suites import metrics_of
from uqflow.report.html import templates_digest
from uqflow.report.labels import caveat
from uqflow.report.selection import ShownExperiment


def metrics(plan: Plan, *experiments: str) -> Spec:
    selection = selections.whole(plan, *experiments).as_spec()
    return job_spec("records:collect_metrics", "metrics.csv", selection=selection)


def choose_lambda(plan: Plan, experiment: str) -> Spec:
    selection = selections.lambda_sweep(plan, experiment).as_spec()
    title = f"the lambda sweep of {experiment}"
    return job_spec("records:choose_lambda", title, selection=selection)


def provenance(plan: Plan, *experiments: str) -> Spec:
    """It is written anew whenever anything that a metric depends on has changed."""
    specs = [plan.dataset(name, "0") for name in experiments]
    for name, entry in plan.variants.items():
        if entry.experiment in experiments:
            specs += plan.model_specs(name, "0")
            if plan.experiments[entry.experiment].attacks and entry.is_network:
                specs.append(plan.attack(name, "0", "pgd"))
    config = plan.config.model_dump(mode="json", exclude={"data_dir", "figures"})
    config["experiments"] = {name: config["experiments"][name] for name in experiments}
    return job_spec(
        "records:record_provenance",
        "provenance.json",
        config=config,
        raw_files=sorted({file for name in experiments for file in plan.raw_files(name)}),
        fingerprint=digest(specs),
        reused=selections.reused_seeds(plan, experiments),
    )


def exhibit(plan: Plan, name: str) -> Spec:
    found = plan.exhibits[name]
    job, make = f"exhibits:make_{found.kind}", f"uqflow.{found.make}"
    settings: Spec = {"selection": selections.of_exhibit(plan, found).as_spec()}
    if found.study == "claims":
        settings["arguments"] = {"verdicts": scope.layout_of(plan, found.owner).sensitivity}
    elif suite := plan.config.suites.get(found.owner):
        settings["arguments"] = {
            "metrics": metrics_of(suite, plan.experiments),
            "published": suite.published,
            "resplit": [n for n in found.experiments if plan.experiments[n].dataset.splits_vary],
        }
    if found.kind == "figure":
        settings["figures"] = plan.config.figures.model_dump()
        settings["caption"] = f"{found.title}. {found.caption}"
    return job_spec(job, name, make.partition(":")[0], make=make, **settings)


def paper_claims(plan: Plan) -> Spec:
    """The shipped set-ups take hours, so what they do to a claim comes from the snapshot."""
    content, further = plan.published.claims, selections.of_own_setups(plan)
    experiments = selections.whole(plan, *plan.part()).experiments | further.experiments
    return _judging(
        plan,
        "judge_claims",
        experiments,
        claims=content,
        setups=_setups(plan, content, shipped=False),
        further=further.as_spec(),
        recorded=recorded_dependence(Path(plan.published.verdicts or "")),
    )


def claim_metrics(plan: Plan, study: str = "") -> Spec:
    selection = selections.of_claims(plan, study).as_spec()
    return job_spec("records:collect_metrics", "the claims' metrics", selection=selection)


def claims(plan: Plan, job: str, study: str = "") -> Spec:
    """They are judged under every set-up that touches them."""
    content = scope.claims_of(plan, study)
    experiments = selections.of_claims(plan, study).experiments
    return _judging(plan, job, experiments, claims=content, setups=_setups(plan, content))


def _setups(plan: Plan, content: dict[str, Any], shipped: bool = True) -> Spec:
    return {
        reading.key: {
            setup: {"experiments": experiments, "choice": scope.choices(plan, setup, experiments)}
            for setup, experiments in scope.setups_for(plan, reading, shipped).items()
        }
        for reading in parse_claims(content)
    }


def _judging(
    plan: Plan, job: str, experiments: dict[str, ShownExperiment], **settings: Any
) -> Spec:
    return job_spec(
        f"claims:{job}",
        "the verdicts",
        fixed_data=[n for n in experiments if not plan.experiments[n].dataset.varies_with_seed],
        caveats={name: caveat(each.stand_in, each.reduced) for name, each in experiments.items()},
        **settings,
    )


def report(plan: Plan) -> Spec:
    return job_spec(
        "reports:write_report",
        "report.html",
        selection=selections.whole(plan, *plan.part()).as_spec(),
        exhibits=described(plan, targets.exhibits(plan)),
        claims=targets.paper_claims(plan),
        samplers=selections.sampler_runs(plan, plan.part()),
        templates=templates_digest(),
    )


def study_report(plan: Plan, name: str) -> Spec:
    return job_spec(
        "reports:write_study",
        f"{name}'s report",
        name=name,
        has_claims=bool(scope.claims_of(plan, name)["claims"]),
        selection=selections.whole(plan, *plan.studies[name]).as_spec(),
        exhibits=described(plan, targets.study_exhibits(plan, name)),
        templates=templates_digest(),
    )


def described(plan: Plan, names: Collection[str]) -> list[dict[str, Any]]:
    """What a report says of each exhibit."""
    keys = "kind", "title", "caption", "is_main"
    return [{"name": n} | {key: getattr(plan.exhibits[n], key) for key in keys} for n in names]
