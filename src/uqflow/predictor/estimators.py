"""The scikit-learn estimators, and `load`. Import them from `uqflow`."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from uqflow.core.errors import UqflowError
from uqflow.metrics import conformal
from uqflow.metrics.scoring import uncertainties
from uqflow.predictor.base_estimator import UQEstimator
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.winner import chosen_model


class UQClassifier(ClassifierMixin, UQEstimator):
    """A neural classifier under any of uqflow's methods. docs/python.md lists its arguments."""

    _task = "classification"
    classes_: np.ndarray

    def fit(self, X: Any, y: Any) -> Self:
        y = validate_data(self, y=y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            found = "one class" if len(classes) else "no class"
            raise UqflowError(f"y holds {found}. Give rows of at least two.")
        self._fit(X, codes, classes.tolist())
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self._summarize(X)["log_probs"])

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def predict_set(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Which of `classes_` are in each row's conformal set, as (rows, classes) of bool."""
        summaries = self._summarize(X)
        return conformal.label_sets(summaries, self.predictor_.threshold(level))


class UQRegressor(RegressorMixin, UQEstimator):
    """A neural regressor under any of uqflow's methods. docs/python.md lists its arguments."""

    _task = "regression"

    def fit(self, X: Any, y: Any) -> Self:
        y = check_array(validate_data(self, y=y), ensure_2d=False, dtype=float, input_name="y")
        return self._fit(X, y, [])

    def predict(
        self, X: Any, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The STD is that of a new observation: it includes the noise."""
        summaries = self._summarize(X)
        if return_std:
            return summaries["mean"], uncertainties(summaries)["total_std"]
        return summaries["mean"]

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Each row's conformal interval, as (rows, 2)."""
        summaries = self._summarize(X)
        return conformal.intervals(summaries, self.predictor_.threshold(level))


def load(path: str | os.PathLike[str]) -> UQClassifier | UQRegressor:
    """A fitted estimator, from `save`'s folder, a comparison's folder, or one of its models."""
    predictor = Predictor.load(chosen_model(Path(path)))
    schema, manifest, recipe = predictor.schema, predictor.manifest, predictor.fitted.recipe
    parameters: dict[str, Any] = manifest.parameters or {
        "method": recipe.method,
        "options": recipe.options,
        **recipe.training.model_dump(include={"steps", "batch_size", "learning_rate"}),
    }
    estimator = (UQClassifier if schema.classes else UQRegressor)(**parameters)
    estimator.hidden = recipe.network.hidden
    estimator.predictor_ = predictor
    if isinstance(estimator, UQClassifier):
        estimator.classes_ = np.array(manifest.labels or schema.classes)
    names = [column.name for column in schema.columns if column.role == "feature"]
    estimator.n_features_in_ = len(names)
    if schema.has_header and not schema.images:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    return estimator
