"""Ridge or logistic regression, with the penalty that predicts held-out rows best.

Ridge's leave-one-out errors are e_i / (1 - h_i), for leverage h. They choose the penalty and the
target's scale, and their quantiles, widened by sqrt(1 + h(x)), give the distribution.
"""

import warnings

import numpy as np
from scipy.special import log_softmax

from uqflow.learning.learner import Arrays, Learner, Sample, class_summaries, soft_clip
from uqflow.learning.targets import Warp, fit_errors, with_errors

RIDGES = np.logspace(-5, 4, 19)
INVERSE_PENALTIES = (0.01, 0.05, 0.25, 1.5, 10.0, 100.0)
FARTHEST, ABSENT_LOGIT = 1e2, -10.0


class Linear(Learner):
    def fit(self, sample: Sample) -> None:
        x = _inputs(sample.x)
        self.state = self._fit_logistic(x, sample) if self.classes else _fit_ridge(x, sample.y)

    def predict(self, x: np.ndarray) -> Arrays:
        x, state = _inputs(x), self.state
        if self.classes:
            return class_summaries((x @ state["weights"] + state["bias"])[None])
        x -= state["centre"]
        leverage = np.square(x @ state["whitening"]).sum(1)
        return with_errors(state, x @ state["weights"], np.sqrt(1 + leverage))

    def _fit_logistic(self, x: np.ndarray, sample: Sample) -> Arrays:
        y, best, best_loss = sample.y, INVERSE_PENALTIES[0], np.inf
        for inverse_penalty in INVERSE_PENALTIES:
            loss = 0.0
            for train, held in sample.inner_splits():
                trial = self._logistic(x[train], y[train], inverse_penalty)
                log_probs = log_softmax(x[held] @ trial["weights"] + trial["bias"], 1)
                loss -= log_probs[np.arange(len(held)), y[held]].sum()
            if loss >= best_loss:
                break
            best, best_loss = inverse_penalty, loss
        return self._logistic(x, y, best)

    def _logistic(self, x: np.ndarray, y: np.ndarray, inverse_penalty: float) -> Arrays:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        present = np.unique(y)
        weights, bias = np.zeros((x.shape[1], self.classes)), np.full(self.classes, ABSENT_LOGIT)
        bias[present] = 0
        if len(present) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = LogisticRegression(C=inverse_penalty, max_iter=200).fit(x, y)
            fitted = present[-len(model.coef_) :]
            weights[:, fitted], bias[fitted] = model.coef_.T, model.intercept_
        return {"weights": weights, "bias": bias}


def _inputs(x: np.ndarray) -> np.ndarray:
    return soft_clip(x.astype(float), FARTHEST)


def _fit_ridge(x: np.ndarray, y: np.ndarray) -> Arrays:
    centre = x.mean(0)
    u, s, vt = np.linalg.svd(x - centre, full_matrices=False)
    kept = s[:, None] ** 2 / (s[:, None] ** 2 + RIDGES)
    unexplained = np.maximum(1 - 1 / len(y) - u**2 @ kept, 1e-9)

    def best_for(warp: Warp) -> tuple[float, Arrays]:
        t = warp.apply(y)
        errors = (t[:, None] - u @ (kept * (t @ u)[:, None])) / unexplained
        best = np.square(errors).sum(0).argmin()
        left_out, variances = t - errors[:, best], 1 / (s**2 + RIDGES[best])
        state = fit_errors(warp, left_out, errors[:, best] * np.sqrt(unexplained[:, best])) | {
            "centre": centre,
            "weights": vt.T @ (s * variances * (t @ u)),
            "whitening": vt.T * np.sqrt(variances),
        }
        return np.abs(warp.undo(left_out) - y).mean(), state

    return min(map(best_for, Warp.choices(y)), key=lambda trial: trial[0])[1]
