"""A user's scikit-learn estimator or pipeline. It is saved by skops, and never by pickle."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from uqflow.core.errors import UqflowError
from uqflow.core.lazy import resolve
from uqflow.learning.learner import Arrays, Learner, Sample, class_summaries
from uqflow.learning.targets import Warp, fit_errors, with_errors
from uqflow.methods import scikit_files
from uqflow.metrics.temperature import fit_temperature

COLUMN_READERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


class ScikitLearn(Learner):
    """Its one setting, `estimator`, is an instance, or the `module:name` of one or of a class."""

    @cached_property
    def estimator(self) -> Any:
        if "estimator" in self.state:
            return scikit_files.restored(self.state)
        return clone(instance_of(self.settings["estimator"]))

    @property
    def reads_columns(self) -> bool:
        parts = self.estimator.get_params().values()
        return any(isinstance(part, COLUMN_READERS) for part in parts)

    def fit(self, sample: Sample) -> None:
        estimator, x, y = self.estimator, sample.x, sample.y
        self.settings["estimator"] = type(estimator).__name__
        unseeded = (name for name, value in estimator.get_params().items() if value is None)
        seeds = {name: sample.seed % 2**31 for name in unseeded if name.endswith("random_state")}
        estimator.set_params(**seeds)
        if not hasattr(estimator, "predict_proba"):
            outputs, truth = [], []
            for train, held in sample.inner_splits():
                trial = clone(estimator).fit(x.take(train, 0), y[train])
                outputs.append(self._outputs(trial, x.take(held, 0)))
                truth.append(y[held])
            self.state = self._calibration(np.concatenate(outputs), np.concatenate(truth))
        estimator.fit(x, y)
        self.state["rows"] = np.array([len(y)])

    def _calibration(self, outputs: np.ndarray, y: np.ndarray) -> Arrays:
        if self.classes:
            return {"temperature": np.array([max(fit_temperature(softmax(outputs, 1), y), 0.1)])}
        return fit_errors(Warp(0, 0, 0, 1, 0), outputs, y - outputs)

    def _outputs(self, estimator: Any, x: Any) -> np.ndarray:
        """A regressor's predictions, or the scores of a classifier that gives no probabilities."""
        if not self.classes:
            return np.ravel(estimator.predict(x)).astype(float)
        if not hasattr(estimator, "decision_function"):
            return np.eye(self.classes)[estimator.predict(x)]
        scores = estimator.decision_function(x)
        scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
        outputs = np.tile(scores.min(1, keepdims=True) - 1, self.classes)
        outputs[:, estimator.classes_] = scores
        return outputs

    def predict(self, x: Any) -> Arrays:
        with scikit_files.explained(self.state):
            return self._predict(x)

    def _predict(self, x: Any) -> Arrays:
        if not self.classes:
            return with_errors(self.state, self._outputs(self.estimator, x))
        if "temperature" in self.state:
            return class_summaries(
                self._outputs(self.estimator, x)[None] / self.state["temperature"]
            )
        # A probability of exactly 0 would make one wrong row infinitely costly.
        floor = 1 / (self.state["rows"] * self.classes)
        return class_summaries(np.log(self.estimator.predict_proba(x) + floor)[None])

    def stored(self) -> Arrays:
        if "estimator" in self.state:  # It keeps the versions that it was fitted under.
            return self.state
        return self.state | scikit_files.stored(self.estimator)


def instance_of(estimator: Any) -> Any:
    found = resolve(estimator) if isinstance(estimator, str) else estimator
    try:
        return found() if isinstance(found, type) else found
    except TypeError as error:
        raise UqflowError(
            f"{found.__name__} needs arguments ({error}). Give an instance of it instead."
        ) from error
