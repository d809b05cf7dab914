"""The leaderboard, and every metric behind it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uqflow.comparison.folder import EXPERIMENT
from uqflow.comparison.ranking import Standing
from uqflow.comparison.row_losses import RowLosses
from uqflow.core.csv_files import csv_cell, csv_text
from uqflow.core.errors import counted, plain
from uqflow.data.dataset import Dataset, Facts
from uqflow.learning.catalog import NO_SKILL
from uqflow.metrics.decisions import roc_auc
from uqflow.metrics.intervals import is_clear, paired_gap
from uqflow.metrics.scoring import Row, score_splits
from uqflow.predictor.fitting.schedule import Schedule
from uqflow.report.labels import seeds_name
from uqflow.report.table_formats import Printed

TEST_METRICS = {
    "classification": ("nll", "accuracy", "ece", "brier"),
    "regression": ("nll", "rmse", "coverage", "crps"),
}
HEADINGS = {
    "classification": {"validation_score": "Validation NLL", "nll": "Test NLL"}
    | {"accuracy": "Accuracy", "roc_auc": "ROC AUC", "ece": "ECE", "conformal_coverage": "Coverage"}
    | {"conformal_size": "Set size", "ood_auroc": "OOD AUROC"},
    "regression": {"validation_score": "Validation CRPS", "crps": "Test CRPS"}
    | {"rmse": "RMSE", "nll": "NLL", "conformal_coverage": "Coverage"}
    | {"conformal_size": "Width", "ood_auroc": "OOD AUROC"},
}
RANKED_BY = {"classification": "nll", "regression": "crps"}


def metrics_of(tested: RowLosses, facts: Facts) -> list[Row]:
    splits = {name: dict(summaries) for name, summaries in tested.items()}
    targets = {f"y/{name}": splits[name]["y"] for name in ("validation", "test")}
    if not facts.classes:
        # Scoring takes targets in single precision, which would round 1e9 + 1 away.
        centre = np.median(targets["y/validation"])
        targets = {name: y - centre for name, y in targets.items()}
        for summaries in splits.values():
            summaries["mean"] = summaries["mean"] - centre
    return list(score_splits(splits, Dataset(facts, targets)))


def metric_rows(metrics: dict[str, list[list[Row]]]) -> list[Row]:
    return [
        {"experiment": EXPERIMENT, "method": name, "seed": seed} | row
        for name, seeds in metrics.items()
        if name != NO_SKILL
        for seed, own in enumerate(seeds)
        for row in own
    ]


def leaderboard_row(
    standing: Standing, metrics: list[list[Row]], facts: Facts, schedule: Schedule
) -> dict[str, Any]:
    """Test scores are means over seeds."""

    def mean(metric: str, *splits: str) -> float | None:
        rows = (row for own in metrics for row in own if row["metric"] == metric)
        values = [row["value"] for row in rows if row["split"] in splits]
        return float(np.mean(values)) if values else None

    def pooled(name: str) -> float | None:
        is_known = all(name in tested["test"] for tested in standing.seeds)
        return float(standing.pooled("test", name).mean()) if is_known else None

    name, seeds = standing.name, len(standing.seeds)
    losses, units = ([each["test"][key] for each in standing.seeds] for key in ("loss", "units"))
    return {
        "method": name,
        **{metric: mean(metric, "test") for metric in TEST_METRICS[facts.task]},
        "conformal_coverage": pooled("covered"),
        "conformal_size": pooled("size"),
        "ood_auroc": None if name == NO_SKILL else mean("auroc", *facts.ood),
        "validation_nll": mean("nll", "validation"),
        "gap": standing.gap.mean,
        "gap_margin": standing.gap.margin,
        "tied": not (standing.is_dropped or is_clear(standing.gap)),
        "label": schedule.entries[name].label if name in schedule.entries else name.capitalize(),
        "experiment": EXPERIMENT,
        "seed": 0 if seeds == 1 else None,
        "seeds": seeds,
        "caveat": "",
        "validation_score": float(standing.pooled("validation", "loss").mean()),
        "test_margin": paired_gap(losses, [0 * each for each in losses], units).margin,
        "folds": schedule.first_folds if standing.is_dropped else schedule.folds,
        "dropped": standing.is_dropped,
    } | ({"roc_auc": _roc_auc(standing)} if facts.classes else {})


def _roc_auc(standing: Standing) -> float | None:
    tests = (each["test"] for each in standing.seeds)
    found = [roc_auc(test["log_probs"], test["y"], test["units"]) for test in tests]
    areas = [each.mean for each in found if each]
    return float(np.mean(areas)) if areas else None


def leaderboard_csv(rows: Sequence[dict[str, Any]]) -> str:
    return csv_text(list(rows[0]), ([csv_cell(v, key) for key, v in row.items()] for row in rows))


def printed(rows: Sequence[dict[str, Any]], task: str, schedule: Schedule) -> Printed:
    headings = {k: text for k, text in HEADINGS[task].items() if rows[0][k] is not None}

    def cell(row: dict[str, Any], key: str) -> str:
        if row[key] is None:
            return ""
        is_share = key in ("accuracy", "roc_auc", "ece", "conformal_coverage", "ood_auroc")
        text = f"{row[key]:.3f}" if is_share else plain(row[key])
        has_margin = key == RANKED_BY[task] and row["test_margin"] is not None
        return f"{text} ± {plain(row['test_margin'], 2)}" if has_margin else text

    def standing(row: dict[str, Any]) -> str:
        if row is rows[0]:
            return "best"
        return "dropped" if row["dropped"] else "tied" if row["tied"] else "worse"

    notes = [
        f"Results cover {seeds_name(schedule.seeds)} of {counted(schedule.folds, 'fold')}.",
        "The order and the standing come from training rows, each predicted by a model that had "
        "not seen it. All other columns come from the test rows; ± is a 95% interval.",
        *(f"† {row['caveat']}" for row in rows if row["caveat"]),
    ]
    lines = [
        [
            row["method"] + " †" * bool(row["caveat"]),
            standing(row),
            *(cell(row, k) for k in headings),
        ]
        for row in rows
    ]
    numeric = [False, False] + [True] * len(headings)
    return Printed("", ["Method", "Standing", *headings.values()], numeric, lines, notes)
