"""The rules that any forecast should beat: a series repeats its last value, or its last season."""

from typing import ClassVar

import numpy as np

from uqflow.learning.learner import Arrays, Learner, Rule, Sample
from uqflow.metrics import quantiles


class LastValue(Learner):
    """Its timeline makes the forecast. It adds the past errors, taken both ways."""

    rule: ClassVar[Rule] = "last_value"

    @property
    def holds_rows(self) -> str:
        return "values of each series"

    def fit(self, sample: Sample) -> None:
        self.state = {"errors": quantiles.of_sample(np.r_[sample.y, -sample.y])}

    def predict(self, x: np.ndarray) -> Arrays:
        return {"quantiles": np.tile(self.state["errors"], (len(x), 1)), "doubt": np.zeros(len(x))}


class LastSeason(LastValue):
    rule = "last_season"
