"""The rows that a model learns from, with all that its methods and folds share."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.wild_cells import mistyped_targets
from uqflow.data.columns.word_effects import WordEffects
from uqflow.data.copies import Fingerprints, distinct_rows
from uqflow.data.prepared import Prepared
from uqflow.data.splits import FOLDS, NEVER_HELD_OUT, Labels
from uqflow.learning.forecasting.timeline import Fitted, Timeline
from uqflow.learning.learner import Rule
from uqflow.metrics.support import Support
from uqflow.predictor.calibration.reach import Reach
from uqflow.predictor.familiarity import Familiarity
from uqflow.predictor.fitting.schedule import ALL, SAMPLE
from uqflow.predictor.members import Inputs
from uqflow.predictor.profile import Profile

SAMPLED_ROWS, SAMPLED_HELD_ROWS = 4000, 2000


@dataclass(frozen=True)
class TrainingRows:
    """The rows to learn from."""

    preprocessing: Preprocessing
    features: pd.DataFrame
    labels: Labels
    folds: np.ndarray
    """The fold that holds each row out."""
    coverage_by: str | None = None

    _timelines: dict[tuple[str, Rule], Fitted] = field(default_factory=dict, repr=False)
    _words: dict[bytes, tuple[WordEffects, np.ndarray]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, prepared: Prepared, folds: np.ndarray, coverage_by: str | None = None) -> Self:
        features, labels = prepared.features.iloc[prepared.train], prepared.labels
        return cls(
            prepared.preprocessing, features, labels.take(prepared.train), folds, coverage_by
        )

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
        own = TrainingRows(self.preprocessing, features, labels, labels.folds(FOLDS, seed=0))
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

    def words(self, train: np.ndarray, y: np.ndarray) -> tuple[WordEffects, np.ndarray]:
        """With those rows' inputs. All methods that fit them to this `y` share both."""
        if (key := train.tobytes() + y.tobytes()) not in self._words:
            inputs, labels = self.inputs, self.labels.take(train)
            others, places = self.preprocessing.beside_terms(inputs.x[train]), labels.places(0)
            self._words[key] = WordEffects.fit(
                inputs.terms.take(train), others, y, places, labels.times is not None
            )
        return self._words[key]

    def split(self, fold: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows to fit on, and those held out. By time, only earlier rows are fitted on."""
        if fold == ALL:
            return np.arange(len(self.folds)), np.arange(0)
        if fold == SAMPLE:
            train, held = map(np.random.default_rng(0).permutation, self.split("0"))
            if self.labels.times is not None:
                train = train[np.argsort(-self.labels.times[train], kind="stable")]
            return np.sort(train[:SAMPLED_ROWS]), np.sort(held[:SAMPLED_HELD_ROWS])
        is_held = self.folds == int(fold)
        is_later = (self.folds < int(fold)) & (self.folds != NEVER_HELD_OUT)
        is_unused = is_held | is_later if self.labels.times is not None else is_held
        return np.flatnonzero(~is_unused), np.flatnonzero(is_held)
