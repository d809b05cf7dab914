"""Fitting and calibrating. `compare`'s jobs and the estimators all go through these functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uqflow.core.seeds import derive_seed
from uqflow.core.threads import one_blas_thread
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.copies import Fingerprints, distinct_rows
from uqflow.data.splits import FOLDS, NEVER_HELD_OUT, Labels
from uqflow.learning.learner import Arrays, Sample
from uqflow.methods.no_skill import NoSkill
from uqflow.metrics import conformal
from uqflow.metrics.quantiles import Support
from uqflow.predictor.blending import Blend
from uqflow.predictor.candidates import ALL, Candidate, folds_to_fit
from uqflow.predictor.drift import Profile
from uqflow.predictor.familiarity import Familiarity
from uqflow.predictor.guarantees import Strata
from uqflow.predictor.manifest import Manifest
from uqflow.predictor.member_files import learner_class
from uqflow.predictor.members import Member
from uqflow.predictor.predictor import Predictor, checked, summaries_of
from uqflow.predictor.scorecard import Scorecard
from uqflow.predictor.slices import Slicing


@dataclass(frozen=True)
class Rows:
    """The rows to learn from."""

    preprocessing: Preprocessing
    features: pd.DataFrame
    labels: Labels
    folds: np.ndarray
    """The fold that holds each row out."""
    coverage_by: str | None = None

    @cached_property
    def x(self) -> np.ndarray:
        return self.preprocessing.encoder.transform(self.features)

    @cached_property
    def support(self) -> Support | None:
        return None if self.preprocessing.table.classes else Support.fit(self.labels.targets)

    @cached_property
    def portrait(self) -> dict[str, Any]:
        """What a model keeps of these rows, to tell later ones from them."""
        schema, encoder = self.preprocessing.table, self.preprocessing.encoder
        distinct = np.arange(len(self.folds))[distinct_rows(self.labels.copies)]
        features, labels = self.features.iloc[distinct], self.labels.take(distinct)
        # Folds of its own, because a model that is fitted once holds few rows out.
        own = Rows(self.preprocessing, features, labels, labels.folds(FOLDS, seed=0))
        splits = [own.split(str(fold)) for fold in range(own.folds.max() + 1)]
        if len(distinct) < 2 * FOLDS or own.folds.max() < 1:
            splits = [(np.arange(len(distinct)),) * 2]
        return {
            "familiarity": Familiarity.of_table(features, encoder, splits),
            "profile": Profile.fit(features, schema, labels.groups),
            "trained_on": Fingerprints.of(features),
        }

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
    labels, classes = rows.labels.take(train), len(rows.preprocessing.table.classes)
    y, present = rows.preprocessing.targets(labels.targets), np.arange(0)
    if classes:
        present, y = np.unique(y, return_inverse=True)
    kind = NoSkill if len(present) == 1 else learner_class(candidate.learner)
    learner = kind(len(present), {} if kind is NoSkill else candidate.settings)
    x = rows.features.iloc[train] if learner.reads_columns else rows.x[train]
    seed = derive_seed(seed, fold)
    # NumPy's threads and torch's would spin against each other, many times slower than one.
    with one_blas_thread():
        learner.fit(Sample(x, y, labels.places(seed), seed, device, checkpoint, labels.is_repeat))
        member = Member(learner, present.tolist(), len(train))
        if not len(held):
            return Fit(member, {})
        found = member.predict(rows.x[held], rows.features.iloc[held], classes)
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
    if "quantiles" in held_out:
        held_out["quantiles"] += rows.preprocessing.offset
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
        return Blend.fit(among(chosen), rows.labels.targets[held[chosen]], rows.support)

    folds = rows.folds[held]
    parts = [
        fitted_on(folds != fold).combine(among(folds == fold)) | {"rows": held[folds == fold]}
        for fold in np.unique(folds)
    ]
    final = fitted_on(np.arange(len(held)))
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
    support, scores, tested = rows.support, [], None
    held = held_out.get("rows", np.arange(0))
    labels = rows.labels.take(held)
    slicing = Slicing.fit(rows.features[rows.coverage_by]) if rows.coverage_by else None
    if held_out:
        y = labels.targets
        if support:
            support = support.with_cut(held_out["quantiles"], y)
        held_out = summaries_of(held_out, support)
        scores = conformal.scores(held_out, y, support).tolist()
        tested = Scorecard.of("held-out rows", held_out, labels, support)
    warnings = {
        name: f"{name}: {member.learner.warning}"
        for name, own in members.items()
        for member in own
        if member.learner.warning
    }
    manifest = Manifest(
        preprocessing=rows.preprocessing,
        calibration=scores,
        strata=Strata.of(labels, rows.features.iloc[held], slicing).with_unseen_classes(
            rows.labels
        ),
        tested=tested,
        support=support,
        flags_new_gaps=True,
        blend=weights,
        warnings=list(warnings.values()),
        **rows.portrait,
    )
    return Trained(Predictor(members, manifest), held_out)
