"""What the classifier and the regressor share."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted
from threadpoolctl import threadpool_limits

from uqflow.core.errors import UqflowError
from uqflow.core.settings import Task, explained
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.understand import MIN_ROWS
from uqflow.data.splits import calibration_size, stratified_order
from uqflow.learning.catalog import Budget, record_of
from uqflow.learning.options import MethodOptions
from uqflow.learning.recipe import Network, Observation, Recipe, Shape, Training
from uqflow.learning.training.fit import fit
from uqflow.learning.training.session import Batch, TrainingData
from uqflow.metrics.scoring import Summaries
from uqflow.predictor import defaults
from uqflow.predictor.inputs import matching_columns, training_columns
from uqflow.predictor.predictor import Predictor

AUXILIARY_STD, AUXILIARY_ROWS = 3.0, 5000


class UQEstimator(BaseEstimator):
    _task: ClassVar[Task]
    predictor_: Predictor

    def __init__(
        self,
        method: str = "cdn",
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
        """Each row's `total`, `aleatoric` and `epistemic` uncertainty: entropies, or STDs."""
        summaries = self._summarize(X)
        frame = self.predictor_.uncertainty(summaries)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that `uqflow.load` and `uqflow predict` read."""
        check_is_fitted(self)
        self.predictor_.save(Path(path))

    def _fit(self, X: Any, targets: np.ndarray, labels: list[Any]) -> Self:
        schema, features = training_columns(self, X)
        check_consistent_length(features, targets)
        schema = schema.model_copy(update={"task": self._task, "classes": list(map(str, labels))})
        recipe, options = self._recipe(len(targets))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rng = np.random.default_rng(seed)
        calibration, validation, train = self._split(targets, len(labels), rng)

        preprocessing = Preprocessing.fit(schema, features.iloc[train], targets[train])
        x = torch.from_numpy(preprocessing.encoder.transform(features))
        y = torch.tensor(preprocessing.targets(targets), dtype=torch.long if labels else x.dtype)
        auxiliary = None
        if options.needs_auxiliary:
            noise = rng.standard_normal((AUXILIARY_ROWS, x.shape[1]), np.float32)
            auxiliary = AUXILIARY_STD * torch.from_numpy(noise)
        stops_on = Batch(x[validation], y[validation]) if len(validation) else None
        data = TrainingData(Batch(x[train], y[train]), stops_on, auxiliary)
        # NumPy's threads and torch's would spin against each other, many times slower than one.
        with torch.enable_grad(), threadpool_limits(1, "blas"):
            shape = Shape(task=self._task, inputs=x.shape[1], classes=len(labels))
            fitted = fit(recipe, shape, data, seed)

        self.predictor_ = Predictor.calibrated(
            fitted,
            x[train].numpy(),
            (x[calibration].numpy(), y[calibration].numpy()),
            preprocessing=preprocessing,
            draws=defaults.DRAWS,
            seed=seed,
            labels=labels,
            parameters={name: _plain(value) for name, value in self.get_params().items()},
        )
        return self

    def _recipe(self, rows: int) -> tuple[Recipe, MethodOptions]:
        record = record_of(self.method)
        options_type = record.options
        if self._task not in options_type.tasks:
            raise UqflowError(f"{self.method} does not do {self._task}. Choose another method.")
        with explained(Network):
            network = Network(hidden=_plain(self.hidden))
        with explained(Training):
            rates = {"batch_size": self.batch_size, "learning_rate": self.learning_rate}
            training = Training(**defaults.default_training(rows, self.steps) | rates)
        preset = defaults.default_options(record, Budget(rows, training.steps))
        with explained(options_type, "options"):
            options = options_type.for_task(self._task, preset | (self.options or {}))
        recipe = Recipe(
            method=self.method,
            implementation=record.model,
            options=options.model_dump(mode="json"),
            network=network,
            training=training,
            observation=Observation(variance=defaults.default_noise(record)),
        )
        return recipe, options

    def _split(
        self, targets: np.ndarray, classes: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Calibration, validation and training rows. A tiny data set is all for training."""
        shares = self.calibration_fraction, self.validation_fraction
        if not all(0 <= share < 0.5 for share in shares):
            raise UqflowError(
                "calibration_fraction and validation_fraction must be at least 0 and below 0.5, "
                f"but they are {shares[0]} and {shares[1]}."
            )
        rows, sizes = len(targets), [0, 0]
        if rows >= MIN_ROWS:
            sizes = [calibration_size(rows, shares[0]) if shares[0] else 0, round(shares[1] * rows)]
        ends = np.minimum(np.cumsum(sizes), rows - classes)
        return np.split(stratified_order(targets, rng), ends)

    def _summarize(self, X: Any) -> Summaries:
        check_is_fitted(self)
        return self.predictor_.summarize(matching_columns(self, X, self.predictor_.schema))


def _plain(value: Any) -> Any:
    """As JSON can hold it. A grid search passes NumPy's numbers, and a generator has no form."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, np.random.RandomState) else value
