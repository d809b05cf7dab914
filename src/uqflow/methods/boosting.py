"""Gradient-boosted trees, by LightGBM (Ke et al. 2017).

Held-out rows choose the number of trees, and give the errors from which a regression's
distribution is made. Then it is fitted again on all rows.

A regression on a large table needs neither many small steps nor that second fit. Its trees start
from a ridge regression, if that helps, since they are slow to trace a straight line.
"""

from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from uqflow.core.deadline import stop_if_late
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
from uqflow.metrics.quantiles import WEIGHTS, crps
from uqflow.metrics.regression import rmse

MAX_ROUNDS, PATIENCE, LARGE_PATIENCE = 1500, 40, 30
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
LARGE_TABLE, HELD_SHARE, PILOT_ROWS, PILOT_ROUNDS = 10_000, 0.1, 10_000, 25
ON_LARGE_TABLES = {"learning_rate": 0.12, "bagging_freq": 0, "max_bin": 511, "num_leaves": 32}
IN_PILOTS = {"learning_rate": 0.3, "feature_fraction": 1, "num_leaves": 16}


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
        warp, splits = Warp.plain(y) if self.classes else Warp.fit(y), list(sample.inner_splits())
        self.state = _head_starts(x, y, self.classes) if self.classes else {}
        if is_large := not self.classes and len(sample.distinct) > LARGE_TABLE:
            settings |= ON_LARGE_TABLES
            if not (is_held := sample.places < HELD_SHARE).all():
                splits = [(np.flatnonzero(~is_held), sample.distinct[is_held[sample.distinct]])]
            warp, self.state = _best_start(x, y, *splits[0], settings | IN_PILOTS)
        t, line = y if self.classes else warp.apply(y), _line(self.state, x)
        start = self._start(x) if "starts" in self.state else None
        data = lightgbm.Dataset(x, t - line, init_score=start, params=settings)
        patience = LARGE_PATIENCE if is_large else PATIENCE
        stopping = lightgbm.early_stopping(
            patience, verbose=False, min_delta=1e-4 * bool(self.classes)
        )
        trials = lightgbm.cv(
            settings,
            data,
            MAX_ROUNDS,
            splits,
            callbacks=[stopping, _in_time],
            return_cvbooster=True,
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
            held = np.concatenate([held for _, held in splits])
            predicted += line[held]
            self.state |= fit_errors(warp, predicted, t[held] - predicted)
        if is_large and not sample.by_time:
            trees = trials.boosters[0].model_to_string(rounds)
        else:
            last = lightgbm.train(settings, data, round(1.1 * rounds), callbacks=[_in_time])
            trees = last.model_to_string()
        self.state["trees"] = as_bytes(trees.encode())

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
            return with_errors(self.state, outputs + _line(self.state, x))
        if "starts" in self.state:
            outputs = outputs + self._start(x)
        return class_summaries((outputs if self.classes > 2 else np.outer(outputs, [0, 1]))[None])


def _in_time(_: object) -> None:
    stop_if_late()


def _line(state: Arrays, x: np.ndarray) -> np.ndarray:
    """Past the training range it is flat, as the trees are."""
    if "slopes" not in state:
        return np.zeros(len(x))
    return x.clip(*state["range"]) @ state["slopes"] + state["intercept"]


def _best_start(
    x: np.ndarray, y: np.ndarray, train: np.ndarray, held: np.ndarray, settings: dict[str, Any]
) -> tuple[Warp, Arrays]:
    """The target's scale, and a line or none, under which a few quick trees do best.

    A skewed input can skew a target whose noise is even, and logarithms then cost accuracy.
    """
    from sklearn.linear_model import Ridge

    few = np.random.default_rng(0).permutation(train)[:PILOT_ROWS]
    data = lightgbm.Dataset(x[few], y[few], params=settings).construct()

    def trials(warp: Warp) -> Iterator[tuple[float, Warp, Arrays]]:
        t = warp.apply(y)
        ridge = Ridge().fit(x[train].astype(float), t[train])
        line = {"slopes": ridge.coef_, "intercept": np.array([ridge.intercept_])}
        for state in ({}, line | {"range": np.array([x.min(0), x.max(0)])}):
            data.set_label(t[few] - _line(state, x[few]))
            pilot = lightgbm.train(settings, data, PILOT_ROUNDS)
            predicted = _line(state, x[held]) + pilot.predict(x[held], num_threads=1)
            errors = fit_errors(warp, predicted, t[held] - predicted)
            found = with_errors(errors, predicted)["quantiles"]
            # The CRPS alone hardly notices the large values, where the choices differ most.
            yield crps(found, y[held]).mean() * rmse(y[held], found @ WEIGHTS), warp, state

    return min((each for warp in Warp.choices(y) for each in trials(warp)), key=itemgetter(0))[1:]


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
