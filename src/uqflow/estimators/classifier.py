from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from uqflow.deployment import conformal
from uqflow.errors import UqflowError
from uqflow.estimators.base import UQEstimator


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
