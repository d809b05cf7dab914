"""Fitting and calibrating. `compare`'s jobs and the estimators all go through these functions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uqflow.core.seeds import derive_seed
from uqflow.core.threads import one_blas_thread
from uqflow.data.columns.label_effects import LabelEffects
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.wild_cells import mistyped_targets
from uqflow.data.copies import Fingerprints, distinct_rows
from uqflow.data.splits import FOLDS, NEVER_HELD_OUT, Labels
from uqflow.learning.forecasting.timeline import Fitted, Timeline
from uqflow.learning.learner import Arrays, Rule, Sample
from uqflow.methods.no_skill import NoSkill
from uqflow.metrics import conformal
from uqflow.metrics.support import Support
from uqflow.predictor.blending import Blend
from uqflow.predictor.candidates import ALL, Candidate, folds_to_fit
from uqflow.predictor.drift import Profile
from uqflow.predictor.familiarity import Familiarity
from uqflow.predictor.manifest import Manifest
from uqflow.predictor.means import Means
from uqflow.predictor.member_files import learner_class
from uqflow.predictor.members import Inputs, Member
from uqflow.predictor.predictor import Predictor, checked, summaries_of
from uqflow.predictor.reach import Reach
from uqflow.predictor.scorecard import Scorecard
from uqflow.predictor.slices import Slicing

ROWS_FOR_MEANS = 20_000


@dataclass(frozen=True)
class Rows:
    """The rows to learn from."""

    preprocessing: Preprocessing
    features: pd.DataFrame
    labels: Labels
    folds: np.ndarray
    """The fold that holds each row out."""
    coverage_by: str | None = None

    _timelines: dict[tuple[str, Rule], Fitted] = field(default_factory=dict, repr=False)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.preprocessing, self.features)

    @cached_property
    def is_sound(self) -> np.ndarray:
        """False where the target is a mistake. Such a row is scored, but nothing learns from it."""
        used = [each.name for each in self.preprocessing.table.inputs]
        return ~mistyped_targets(self.features[used], self.labels.targets)

    @cached_property
    def support(self) -> Support | None:
        targets = self.labels.targets[self.is_sound]
        return None if self.preprocessing.table.classes else Support.fit(targets)

    @cached_property
    def portrait(self) -> dict[str, Any]:
        """What a model keeps of these rows, to tell later ones from them."""
        schema, encoder = self.preprocessing.table, self.preprocessing.encoder
        distinct = np.arange(len(self.folds))[distinct_rows(self.labels.copies)]
        features, labels = self.inputs.features.iloc[distinct], self.labels.take(distinct)
        # Folds of its own, because a model that is fitted once holds few rows out.
        own = Rows(self.preprocessing, features, labels, labels.folds(FOLDS, seed=0))
        splits = [own.split(str(fold)) for fold in range(own.folds.max() + 1)]
        if len(distinct) < 2 * FOLDS or own.folds.max() < 1:
            splits = [(np.arange(len(distinct)),) * 2]
        sound = distinct[self.is_sound[distinct]]
        x, y = self.inputs.x[sound], self.labels.targets[sound]
        return {
            "familiarity": Familiarity.of_table(features, encoder, splits, schema.time),
            "profile": Profile.fit(self.features, schema, self.labels.units),
            "trained_on": Fingerprints.of(self.features.iloc[distinct]),
            "reach": None if schema.images else Reach.fit(x, y, encoder, schema.time),
        }

    def timeline(self, rule: Rule, fold: str, train: np.ndarray) -> Fitted:
        """All methods of a fold share it."""
        if (fold, rule) not in self._timelines:
            schema, inputs = self.preprocessing.table, self.inputs.take(train)
            features = inputs.features[[each.name for each in schema.inputs]]
            self._timelines[fold, rule] = Timeline.fit(
                rule, features, str(schema.time), inputs.timeless, self.labels.targets[train]
            )
        return self._timelines[fold, rule]

    def split(self, fold: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows to fit on, and those held out. By time, only earlier rows are fitted on."""
        if fold == ALL:
            return np.arange(len(self.folds)), np.arange(0)
        is_held = self.folds == int(fold)
        is_later = (self.folds < int(fold)) & (self.folds != NEVER_HELD_OUT)
        is_unused = is_held | is_later if self.labels.times is not None else is_held
        return np.flatnonzero(~is_unused), np.flatnonzero(is_held)


class Fit(NamedTuple):
    member: Member
    held_out: Arrays
    """Its predictions of the rows that it did not see, and those `rows`. Empty for ALL."""


class Trained(NamedTuple):
    predictor: Predictor
    held_out: Arrays
    """The summaries of every held-out row, by a model that did not see it, and those `rows`."""


def fit_fold(
    candidate: Candidate,
    rows: Rows,
    fold: str,
    seed: int,
    device: str = "cpu",
    checkpoint: tuple[Path, str] | None = None,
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
    kind = NoSkill if len(present) == 1 else learner_class(candidate.learner)
    learner = kind(len(present), {} if kind is NoSkill else candidate.settings)
    seed, timelines = derive_seed(seed, fold), list[Timeline]()
    places, classes = labels.places(seed), schema.typed_classes
    # NumPy's threads and torch's would spin against each other, many times slower than one.
    with one_blas_thread():
        if schema.time and not schema.classes and kind.rule:
            timeline, left, _ = rows.timeline(kind.rule, fold, train)
            timelines, y = [timeline], y if kind.is_the_users else left
        codes = inputs.labels if kind.rule == "trend" and not learner.reads_columns else {}
        effects, x = LabelEffects.fit(codes, inputs.x, y, places, labels.times is not None)
        learner.fit(
            Sample(
                inputs.features if learner.reads_columns else x,
                y,
                places,
                seed,
                device,
                checkpoint,
                labels.is_repeat,
                rows.preprocessing.offset,
                tuple(classes[code] for code in present),
            )
        )
        member = Member(learner, present.tolist(), len(train), effects, tuple(timelines))
        if not len(held):
            return Fit(member, {})
        found = member.predict(rows.inputs.take(held), is_cautious=False)
    return Fit(member, checked(found) | {"rows": held})


def after_tuning(candidate: Candidate, first: Member) -> Candidate:
    """The first fold tries a network's settings, and the other folds take its best."""
    if not (candidate.is_tuned and "recipes" in first.learner.settings):
        return candidate
    chosen = {"recipes": first.learner.settings["recipes"]}
    return candidate.model_copy(update={"settings": candidate.settings | chosen})


def cross_validate(name: str, candidate: Candidate, rows: Rows, seed: int) -> Trained:
    fits = []
    for fold in folds_to_fit(candidate, rows.folds.max() + 1, rows.labels.times is not None):
        fits.append(fit_fold(candidate, rows, fold, seed))
        candidate = after_tuning(candidate, fits[0].member)
    return assemble(name, fits, rows)


def assemble(name: str, fits: Sequence[Fit], rows: Rows) -> Trained:
    """The model is the fit on all rows if there is one, and else the average of the folds'."""
    members = [fit.member for fit in fits if not fit.held_out] or [fit.member for fit in fits]
    held_out = _joined([fit.held_out for fit in fits if fit.held_out])
    return _calibrated({name: members}, None, held_out, rows)


def blend(trained: dict[str, Trained], rows: Rows) -> Trained:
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
    return _calibrated(members, final, _joined(parts), rows)


def _joined(parts: Sequence[Arrays]) -> Arrays:
    if not parts:
        return {}
    order = np.argsort(np.concatenate([part["rows"] for part in parts]))
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _calibrated(
    members: dict[str, list[Member]], weights: Blend | None, held_out: Arrays, rows: Rows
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
    labels, scores = rows.labels.take(held), np.empty(0)
    if held_out:
        if support := rows.support:
            support = support.with_cut(held_out["quantiles"], labels.targets)
            predictor = predictor.changed(support=support)
            predictor = predictor.changed(means=_means(predictor, held_out, rows))
        held_out = summaries_of(held_out, support, predictor.manifest.means)
        scores = conformal.scores(held_out, labels.targets, support)
        predictor = predictor.changed(
            tested=Scorecard.of("held-out rows", held_out, labels, support)
        )
    slicing = Slicing.fit(rows.features[rows.coverage_by]) if rows.coverage_by else None
    predictor = predictor.calibrated_by(scores, labels, rows.features.iloc[held], slicing)
    strata = predictor.manifest.strata.with_unseen_classes(rows.labels)
    return Trained(predictor.changed(strata=strata), held_out)


def _means(predictor: Predictor, held_out: Arrays, rows: Rows) -> Means | None:
    support, held, by_time = (
        predictor.manifest.support,
        held_out["rows"],
        rows.labels.times is not None,
    )
    assert support
    # A rule's forecast is what its name says.
    rules = {own[0].learner.rule for own in predictor.members.values()}
    if not predictor.manifest.blend and rules & {"last_value", "last_season"}:
        return None
    # One small split of rare, large amounts would misjudge their mean by a half.
    if not by_time and rows.folds.min() == NEVER_HELD_OUT:
        held = np.random.default_rng(0).permutation(len(rows.folds))[:ROWS_FOR_MEANS]
        held_out = predictor.combined(rows.inputs.take(held))
    if not (sound := rows.is_sound[held]).any():
        return None
    quantiles = support.of({}).bound(summaries_of(held_out, support)["quantiles"][sound])
    periods = rows.folds[held[sound]] if by_time else None
    return Means.fit(quantiles, rows.labels.targets[held[sound]], periods)
