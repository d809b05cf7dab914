"""Checking a saved model on new rows: its errors, its coverage, and drift, ending in a verdict."""

from typing import Any

import numpy as np

from uqflow.core.errors import counted, percent, plain
from uqflow.data.reading.cells import listed
from uqflow.metrics import conformal
from uqflow.metrics.decisions import best_fixed_decision
from uqflow.metrics.scoring import row_errors
from uqflow.monitoring.batch import Batch, how_to_give_labels
from uqflow.monitoring.drift import NO_PROFILE, described_drift, drift_warnings
from uqflow.monitoring.unfamiliar import unfamiliar_rows
from uqflow.predictor.calibration.coverage import Outcomes, Share
from uqflow.predictor.calibration.guarantees import Guarantee
from uqflow.predictor.calibration.slices import Slicing, searchable, slicing_column
from uqflow.predictor.costs import cost_findings, cost_of_each
from uqflow.predictor.performance import Performance, calibration_curve
from uqflow.predictor.predictor import Predictor

FORMAT = 1
NEAR = 0.05
"""Coverage holds if its whole interval is above the level less this."""
Findings = dict[str, Any]


def blank_findings(task: str, rows: int, level: float) -> Findings:
    """Every key that is printed as JSON, so that a script finds each one in every case."""
    return {
        "format": FORMAT,
        "status": "unlabelled",
        "verdict": "",
        "task": task,
        "rows": rows,
        "labelled_rows": 0,
        "level": level,
        "scores": {},
        **dict.fromkeys(("coverage", "coverage_interval", "size", "tested", "recalibrated")),
        "by_class": [],
        "by_slice": [],
        **dict.fromkeys(("worst_slice", "imbalance", "calibration", "unfamiliar")),
        **dict.fromkeys(("error", "decisions")),
        "drift": [],
        "drift_checked": False,
        "warnings": [],
    }


def coverage_findings(
    outcomes: Outcomes, size: float | None, curve: tuple[np.ndarray, np.ndarray] | None
) -> Findings:
    share = outcomes.overall
    status = "holds" if share.low >= outcomes.level - NEAR else "unclear"
    return {
        "status": "falls_short" if share.falls_short(outcomes.level) else status,
        "labelled_rows": share.rows,
        "coverage": share.coverage,
        "coverage_interval": [share.low, share.high],
        "size": size,
        "calibration": curve and {"claimed": curve[0].tolist(), "actual": curve[1].tolist()},
    }


def coverage_verdict(status: str, share: Share, level: float, regions: str) -> str:
    opening = {
        "holds": "Coverage holds",
        "falls_short": "Coverage falls short",
        "unclear": "Too little evidence to say whether coverage holds",
    }[status]
    return (
        f"{opening}: the {percent(level)} {regions} held the truth in {share} of "
        f"{counted(share.rows, 'row')}."
    )


def check_model(
    predictor: Predictor,
    rows: Batch,
    level: float,
    per_class: bool | None,
    coverage_by: str | None,
) -> Findings:
    manifest, schema = predictor.manifest, predictor.schema
    column = coverage_by and slicing_column(coverage_by, schema)
    found: Findings = blank_findings(str(schema.task), len(rows.features), level) | {
        "tested": manifest.tested and manifest.tested.model_dump(exclude={"error", "error_spread"}),
        "unfamiliar": float(unfamiliar_rows(manifest, rows.features)["unfamiliar"].mean()),
        "drift": described_drift(predictor, rows.features),
        "drift_checked": manifest.profile is not None,
    }
    warnings = [*rows.warnings, *manifest.warnings, *drift_warnings(predictor, rows.features)]
    warnings += [NO_PROFILE] * (manifest.profile is None)
    if not rows.has_labels:
        return found | {"verdict": _without_labels(found), "warnings": warnings}
    found |= _with_labels(predictor, rows, manifest.guarantee(level, per_class), column)
    if found["drift"]:
        found["verdict"] += f" {_drifted(found)} since it was calibrated."
    return found | {"warnings": warnings + found["warnings"]}


def _with_labels(
    predictor: Predictor, rows: Batch, guarantee: Guarantee, column: str | None
) -> Findings:
    manifest, schema, level = predictor.manifest, predictor.schema, guarantee.level
    features, labels, warnings = rows.labelled(manifest)
    summaries, y = predictor.to_score(features), labels.targets
    regions = predictor.regions(summaries, features, guarantee)
    searched = searchable(features, schema)
    hits, units = conformal.holds(regions, y), labels.unit_of_each
    outcomes = Outcomes(hits, y, units, searched, level, row_errors(summaries, y))
    slicing = guarantee.strata.slicing
    if column and column != getattr(slicing, "column", None):
        slicing = Slicing.fit(features[column])
    breakdown = outcomes.breakdown(schema.classes, slicing, guarantee)
    curve = calibration_curve(summaries, y, manifest.support)
    size = float(conformal.sizes(regions).mean())
    found: Findings = coverage_findings(outcomes, size, curve) | breakdown
    now, tested = Performance.of("new rows", summaries, labels, manifest.support), manifest.tested
    if costs := manifest.costs:
        # Chosen in hindsight, the rule is if anything too hard to beat.
        fixed = best_fixed_decision(y, cost_of_each(costs, schema.classes))
        found["decisions"] = cost_findings(costs, summaries["log_probs"], y, units, fixed)

    kind = "sets" if schema.classes else "intervals"
    verdict = [coverage_verdict(found["status"], outcomes.overall, level, kind)]
    if found["status"] == "falls_short":
        verdict.append(f"Recalibrating can size the {kind} anew on rows like these.")
    elif breakdown["warnings"]:
        verdict.append("But it is clearly too low for some kinds of row: see the warnings.")
    elif outcomes.overall.low > level + (1 - level) / 3 and not schema.classes:
        verdict.append("That is more than was asked, so recalibrating may narrow them.")
    if tested and now.is_clearly_worse_than(tested):
        error, shown = ("error rate", "{:.1%}".format) if schema.classes else ("mean error", plain)
        verdict.append(
            f"The model's {error} has grown from {shown(tested.error)} to {shown(now.error)}, "
            "which recalibrating does not mend: check the data, or fit it again."
        )
    for use, known in ("trained", manifest.trained_on), ("recalibrated", manifest.recalibrated_on):
        if known.are_in(features):
            warnings.append(
                f"The model was {use} on many of these rows, so it looks better on them than it "
                "is. Use rows that it has not seen."
            )
            if found["status"] == "holds":
                found["status"], verdict = "unclear", ["This is no fair test.", warnings[-1]]
    if not tested:
        warnings.append(
            "This model was saved without its test scores, so there are none to compare with. "
            "Fitting it again adds them."
        )
    warnings += [*guarantee.warnings(features), *breakdown["warnings"]]
    return found | {"scores": now.scores, "verdict": " ".join(verdict), "warnings": warnings}


def _without_labels(found: Findings) -> str:
    need = f"Errors and coverage need labels. {how_to_give_labels()}"
    if not found["drift_checked"]:
        return f"Nothing but unfamiliar rows could be checked. {need}"
    if found["drift"]:
        return f"{_drifted(found)}, so the promised coverage may not hold. {need}"
    return f"No drift was found in {counted(found['rows'], 'row')}. {need}"


def _drifted(found: Findings) -> str:
    names = [change["name"] for change in found["drift"]]
    return f"The data has drifted in {listed(names, 3)}"
