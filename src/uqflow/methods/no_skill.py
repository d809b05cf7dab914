"""Guessing: the training targets' class shares or quantiles, whatever the inputs are."""

import numpy as np

from uqflow.learning.learner import Arrays, Learner, Sample, class_summaries
from uqflow.metrics import quantiles


class NoSkill(Learner):
    rule = None

    def fit(self, sample: Sample) -> None:
        y = sample.y
        self.state = {
            "guess": np.log(np.bincount(y) + 1) if self.classes else quantiles.of_sample(y)
        }

    def predict(self, x: np.ndarray) -> Arrays:
        guesses = np.tile(self.state["guess"], (len(x), 1))
        if self.classes:
            return class_summaries(guesses[None])
        return {"quantiles": guesses, "doubt": np.zeros(len(x))}
