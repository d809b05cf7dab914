"""An exact Gaussian process (Rasmussen and Williams 2006), with a length scale for each input.

    k(x, x') = a Matern52(|(x - x') / l|) + b x.x' / inputs + noise [x is x']

a, b, l and the noise maximise the marginal likelihood of some of the rows. Classes are fitted as
numbers, 1 or 0. A class's probability then follows (mean + floor)^power, with the floor and the
power that suit the leave-one-out means.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.special import log_softmax

from uqflow.learning.learner import Arrays, Learner, Sample, class_summaries, soft_clip
from uqflow.learning.targets import Warp, fit_errors, with_errors
from uqflow.metrics.temperature import fit_temperature

MAX_ROWS, TUNING_ROWS, ITERATIONS, ROWS_AT_ONCE = 4000, 500, 24, 1000
LENGTH_PRIOR_STDS = (0.2, 1.5)
"""Of each log length scale around their mean, if the targets are all noise and if they have none.
Noisy targets would let the length scales fit the noise, and then flatter the left-out errors."""
FLOORS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
COMPONENTS, COLLINEAR_SHARE, FARTHEST = 20, 0.8, 10.0


class GaussianProcess(Learner):
    @property
    def holds_rows(self) -> str:
        return "the training rows themselves"

    def fit(self, sample: Sample) -> None:
        # A row that is left out would be predicted from its copy, and the noise would seem nil.
        rows = np.random.default_rng(sample.seed).permutation(sample.distinct)[:MAX_ROWS]
        x, y = sample.x[rows].astype(float), sample.y[rows]
        warps = [Warp.plain(y)] if self.classes else Warp.choices(y)
        some = slice(TUNING_ROWS)

        def trial(view: Arrays, warp: Warp) -> tuple[float, Arrays, Warp]:
            inputs, t = _seen(view, x[some]), self._outputs(y, warp)[some]
            theta = _tune(inputs, t)
            left_out = t - _solve(theta, inputs, t)[1]
            errors = (left_out - t) ** 2 if self.classes else warp.undo(left_out[:, 0]) - y[some]
            return np.abs(errors).mean(), view | {"theta": theta}, warp

        trials = (trial(view, warp) for view in _views(x) for warp in warps)
        _, state, warp = min(trials, key=lambda each: each[0])
        inputs, t = _seen(state, x), self._outputs(y, warp)
        weights, errors, variances = _solve(state["theta"], inputs, t)
        self.state = state | {"inputs": inputs, "weights": weights}
        if self.classes:
            self.state["shares"] = np.bincount(y, None, self.classes) / len(y)
            self.state["link"] = _fit_link(self._means(t - errors), y)
        else:
            scale = np.sqrt(variances / np.exp(state["theta"][2]))
            self.state |= fit_errors(warp, (t - errors)[:, 0], errors[:, 0] / scale)

    def _outputs(self, y: np.ndarray, warp: Warp) -> np.ndarray:
        if not self.classes:
            return warp.apply(y)[:, None]
        marks = np.eye(self.classes)[y]
        return (marks - marks.mean(0)) / _std(marks.mean(0))

    def _means(self, outputs: np.ndarray) -> np.ndarray:
        return self.state["shares"] + outputs * _std(self.state["shares"])

    @cached_property
    def _factor(self) -> np.ndarray:
        return _factor(self.state["theta"], self.state["inputs"])

    def predict(self, x: np.ndarray) -> Arrays:
        state, theta = self.state, self.state["theta"]
        amplitude, slope, noise = np.exp(theta[:3])
        means, variances = [], []
        for start in range(0, len(x), ROWS_AT_ONCE):
            inputs = _seen(state, x[start : start + ROWS_AT_ONCE].astype(float))
            cross = _kernel(theta, inputs, state["inputs"])
            means.append(cross @ state["weights"])
            explained = np.square(solve_triangular(self._factor, cross.T, lower=True)).sum(0)
            variances.append(amplitude + slope * np.square(inputs).mean(1) - explained)
        mean, variance = np.concatenate(means), np.concatenate(variances).clip(0)
        if not self.classes:
            return with_errors(state, mean[:, 0], np.sqrt(1 + variance / noise))
        # The link was fitted to the means, so fixed draws around them serve only to show doubt.
        shifts = np.random.default_rng(0).normal(size=(5, 1, self.classes))
        draws = mean + np.concatenate([shifts, -shifts]) * np.sqrt(variance)[:, None]
        at_mean, around = (_log_probs(self._means(each), state["link"]) for each in (mean, draws))
        return class_summaries(around) | {"log_probs": at_mean}


def _log_probs(means: np.ndarray, link: np.ndarray) -> np.ndarray:
    floor, power = link
    return log_softmax(power * np.log(means.clip(0) + floor), -1)


def _fit_link(means: np.ndarray, y: np.ndarray) -> np.ndarray:
    def link_with(floor: float) -> np.ndarray:
        power = 1 / fit_temperature(np.exp(_log_probs(means, np.array([floor, 1]))), y)
        # Classes that never overlap would drive it to the limit of certainty.
        return np.array([floor, min(power, 2 * np.log(len(y) + 1) / np.log1p(1 / floor))])

    links = map(link_with, FLOORS)
    return max(links, key=lambda link: _log_probs(means, link)[np.arange(len(y)), y].sum())


def _std(shares: np.ndarray) -> float:
    return np.sqrt(np.mean(shares * (1 - shares))) or 1.0


def _views(x: np.ndarray) -> list[Arrays]:
    """The inputs as they are and, if they nearly coincide as a spectrum's do, whitened."""
    centre = x.mean(0)
    views = [{"centre": centre}]
    _, s, vt = np.linalg.svd((x - centre)[:TUNING_ROWS], full_matrices=False)
    if len(s) >= COMPONENTS // 2 and np.sum(s[:2] ** 2) > COLLINEAR_SHARE * np.sum(s**2):
        kept = np.flatnonzero(s > 1e-5 * s[0])[:COMPONENTS]
        rotation = vt[kept].T / s[kept] * np.sqrt(min(len(x), TUNING_ROWS))
        views.append({"centre": centre, "rotation": rotation})
    return views


def _seen(view: Arrays, x: np.ndarray) -> np.ndarray:
    x = x - view["centre"]
    return soft_clip(x @ view["rotation"] if "rotation" in view else x, FARTHEST)


def _distances(theta: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """sqrt(5) times the distance in length scales."""
    a, b = (each * np.sqrt(5) * np.exp(-theta[3:]) for each in (a, b))
    squares = a @ (-2 * b.T)
    squares += np.square(a).sum(1)[:, None]
    squares += np.square(b).sum(1)
    return np.sqrt(squares.clip(0, out=squares), out=squares)


def _kernel(theta: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    r = _distances(theta, a, b)
    return (1 + r * (1 + r / 3)) * np.exp(theta[0] - r) + np.exp(theta[1]) / a.shape[1] * a @ b.T


def _factor(theta: np.ndarray, x: np.ndarray) -> np.ndarray:
    covariance = _kernel(theta, x, x)
    covariance.flat[:: len(x) + 1] += np.exp(theta[2])
    return cholesky(covariance, lower=True, overwrite_a=True)


def _solve(theta: np.ndarray, x: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, ...]:
    """K^-1 t, and the errors and variances of leave-one-out predictions."""
    inverse_factor = lapack.dtrtri(_factor(theta, x), lower=True)[0]
    weights = inverse_factor.T @ (inverse_factor @ t)
    variances = 1 / np.square(inverse_factor).sum(0)
    return weights, weights * variances[:, None], variances


def _tune(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """log a, log b, log noise, and then the log length scales."""
    length = np.log(2 * np.sqrt(x.var(0).sum()) or 1)
    start = np.r_[0, -2, -2, np.full(x.shape[1], length)]
    bounds = [(-6, 7), (-8, 5), (-9, 1)] + [(length - 5, length + 5)] * x.shape[1]
    products = x @ x.T / x.shape[1]

    def improved(theta: np.ndarray, prior_std: float, evaluations: int) -> np.ndarray:
        given, options = (x, products, t, prior_std), {"maxfun": evaluations, "ftol": 1e-4}
        return minimize(loss, theta, given, jac=True, bounds=bounds, options=options).x

    least, most = LENGTH_PRIOR_STDS
    rough = improved(start, least, ITERATIONS // 3)
    explained = 1 - np.mean(_solve(rough, x, t)[1] ** 2)
    return improved(rough, least + (most - least) * max(explained, 0) ** 2, ITERATIONS)


def loss(
    theta: np.ndarray, x: np.ndarray, products: np.ndarray, t: np.ndarray, prior_std: float
) -> tuple[float, np.ndarray]:
    """The negative log posterior of theta for each output, up to a constant, and its gradient."""
    r = _distances(theta, x, x)
    decay = np.exp(theta[0] - r)
    smooth, linear = (1 + r * (1 + r / 3)) * decay, np.exp(theta[1]) * products
    covariance = smooth + linear
    covariance.flat[:: len(x) + 1] += np.exp(theta[2])
    factor = cholesky(covariance, lower=True, overwrite_a=True)
    inverse = lapack.dpotri(factor, lower=True)[0]
    inverse = inverse + inverse.T
    inverse.flat[:: len(x) + 1] /= 2
    weights = inverse @ t
    slopes = (inverse - weights @ weights.T / t.shape[1]) / 2
    by_distance = slopes * (1 + r) * decay
    squares = 2 * (by_distance.sum(1) @ x**2 - np.sum(x * (by_distance @ x), 0))
    deviations = (theta[3:] - theta[3:].mean()) / prior_std
    value = np.vdot(t, weights) / t.shape[1] / 2 + np.log(factor.diagonal()).sum()
    gradient = np.r_[
        np.vdot(slopes, smooth),
        np.vdot(slopes, linear),
        np.exp(theta[2]) * np.trace(slopes),
        5 / 3 * squares * np.exp(-2 * theta[3:]) + deviations / prior_std,
    ]
    return value + deviations @ deviations / 2, gradient
