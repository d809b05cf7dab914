from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, validate_data

from uqflow.deployment import conformal
from uqflow.estimators.base import UQEstimator
from uqflow.metrics.scoring import uncertainties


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
