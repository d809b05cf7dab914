"""Fitting and calibrating. `compare`'s jobs and the estimators all go through these functions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uqflow.core.seeds import derive_seed
from uqflow.core.threads import one_blas_thread
from uqflow.data.columns.label_effects import LabelEffects
from uqflow.data.columns.word_effects import WordEffects
from uqflow.data.splits import NEVER_HELD_OUT
from uqflow.learning.catalog import BLEND
from uqflow.learning.entry import Entry
from uqflow.learning.forecasting.timeline import Timeline
from uqflow.learning.learner import Arrays, Sample
from uqflow.learning.targets import Warp
from uqflow.methods.no_skill import NoSkill
from uqflow.metrics import conformal
from uqflow.metrics.quantiles import crps
from uqflow.metrics.support import Support
from uqflow.predictor.blending import Blend
from uqflow.predictor.calibration.means import Means
from uqflow.predictor.calibration.slices import Slicing
from uqflow.predictor.fitting.schedule import MODEL, Job
from uqflow.predictor.fitting.training_rows import TrainingRows
from uqflow.predictor.members import Member
from uqflow.predictor.performance import Performance
from uqflow.predictor.predictor import Predictor, checked, summaries_of
from uqflow.predictor.saved.manifest import Manifest
from uqflow.predictor.saved.member_files import learner_class

ROWS_FOR_MEANS, BY_HEART = 20_000, 0.9


class Fit(NamedTuple):
    member: Member
    held_out: Arrays
    """Its predictions of the rows that it did not see, and those `rows`. Empty for ALL."""


class Trained(NamedTuple):
    predictor: Predictor
    held_out: Arrays
    """The summaries of every held-out row, by a model that did not see it, and those `rows`."""


def perform(
    job: Job,
    entry: Entry | None,
    needed: Mapping[Job, Any],
    rows: TrainingRows,
    device: str = "cpu",
    checkpoint: tuple[Path, str] | None = None,
) -> Fit | Trained:
    """One job of a schedule, from the results of those that it needs. Only a fit has an entry."""
    if job.name == BLEND:
        return _blend({each.name: trained for each, trained in needed.items()}, rows)
    if job.part == MODEL:
        return _assemble(job.name, list(needed.values()), rows)
    assert entry
    for first in needed.values():
        if chosen := first.member.learner.settings.get("recipes"):
            entry = entry.model_copy(update={"settings": entry.settings | {"recipes": chosen}})
    return _fit(entry, rows, job.part, job.seed, device, checkpoint)


def _fit(
    entry: Entry,
    rows: TrainingRows,
    fold: str,
    seed: int,
    device: str,
    checkpoint: tuple[Path, str] | None,
) -> Fit:
    train, held = rows.split(fold)
    train = train[rows.is_sound[train]] if rows.is_sound[train].any() else train
    labels, schema, inputs = (
        rows.labels.take(train),
        rows.preprocessing.table,
        rows.inputs.take(train),
    )
    y, present = rows.preprocessing.targets(labels.targets), np.arange(0)
    if schema.classes:
        present, y = np.unique(y, return_inverse=True)
    kind = NoSkill if len(present) == 1 else learner_class(entry.learner)
    learner = kind(len(present), {} if kind is NoSkill else entry.settings)
    seed, timelines = derive_seed(seed, fold), list[Timeline]()
    places, classes = labels.places(seed), schema.typed_classes
    # NumPy's threads and torch's would spin against each other, many times slower than one.
    with one_blas_thread():
        if schema.time and not schema.classes and kind.rule:
            timeline, left, _ = rows.timeline(kind.rule, fold, train)
            timelines, y = [timeline], y if kind.is_the_users else left
        has_effects = kind.rule == "trend" and not learner.reads_columns
        codes = inputs.labels if has_effects else {}
        effects, x = LabelEffects.fit(codes, inputs.x, y, places, labels.times is not None)
        words = WordEffects({})
        if has_effects and inputs.terms.words:
            words, added = rows.words(train, y)
            x = np.hstack([x, added])
        learner.fit(
            Sample(
                inputs.columns_for(learner) if learner.reads_columns else x,
                y,
                places,
                seed,
                device,
                checkpoint,
                labels.is_repeat,
                rows.preprocessing.offset,
                tuple(classes[code] for code in present),
                labels.times is not None,
            )
        )
        member = Member(learner, present.tolist(), len(train), effects, tuple(timelines), words)
        if not len(held):
            return Fit(member, {})
        found = member.predict(rows.inputs.take(held), is_cautious=False)
    return Fit(member, checked(found) | {"rows": held})


def _assemble(name: str, fits: Sequence[Fit], rows: TrainingRows) -> Trained:
    """The model is the fit on all rows if there is one, and else the average of the folds'."""
    members = [fit.member for fit in fits if not fit.held_out] or [fit.member for fit in fits]
    held_out = joined([fit.held_out for fit in fits if fit.held_out])
    return _calibrated({name: members}, None, held_out, rows)


def _blend(trained: dict[str, Trained], rows: TrainingRows) -> Trained:
    """Each fold is predicted with weights from the other folds, so the blend is judged fairly."""
    held = next(iter(trained.values())).held_out.get("rows", np.arange(0))

    def among(chosen: np.ndarray) -> dict[str, Arrays]:
        return {
            name: {key: values[chosen] for key, values in each.held_out.items()}
            for name, each in trained.items()
        }

    def fitted_on(chosen: np.ndarray) -> Blend:
        chosen = chosen & rows.is_sound[held]
        return Blend.fit(among(chosen), rows.labels.targets[held[chosen]], rows.support)

    folds = rows.folds[held]
    parts = [
        fitted_on(folds != fold).combine(among(folds == fold)) | {"rows": held[folds == fold]}
        for fold in np.unique(folds)
    ]
    final = fitted_on(np.ones(len(held), bool))
    members = {name: trained[name].predictor.members[name] for name in final.weights}
    return _calibrated(members, final, joined(parts), rows)


def joined(parts: Sequence[Arrays]) -> Arrays:
    if not parts:
        return {}
    order = np.argsort(np.concatenate([part["rows"] for part in parts]))
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _calibrated(
    members: dict[str, list[Member]], weights: Blend | None, held_out: Arrays, rows: TrainingRows
) -> Trained:
    warnings = {
        name: f"{name}: {member.learner.warning}"
        for name, own in members.items()
        for member in own
        if member.learner.warning
    }
    manifest = Manifest(
        preprocessing=rows.preprocessing,
        calibration=[],
        support=rows.support,
        flags_new_gaps=True,
        blend=weights,
        warnings=list(warnings.values()),
        **rows.portrait,
    )
    predictor, held = Predictor(members, manifest), held_out.get("rows", np.arange(0))
    labels, scores, sound = rows.labels.take(held), np.empty(0), np.flatnonzero(rows.is_sound[held])
    if held_out:
        of_held_out = None
        if support := rows.support:
            support = support.with_cut(held_out["quantiles"], labels.targets)
            of_held_out, means = _means(predictor, support, held_out, rows)
            predictor = predictor.changed(support=support, means=means)
        held_out = summaries_of(held_out, support, of_held_out)
        scores = conformal.scores(held_out, labels.targets, support)[sound]
        tested = Performance.of("held-out rows", held_out, labels, support)
        predictor = predictor.changed(tested=tested)
    slicing = Slicing.fit(rows.features[rows.coverage_by]) if rows.coverage_by else None
    features = rows.features.iloc[held[sound]]
    predictor = predictor.calibrated_by(scores, labels.take(sound), features, slicing)
    strata = predictor.manifest.strata.with_unseen_classes(rows.labels)
    return Trained(predictor.changed(strata=strata), held_out)


def _means(
    predictor: Predictor, support: Support, held_out: Arrays, rows: TrainingRows
) -> tuple[Means | None, Means | None]:
    """For the held-out predictions, and for the model itself."""
    held, y, by_time = held_out["rows"], rows.labels.targets, rows.labels.times is not None
    # Along time, guessing and the plain rules must forecast what their names say.
    is_rule = by_time and next(iter(predictor.members.values()))[0].learner.rule != "trend"
    if (is_rule and not predictor.manifest.blend) or not rows.is_sound[held].any():
        return None, None

    def fitted(
        predicted: Arrays, own: np.ndarray, like: Means | None = None
    ) -> tuple[Means, float]:
        bounded = support.of({}).bound(summaries_of(predicted, support)["quantiles"])
        bounded, own = bounded[rows.is_sound[own]], own[rows.is_sound[own]]
        means = Means.fit(bounded, y[own], rows.folds[own] if by_time else None, like)
        return means, crps(bounded, y[own]).mean()

    of_folds, held_out_loss = fitted(held_out, held)
    is_one_split = rows.folds.min() == NEVER_HELD_OUT
    if by_time or not (is_one_split or Warp.fit(y[rows.is_sound]).side):
        return of_folds, of_folds
    # One small split misjudges rare, large amounts, and a last fit's long tail is not its folds'.
    # Its own training rows serve better, unless it has learnt them by heart.
    own = np.random.default_rng(0).permutation(len(y))[:ROWS_FOR_MEANS]
    predicted = predictor.combined(rows.inputs.take(own))
    of_model, loss = fitted(predicted, own, None if is_one_split else of_folds)
    if is_one_split:
        return of_model, of_model
    return of_folds, of_model if loss > BY_HEART * held_out_loss else of_folds
