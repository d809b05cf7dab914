"""Gradient-boosted trees, by LightGBM (Ke et al. 2017).

Held-out rows choose the number of trees, and give the errors from which a regression's
distribution is made. Then it is fitted again on all rows.
"""

from functools import cached_property

import numpy as np

from uqflow.learning.learner import Arrays, Learner, Sample, as_bytes, class_summaries
from uqflow.learning.targets import Warp, fit_errors, with_errors
from uqflow.methods.lightgbm_library import booster_of, lightgbm

MAX_ROUNDS, PATIENCE = 1500, 40
SETTINGS = {
    "learning_rate": 0.06,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1.0,
    "max_bin": 127,
    "min_data_in_bin": 1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


class Boosting(Learner):
    def fit(self, sample: Sample) -> None:
        x, y, rows = sample.x, sample.y, len(sample.y)
        settings = SETTINGS | {
            "seed": sample.seed % 2**31,
            "num_leaves": int(np.clip(rows**0.5 / 4, 6, 96)),
            "min_data_in_leaf": int(np.clip(rows // 100, 2, 15)),
            "objective": "binary" if self.classes else "regression",
        }
        if rows < 10:
            settings["bagging_freq"] = 0
        if self.classes > 2:
            settings |= {"objective": "multiclass", "num_class": self.classes}
            # Each class has trees of its own, so many classes must make do with fewer.
            if self.classes > 10:
                settings |= {"learning_rate": 0.12, "feature_fraction": 0.2}
        warp = Warp.plain(y) if self.classes else Warp.fit(y)
        t = y if self.classes else warp.apply(y)
        data, splits = lightgbm.Dataset(x, t, params=settings), list(sample.inner_splits())
        stopping = lightgbm.early_stopping(
            PATIENCE, verbose=False, min_delta=1e-4 * bool(self.classes)
        )
        trials = lightgbm.cv(
            settings, data, MAX_ROUNDS, splits, callbacks=[stopping], return_cvbooster=True
        )["cvbooster"]
        assert isinstance(trials, lightgbm.CVBooster)
        rounds = trials.best_iteration if trials.best_iteration > 0 else MAX_ROUNDS
        if not self.classes:
            predicted = np.concatenate(
                [
                    np.asarray(trial.predict(x[held], num_iteration=rounds, num_threads=1))
                    for trial, (_, held) in zip(trials.boosters, splits, strict=True)
                ]
            )
            truth = np.concatenate([t[held] for _, held in splits])
            self.state = fit_errors(warp, predicted, truth - predicted)
        booster = lightgbm.train(settings, data, round(1.1 * rounds))
        self.state["trees"] = as_bytes(booster.model_to_string().encode())

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return booster_of(self.state["trees"].tobytes().decode())

    def predict(self, x: np.ndarray) -> Arrays:
        outputs = np.asarray(self._booster.predict(x, raw_score=True, num_threads=1))
        if not self.classes:
            return with_errors(self.state, outputs)
        return class_summaries((outputs if self.classes > 2 else np.outer(outputs, [0, 1]))[None])
