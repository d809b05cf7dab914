"""What a user should be told of a table, and of a model that has just been fitted to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import CoverageWarning, FitWarning, counted, percent, warn
from uqflow.data.columns.kinds import placeholder_warnings
from uqflow.data.columns.leaks import leak_warnings
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.target import rare_class_warnings
from uqflow.data.copies import distinct_rows
from uqflow.data.splits import Labels
from uqflow.learning.learner import Arrays
from uqflow.metrics import conformal, quantiles
from uqflow.metrics.intervals import is_clear, paired_gap
from uqflow.metrics.scoring import COVERAGE_LEVEL, row_errors, row_nll
from uqflow.predictor.calibration.coverage import Outcomes, Share
from uqflow.predictor.calibration.slices import searchable
from uqflow.predictor.fitting.folds import Trained
from uqflow.predictor.fitting.training_rows import TrainingRows
from uqflow.predictor.predictor import Predictor

COLLAPSE = 0.1


def table_warnings(features: pd.DataFrame, labels: Labels, schema: Schema) -> list[str]:
    """Those that reading a file would have given."""
    features = features[[each.name for each in schema.inputs]]
    y, distinct = labels.targets, distinct_rows(labels.copies)
    numbers = dict(features.select_dtypes("number").items())
    numbers |= {} if schema.classes else {"y": y}
    return [
        *(w for name, v in numbers.items() for w in placeholder_warnings(name, np.asarray(v))),
        *rare_class_warnings(schema.classes, y),
        *leak_warnings(features.iloc[distinct], y[distinct], schema),
    ]


def coverage_report(
    predictor: Predictor, parts: Sequence[Arrays], features: pd.DataFrame, labels: Labels
) -> dict[str, Any] | None:
    """At the usual level, if that can be had. Each part holds summaries, and their `rows`."""
    if not (guarantee := predictor.manifest.usual_guarantee()):
        return None
    regions = [predictor.regions(p, features.iloc[p["rows"]], guarantee) for p in parts]
    rows, schema = np.concatenate([part["rows"] for part in parts]), predictor.schema
    y, units = labels.targets[rows], labels.unit_of_each[rows]
    hits = conformal.holds(np.concatenate(regions), y)
    searched = searchable(features, schema).iloc[rows]
    errors = np.concatenate([row_errors(part, labels.targets[part["rows"]]) for part in parts])
    outcomes = Outcomes(hits, y, units, searched, COVERAGE_LEVEL, errors)
    report = outcomes.breakdown(schema.classes, guarantee.strata.slicing, guarantee)
    return report | {"warnings": guarantee.warnings(features) + report["warnings"]}


def collapse_warning(covered: np.ndarray, units: np.ndarray) -> str | None:
    """If coverage on the test rows is far below the level, and chance does not explain it."""
    share = Share.of("test rows", covered, units)
    if not (share.falls_short(COVERAGE_LEVEL) and share.coverage < COVERAGE_LEVEL - COLLAPSE):
        return None
    return (
        f"This model's {percent(COVERAGE_LEVEL)} promise held in only {share} of its "
        f"{counted(share.rows, 'test row')}. Recalibrate it before relying on it."
    )


def warn_of_fit(trained: Trained, rows: TrainingRows) -> None:
    """As a comparison would have."""
    predictor, held_out = trained
    warn(FitWarning, predictor.manifest.warnings)
    if not held_out:
        return
    if report := coverage_report(predictor, [held_out], rows.features, rows.labels):
        warn(CoverageWarning, report["warnings"])
    if not _beats_guessing(held_out, rows.labels):
        message = (
            f"On {len(held_out['rows']):,} held-out rows, the model is not clearly better than "
            "guessing. These columns may not predict the target, or the rows may be too few."
        )
        warn(FitWarning, [message])


def _beats_guessing(held_out: Arrays, labels: Labels) -> bool:
    held, known = labels.take(held_out["rows"]), labels.targets
    y = held.targets
    if "log_probs" in held_out:
        theirs, ours = -np.log(np.bincount(known)[y] / len(known)), row_nll(held_out, y)
    else:
        guessed = quantiles.of_sample(known)[None]
        theirs, ours = quantiles.crps(guessed, y), quantiles.crps(held_out["quantiles"], y)
    return is_clear(paired_gap([theirs], [ours], [held.unit_of_each]))
