"""The claims that a plan judges, and the set-ups that touch each."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.layout import Layout
from uqflow.pipeline.claims.schema import Quantity, Reading, parse_claims
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.setups import choice_of

METRICS = (
    *("accuracy", "nll", "brier", "ece", "mce", "cll", "temperature", "mmc", "aupr", "fpr95"),
    *("entropy", "aleatoric", "epistemic", "logit_std", "prob_std", "auroc"),
    *("rmse", "crps", "coverage", "std", "noise_std", "total_std", "skill"),
)


def claims_of(plan: Plan, study: str = "") -> dict[str, Any]:
    """The config's own if it has any, and else the papers'. A study has its own alone."""
    own = {name: each.model_dump(exclude_unset=True) for name, each in plan.config.claims.items()}
    if not study:
        return {"claims": own} if own else plan.published.claims or {"claims": {}}
    outside = {
        reading.claim_id
        for reading in parse_claims({"claims": own})
        if any(each.experiment not in plan.studies[study] for each in reading.quantities)
    }
    return {"claims": {name: claim for name, claim in own.items() if name not in outside}}


def layout_of(plan: Plan, study: str = "") -> Layout:
    return plan.layout.study(study) if study else plan.layout


def setups_for(plan: Plan, reading: Reading, shipped: bool = True) -> dict[str, dict[str, str]]:
    """For each set-up that changes a run which it reads, the experiments to read instead."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    touching = set()
    for quantity in reading.quantities:
        if (base := quantity.experiment) not in plan.experiments:
            continue
        for setup, name in plan.setups_of(base).items():
            if name in plan.shipped_setups and not shipped:
                continue
            found[setup][base] = name
            entry, usual = (plan.entries[each].get(quantity.method) for each in (name, base))
            if entry and (not usual or entry.id != usual.id):
                touching.add(setup)
    return {setup: names for setup, names in found.items() if setup in touching}


def choices(plan: Plan, setup: str, experiments: dict[str, str]) -> str:
    said = (choice_of(plan.experiments[name].setups[setup]) for name in experiments)
    return "; ".join(dict.fromkeys(said))


def quantities_of(plan: Plan, claims: dict[str, Any], shipped: bool = True) -> list[Quantity]:
    """Under every set-up, or else under all but the shipped ones."""
    return [
        quantity
        for reading in parse_claims(claims)
        for experiments in ({}, *setups_for(plan, reading, shipped).values())
        for quantity in reading.under(experiments).quantities
    ]


@lru_cache(4)
def claimed_attacks(plan: Plan) -> dict[str, set[str]]:
    """By the entry's id. Outside a set-up, the papers' claims attack only the group `claims`."""
    found = defaultdict(set)
    for claims in filter(None, (plan.published.claims, plan.config.claims and claims_of(plan))):
        for each in quantities_of(plan, claims):
            if each.attack and (entry := plan.entries.get(each.experiment, {}).get(each.method)):
                is_asked = "claims" in entry.groups or entry.experiment not in plan.studies
                if is_asked or claims is not plan.published.claims:
                    found[entry.id].add(each.attack)
    return dict(found)


def check_own_claims(plan: Plan) -> None:
    """A misspelt name would only be reported as lacking, once all else had run."""
    experiments = plan.config.experiments
    for reading in parse_claims(claims_of(plan)) if plan.config.claims else ():
        place = f"The test of claims.{reading.claim_id}"
        for each in reading.quantities:
            if each.experiment not in experiments:
                raise UqflowError(
                    f"{place} names {each.experiment!r}. {suggest(each.experiment, experiments)}"
                )
            if each.method not in (methods := experiments[each.experiment].methods):
                raise UqflowError(f"{place} names {each.method!r}. {suggest(each.method, methods)}")
            if each.metric not in METRICS and not each.metric.startswith("auroc"):
                raise UqflowError(f"{place} names {each.metric!r}. {suggest(each.metric, METRICS)}")
