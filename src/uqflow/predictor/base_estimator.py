"""What the classifier and the regressor share."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from uqflow.core.errors import UqflowError
from uqflow.core.progress import track
from uqflow.core.settings import Count, Settings, Task, explained
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.understand import MIN_ROWS
from uqflow.data.columns.wild_cells import without_wild_cells
from uqflow.data.splits import NEVER_HELD_OUT, Labels, calibration_size, default_folds
from uqflow.learning.learner import Arrays
from uqflow.predictor import defaults, fitting
from uqflow.predictor.candidates import (
    BLEND,
    NETWORK,
    Candidate,
    NetworkSettings,
    candidate_for,
    is_estimator,
    named,
    short_list,
)
from uqflow.predictor.inputs import group_codes, matching_columns, training_columns
from uqflow.predictor.predictor import Predictor


class CrossValidation(Settings):
    """The `options` of a method that is not one of the papers' networks."""

    folds: Count | None = Field(None, ge=2)


class BlendOptions(CrossValidation):
    members: tuple[Any, ...] | None = Field(None, min_length=1)


class UQEstimator(BaseEstimator):
    _task: ClassVar[Task]
    predictor_: Predictor

    def __init__(
        self,
        method: Any = "cdn",
        *,
        hidden: tuple[int, ...] = defaults.HIDDEN,
        steps: int | None = None,
        batch_size: int = defaults.BATCH_SIZE,
        learning_rate: float = defaults.LEARNING_RATE,
        validation_fraction: float = 0.1,
        calibration_fraction: float = 0.1,
        random_state: int | np.random.RandomState | None = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.hidden = hidden
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.calibration_fraction = calibration_fraction
        self.random_state = random_state
        self.options = options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def uncertainty(self, X: Any) -> pd.DataFrame:
        """A DataFrame of each row's `total`, `aleatoric` and `epistemic` uncertainty.

        Aleatoric uncertainty is noise in the data, and epistemic is what more data would remove.
        For classes they are entropies in nats, which add up. For numbers they are STDs, whose
        squares add up.
        """
        summaries = self._summarize(X)
        frame = self.predictor_.uncertainty(summaries)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def unfamiliar(self, X: Any) -> np.ndarray:
        """Booleans of shape (rows,): true where a prediction should not be relied on.

        Such a row lies far from the training rows, or has a new category or a new kind of gap.
        """
        features = self._features(X)
        return self.predictor_.is_unfamiliar(features)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that `uqflow.load` and `uqflow predict` read. It holds no pickle.

        A model that is already there is replaced, and a folder of anything else is refused.
        """
        check_is_fitted(self)
        self.predictor_.save(Path(path))

    def _fit(self, X: Any, targets: np.ndarray, classes: list[Any], groups: Any) -> Self:
        schema, features = training_columns(self, X)
        check_consistent_length(features, targets, groups)
        schema = schema.model_copy(update={"task": self._task, "classes": list(map(str, classes))})
        candidates, folds = self._candidates(len(targets), len(classes) or 1)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        features, kept, remarks = without_wild_cells(features, targets, schema)
        features, labels = features.iloc[kept], Labels(targets, group_codes(groups)).take(kept)

        preprocessing = Preprocessing.fit(schema, features, labels.targets)
        rows = fitting.Rows(preprocessing, features, labels, self._folds(labels, folds, seed))
        trained = {
            name: fitting.cross_validate(name, candidates[name], rows, seed)
            for name in track(candidates, "method")
        }
        predictor, _ = fitting.blend(trained, rows) if self._blends else trained.popitem()[1]
        parameters = {name: _plain(value) for name, value in self.get_params(deep=False).items()}
        facts = {"labels": classes, "parameters": parameters}
        self.predictor_ = replace(predictor, manifest=predictor.manifest.model_copy(update=facts))
        for remark in (*remarks, *predictor.manifest.warnings):
            warnings.warn(remark, stacklevel=3)
        return self

    @property
    def _blends(self) -> bool:
        return isinstance(self.method, str) and self.method == BLEND

    def _candidates(self, rows: int, outputs: int) -> tuple[dict[str, Candidate], int | None]:
        """And the number of folds, which is None for a lone network: that is fitted once."""
        shares = self.calibration_fraction, self.validation_fraction
        if not all(0 <= share < 0.5 for share in shares):
            raise UqflowError(
                "calibration_fraction and validation_fraction must be at least 0 and below 0.5, "
                f"but they are {shares[0]} and {shares[1]}."
            )
        network = NetworkSettings(
            hidden=_plain(self.hidden),
            steps=self.steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            stops_on=self.validation_fraction if rows >= MIN_ROWS else 0,
            options={} if self._blends else self.options or {},
        )
        methods = [self.method]
        if self._blends:
            with explained(BlendOptions, "options"):
                methods = list(BlendOptions(**self.options or {}).members or short_list(rows))
        candidates = {
            name: candidate_for(method, self._task, outputs, rows, network)
            for name, method in named(methods).items()
        }
        if not self._blends and next(iter(candidates.values())).learner == NETWORK:
            return candidates, None
        kind = BlendOptions if self._blends else CrossValidation
        with explained(kind, "options"):
            return candidates, kind(**self.options or {}).folds or default_folds(rows)

    def _folds(self, labels: Labels, folds: int | None, seed: int) -> np.ndarray:
        """A tiny data set is all for training."""
        rows, size = len(labels.targets), 0
        if rows >= MIN_ROWS and folds:
            return labels.folds(folds, seed)
        if rows >= MIN_ROWS and self.calibration_fraction:
            size = calibration_size(rows, self.calibration_fraction)
        return np.where(labels.first(size, seed), 0, NEVER_HELD_OUT)

    def _features(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return matching_columns(self, X, self.predictor_.schema)

    def _summarize(self, X: Any) -> Arrays:
        features = self._features(X)
        if warning := self.predictor_.gap_warning(features):
            warnings.warn(warning, stacklevel=3)
        return self.predictor_.summarize(features)


def _plain(value: Any) -> Any:
    """As JSON can hold it. A grid search passes NumPy's numbers, and a generator has no form."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not isinstance(value, str) and is_estimator(value):
        kind = value if isinstance(value, type) else type(value)
        return f"{kind.__module__}:{kind.__name__}"
    return None if isinstance(value, np.random.RandomState) else value
