"""A user's scikit-learn estimator or pipeline. It is saved by skops, and never by pickle."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from uqflow.core.errors import UqflowError
from uqflow.core.lazy import resolve
from uqflow.learning.learner import Arrays, Learner, Sample, class_summaries
from uqflow.learning.targets import Warp, fit_errors, with_errors
from uqflow.methods import scikit_files
from uqflow.metrics.temperature import fit_temperature

COLUMN_READERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
KEPT_ROWS = {
    **dict.fromkeys(("_fit_X", "X_fit_", "X_train_", "X_"), "the training rows themselves"),
    "support_vectors_": "some of the training rows",
    "tree_": "the targets of single rows, in the leaves of its trees",
    "vocabulary_": "the words of the training rows",
    "categories_": "every label of the training rows",
}


class ScikitLearn(Learner):
    """Its one setting, `estimator`, is an instance, or the `module:name` of one or of a class."""

    is_the_users = True

    @cached_property
    def estimator(self) -> Any:
        if "estimator" in self.state:
            return scikit_files.restored(self.state)
        return clone(instance_of(self.settings["estimator"]))

    @property
    def reads_columns(self) -> bool:
        parts = self.estimator.get_params().values()
        return any(isinstance(part, COLUMN_READERS) for part in parts)

    @property
    def holds_rows(self) -> str | None:
        """By the attributes in which scikit-learn's estimators keep them."""
        pending, seen = [self.estimator], set()
        while pending:
            if isinstance(part := pending.pop(), list | tuple):
                pending += part
            elif isinstance(part, BaseEstimator):
                seen |= vars(part).keys()
                pending += vars(part).values()
        return next((what for name, what in KEPT_ROWS.items() if name in seen), None)

    def fit(self, sample: Sample) -> None:
        self.settings["double"] = True
        estimator, x, y = self.estimator, self._inputs(sample.x), sample.y
        self.settings["estimator"] = type(estimator).__name__
        unseeded = (name for name, value in estimator.get_params().items() if value is None)
        seeds = {name: sample.seed % 2**31 for name in unseeded if name.endswith("random_state")}
        # One score for each pair of classes says nothing of a class. Predictions are the same.
        pairs = [
            name for name in estimator.get_params() if name.endswith("decision_function_shape")
        ]
        estimator.set_params(**seeds | dict.fromkeys(pairs, "ovr"))
        self.settings |= {"offset": sample.offset, "labels": list(sample.labels)}
        own = np.array(sample.labels)[y] if self.classes else sample.y + sample.offset
        if not hasattr(estimator, "predict_proba"):
            outputs, truth = [], []
            for train, held in sample.inner_splits():
                trial = clone(estimator).fit(x.take(train, 0), own[train])
                outputs.append(self._outputs(trial, x.take(held, 0)))
                truth.append(y[held])
            self.state = self._calibration(np.concatenate(outputs), np.concatenate(truth))
        estimator.fit(x, own)
        self.state["rows"] = np.array([len(y)])

    def _inputs(self, x: Any) -> Any:
        """An estimator rounds the target to its inputs' precision. Earlier models had single."""
        return x.astype(float) if self.settings.get("double") and isinstance(x, np.ndarray) else x

    def _calibration(self, outputs: np.ndarray, y: np.ndarray) -> Arrays:
        if self.classes:
            return {"temperature": np.array([max(fit_temperature(softmax(outputs, 1), y), 0.1)])}
        return fit_errors(Warp(0, 0, 0, 1, 0), outputs, y - outputs)

    def _outputs(self, estimator: Any, x: Any) -> np.ndarray:
        """A regressor's predictions, or the scores of a classifier that gives no probabilities."""
        if not self.classes:
            return np.ravel(estimator.predict(x)).astype(float) - self.settings.get("offset", 0)
        if not hasattr(estimator, "decision_function"):
            return np.eye(self.classes)[self._codes(estimator.predict(x))]
        scores = estimator.decision_function(x)
        scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
        outputs = np.tile(scores.min(1, keepdims=True) - 1, self.classes)
        outputs[:, self._codes(estimator.classes_)] = scores
        return outputs

    def _codes(self, labels: np.ndarray) -> np.ndarray:
        """Before format 3, an estimator was fitted on the codes themselves."""
        known = self.settings.get("labels")
        return labels if known is None else pd.Index(known).get_indexer(labels)

    def predict(self, x: Any) -> Arrays:
        with scikit_files.blaming_versions(self.state):
            return self._predict(self._inputs(x))

    def _predict(self, x: Any) -> Arrays:
        if not self.classes:
            return with_errors(self.state, self._outputs(self.estimator, x))
        if "temperature" in self.state:
            return class_summaries(
                self._outputs(self.estimator, x)[None] / self.state["temperature"]
            )
        # A probability of exactly 0 would make one wrong row infinitely costly.
        floor = 1 / (self.state["rows"] * self.classes)
        order = self._codes(self.estimator.classes_).argsort()
        return class_summaries(np.log(self.estimator.predict_proba(x)[:, order] + floor)[None])

    def stored(self) -> Arrays:
        if "estimator" in self.state:  # It keeps the versions that it was fitted under.
            return self.state
        return self.state | scikit_files.stored(self.estimator)


def wanted_columns(estimator: Any) -> set[str | int]:
    """The names and positions by which its column transformers pick columns."""
    wanted: set[str | int] = set()
    for part in instance_of(estimator).get_params().values():
        for *_, columns in part.transformers if isinstance(part, ColumnTransformer) else ():
            if isinstance(columns, slice):
                wanted |= {columns.start or 0, columns.stop or 0}
            elif not callable(columns):
                wanted |= set(np.ravel(np.array(columns, object)).tolist())
    return wanted


def instance_of(estimator: Any) -> Any:
    found = resolve(estimator) if isinstance(estimator, str) else estimator
    try:
        return found() if isinstance(found, type) else found
    except TypeError as error:
        raise UqflowError(
            f"{found.__name__} needs arguments ({error}). Give an instance of it instead."
        ) from error
