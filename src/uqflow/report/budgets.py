"""The rows of a table that trained on another budget than the rest."""

from collections import defaultdict
from contextlib import suppress
from statistics import mode

from uqflow.report.results import (
    BUDGET_MARK,
    EntryResults,
    ExperimentResults,
    NotRecordedError,
    Results,
)

EM_STEPS = "EM's steps are those of its M-steps, and its sampling comes on top."


def mark_budgets(results: Results) -> Results:
    """An experiment and its set-ups are held to the budget that most of its networks have."""
    families = defaultdict(list)
    for experiment in results.experiments:
        families[experiment.name.partition(".")[0]].append(experiment)
    for base, *setups in families.values():
        budgets, names = _budgets([base, *setups]), defaultdict(list)
        usual = mode([budgets[e] for e in base.entries if e in budgets] or [""])
        for entry, budget in budgets.items():
            if usual and budget != usual:
                entry.has_other_budget = True
                setup = entry.experiment.name.partition(".setups.")[2]
                names[budget].append(entry.plain_label + f" in {setup}" * bool(setup))
        if names:
            others = " ".join(f"{'; '.join(each)}: {budget}." for budget, each in names.items())
            results.budget_notes.append(
                f"{BUDGET_MARK} {results.subject(base)}Training budgets differ. {others} "
                f"The other networks: {usual}."
            )
    if any(entry.has_other_budget and entry.shown.runs_chains for entry in results.entries):
        results.budget_notes.append(EM_STEPS)
    return results


def _budgets(family: list[ExperimentResults]) -> dict[EntryResults, str]:
    """Only set-ups can differ in their training rows. What is no network has no budget."""
    words = {}
    if len(family) > 1 and (usual := _training_rows(family[0])):
        for each in family[1:]:
            if (rows := _training_rows(each) or usual) != usual:
                words[each] = f", from {rows:,} rows in place of {usual:,}"
    return {
        entry: _steps(entry) + words.get(each, "")
        for each in family
        for entry in each.entries
        if entry.shown.is_network and entry.shown.experiment == each.name
    }


def _training_rows(experiment: ExperimentResults) -> int | None:
    with suppress(NotRecordedError):
        return experiment.shown.train_size or experiment.rows["train"]
    return None


def _steps(entry: EntryResults) -> str:
    """EM that samples every weight has no M-step, whatever its settings say."""
    stages, last = entry.shown.stages, entry.last_e_steps if entry.shown.runs_chains else []
    if last and entry.recipe["training"]["steps"] and not any(step["round"] for step in last):
        stages = (*stages[:-1], "sampling alone")
    return ", then ".join(stages)
