"""The leaderboard's rows, and the advice that follows from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uqflow.comparison.folder import NO_SKILL
from uqflow.comparison.ranking import Standing, no_skill_summaries
from uqflow.data.dataset import Dataset
from uqflow.metrics import conformal
from uqflow.metrics.scoring import COVERAGE_LEVEL, Summaries, score_splits
from uqflow.report.results import Entry, Experiment, Results
from uqflow.report.table import Cell, Column, Table

TEST_METRICS = {
    "classification": {"nll": "Test NLL", "accuracy": "Accuracy", "ece": "ECE", "brier": None},
    "regression": {"nll": "Test NLL", "rmse": "RMSE", "coverage": "Coverage", "crps": None},
}


def leaderboard(results: Results, ranked: Sequence[Standing]) -> Table:
    (experiment,) = results.experiments
    task = experiment.dataset(experiment.seeds[0]).facts.task
    metrics = TEST_METRICS[task]
    size = "Set size" if task == "classification" else "Width"
    columns = [
        Column("method", "Method"),
        *(Column(k, heading, "#.4g" if k == "rmse" else ".3f") for k, heading in metrics.items()),
        Column("conformal_coverage", "Conformal coverage", ".3f"),
        Column("conformal_size", size, "#.3g"),
        Column("ood_auroc", "OOD AUROC", ".3f"),
        Column("validation_nll", "Validation NLL", ".3f"),
        Column("gap"),
        Column("gap_margin"),
        Column("tied", "Tied"),
    ]
    rows = [_row(standing, experiment) for standing in ranked]
    notes = [
        "The order and the ties come from validation rows. All other columns come from test rows, "
        "as means over seeds. Lower NLL is better.",
        f"Coverage is the share of test rows inside {COVERAGE_LEVEL:.0%} sets or intervals. "
        "Predictions come with the conformal ones.",
    ]
    return Table(results, columns, rows, notes)


def _row(standing: Standing, experiment: Experiment) -> dict[str, Cell]:
    entry = standing.entry
    per_seed = [_test_values(entry, experiment.dataset(s), s) for s in experiment.seeds]
    shared = [key for key in per_seed[0] if all(key in values for values in per_seed)]
    row = (
        entry.origin() if entry else {"method": NO_SKILL, "label": "No skill"} | experiment.origin()
    )
    return {
        **row,
        **{key: float(np.mean([values[key] for values in per_seed])) for key in shared},
        "validation_nll": standing.validation_nll,
        "gap": standing.gap.mean,
        "gap_margin": standing.gap.margin,
        "tied": not standing.is_beaten,
    }


def _test_values(entry: Entry | None, dataset: Dataset, seed: int) -> dict[str, float]:
    def summaries(split: str) -> Summaries:
        return entry.predictions(seed, split) if entry else no_skill_summaries(dataset, split)

    test, y = summaries("test"), dataset.y("test")
    values = {row["metric"]: row["value"] for row in score_splits({"test": test}, dataset)}
    if entry and dataset.facts.ood:
        aurocs = [entry.repeats(seed, "auroc", ood) for ood in dataset.facts.ood]
        values["ood_auroc"] = np.mean(aurocs)
    scores = conformal.scores(summaries("calibration"), dataset.y("calibration"))
    if conformal.rank(len(scores), COVERAGE_LEVEL) <= len(scores):
        limit = conformal.threshold(scores, COVERAGE_LEVEL)
        if "log_probs" in test:
            sets = conformal.label_sets(test, limit)
            covered, sizes = sets[np.arange(len(y)), y], sets.sum(1)
        else:
            lower, upper = conformal.intervals(test, limit).T
            covered, sizes = (lower <= y) & (y <= upper), upper - lower
        values |= {"conformal_coverage": covered.mean(), "conformal_size": sizes.mean()}
    return values


def advice(ranked: Sequence[Standing]) -> list[str]:
    winner, *others, reference = ranked
    assert winner.entry
    sentences = [
        f"Use {winner.entry.name}. It gave the validation rows the most probability: "
        f"NLL {winner.validation_nll:.3f}, against {reference.validation_nll:.3f} for no skill."
    ]
    if not reference.is_beaten:
        sentences.append(
            "Take care: it is not clearly better than ignoring every feature. "
            "These columns may not predict the target, or the rows may be too few."
        )
    if tied := [other.entry.name for other in others if other.entry and not other.is_beaten]:
        sentences.append(f"These data cannot tell it from {', '.join(tied)}.")
    elif others:
        sentences.append("Every other method is clearly worse.")
    return sentences


def chosen_settings(entry: Entry) -> dict[str, Any]:
    """The method's options and learning rate, as the first seed chose them."""
    rate = entry.recipe["training"]["learning_rate"]
    return {"learning_rate": float(f"{rate:.3g}"), **entry.recipe["options"]}
