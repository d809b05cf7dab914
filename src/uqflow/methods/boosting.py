"""Gradient-boosted trees, by LightGBM (Ke et al. 2017).

Held-out rows choose the number of trees, and give the errors from which a regression's
distribution is made. Then it is fitted again on all rows.
"""

from functools import cached_property

import numpy as np

from uqflow.data.columns.wild_cells import is_wild
from uqflow.learning.learner import (
    EXTREME_SHARE,
    Arrays,
    Learner,
    Sample,
    as_bytes,
    class_summaries,
)
from uqflow.learning.targets import Warp, fit_errors, with_errors
from uqflow.methods.lightgbm_library import booster_of, lightgbm

MAX_ROUNDS, PATIENCE = 1500, 40
FEWEST_EXTREMES, PRIOR_ROWS = 3, 0.2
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
            "min_data_in_leaf": min(int(np.clip(rows // 100, 2, 15)), sample.largest_leaf),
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
        self.state = _head_starts(x, y, self.classes) if self.classes else {}
        start = self._start(x) if self.state else None
        data = lightgbm.Dataset(x, t, init_score=start, params=settings)
        splits = list(sample.inner_splits())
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

    def _start(self, x: np.ndarray) -> np.ndarray:
        columns, sides, edges = self.state["extremes"].T
        is_extreme = sides * x[:, columns.astype(int)] > sides * edges
        logits = self.state["starts"][np.c_[is_extreme, np.ones(len(x))].argmax(1)]
        return logits if self.classes > 2 else logits @ [-1, 1]

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return booster_of(self.state["trees"].tobytes().decode())

    def predict(self, x: np.ndarray) -> Arrays:
        outputs = np.asarray(self._booster.predict(x, raw_score=True, num_threads=1))
        if not self.classes:
            return with_errors(self.state, outputs)
        if "starts" in self.state:
            outputs = outputs + self._start(x)
        return class_summaries((outputs if self.classes > 2 else np.outer(outputs, [0, 1]))[None])


def _head_starts(x: np.ndarray, y: np.ndarray, classes: int) -> Arrays:
    """The class shares among each column's extremes, and last among all rows, as logits.

    Boosting stops when the many ordinary rows are fitted, long before a few extreme ones are.
    """
    shares, extremes, starts = np.bincount(y, None, classes) / len(y), [], []
    for column, values in enumerate(x.T):
        if (wild := is_wild(values, EXTREME_SHARE)).any():
            for side in (-1, 1):
                inner = (side * values[~wild]).max()
                if (rows := side * values > inner).sum() >= FEWEST_EXTREMES:
                    extremes.append(
                        (column, side, side * (inner + (side * values[rows]).min()) / 2)
                    )
                    starts.append(np.bincount(y[rows], None, classes) + PRIOR_ROWS * shares)
    if not extremes:
        return {}
    return {"extremes": np.array(extremes, float), "starts": np.log([*starts, shares])}
