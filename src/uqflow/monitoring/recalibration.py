"""Sizing a model's sets and intervals anew, on rows from where it is now used."""

import numpy as np

from uqflow.core.errors import (
    CoverageWarning,
    DataWarning,
    UqflowError,
    counted,
    percent,
    plain,
    warn,
)
from uqflow.data.copies import Fingerprints
from uqflow.metrics import conformal
from uqflow.metrics.scoring import COVERAGE_LEVEL
from uqflow.metrics.thresholds import needed_for
from uqflow.monitoring.batch import Batch, how_to_give_labels
from uqflow.predictor.calibration.slices import Slicing, slicing_column
from uqflow.predictor.familiarity import UsualValues
from uqflow.predictor.performance import Performance
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.profile import Profile

STEADY = 100
"""With fewer rows, one model's coverage strays more than 6 points from 90% now and then."""
SEEN_ROWS = (
    "This model was recalibrated on rows that it was trained on, so its sets or intervals may be "
    "too narrow. Recalibrate it on rows that it has not seen."
)


def recalibrated(predictor: Predictor, rows: Batch, coverage_by: str | None = None) -> Predictor:
    """The same learners with the new rows' scores in place of the old."""
    manifest, schema = predictor.manifest, predictor.schema
    if not rows.has_labels:
        raise UqflowError(
            f"Recalibrating needs labels, and these rows have none. {how_to_give_labels()}"
        )
    features, labels, remarks = rows.labelled(manifest)
    lasting = [SEEN_ROWS] * manifest.trained_on.are_in(features)
    slicing = manifest.strata.slicing
    if coverage_by is not None:
        slicing = Slicing.fit(features[slicing_column(coverage_by, schema)])
    is_known = (labels.targets != conformal.NEW_CLASS) | (not schema.classes)
    unseen = 1 - labels.mean(is_known)
    features, labels = features[is_known], labels.take(np.flatnonzero(is_known))
    if (count := len(features)) < (needed := needed_for(COVERAGE_LEVEL)):
        raise UqflowError(
            f"Recalibrating needs at least {needed} labelled rows, and better {STEADY}, but there "
            f"are {count}. Add rows."
        )
    support = manifest.support and manifest.support.admitting(labels.targets)
    predictor = predictor.changed(support=support)
    summaries, familiarity = predictor.summarize(features), manifest.familiarity
    if familiarity.columns is None:
        columns = UsualValues.fit(rows.features, manifest.preprocessing.encoder)
        familiarity = familiarity.model_copy(update={"columns": columns})
    scores = conformal.scores(summaries, labels.targets, support)
    predictor = predictor.calibrated_by(scores, labels, features, slicing)
    predictor = predictor.changed(
        strata=predictor.manifest.strata.model_copy(update={"unseen": unseen}),
        profile=Profile.fit(features, schema, labels.units),
        tested=Performance.of("recalibration rows", summaries, labels, support),
        familiarity=familiarity,
        recalibrated_on=Fingerprints.of(features),
        warnings=[each for each in manifest.warnings if each != SEEN_ROWS] + lasting,
    )
    warn(DataWarning, [*rows.warnings, *remarks])
    warnings = list(lasting)
    if (count := len(np.unique(labels.unit_of_each))) < STEADY:
        spread = 2 * np.sqrt(COVERAGE_LEVEL * (1 - COVERAGE_LEVEL) / (count + 2))
        unit = predictor.manifest.strata.unit
        warnings.append(
            f"With only {counted(count, unit)}, this model's coverage at "
            f"{percent(COVERAGE_LEVEL)} may be off by {100 * spread:.0f} points. More would help."
        )
    guarantee = predictor.manifest.guarantee(COVERAGE_LEVEL)
    warn(CoverageWarning, warnings + guarantee.warnings(features))
    return predictor


def effect(old: Predictor, new: Predictor, rows: Batch) -> str:
    """What changed, in a sentence or two."""
    features, labels, _ = rows.labelled(new.manifest)
    kind, size = ("sets", "size") if new.schema.classes else ("intervals", "width")
    text = f"Sized the {kind} on {counted(len(features), 'row')}."
    if not old.manifest.usual_guarantee():
        return text
    before, after = (
        each.regions(each.summarize(features), features, each.manifest.guarantee(COVERAGE_LEVEL))
        for each in (old, new)
    )
    return (
        f"{text} At {percent(COVERAGE_LEVEL)}, the old ones held the truth in "
        f"{conformal.holds(before, labels.targets).mean():.1%} of these. The mean {size} goes from "
        f"{plain(conformal.sizes(before).mean())} to {plain(conformal.sizes(after).mean())}."
    )
