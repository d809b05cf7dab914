"""Combining predictions: evenly over one method's folds, and by fitted weights over methods.

Numbers are combined by averaging quantiles, which keeps a sharp shape where averaging densities
would blur it. The levels are then moved to where the held-out rows say that they belong. Classes
are combined by averaging log probabilities, times a sharpness that recalibrates them.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from uqflow.data.columns.schema import Frozen
from uqflow.learning.learner import Arrays
from uqflow.metrics import quantiles
from uqflow.metrics.quantiles import LEVELS, WEIGHTS, Z
from uqflow.metrics.scoring import entropy
from uqflow.metrics.support import Support

NUMBER_PARTS = ("quantiles", "doubt")
CLASS_PARTS = ("log_probs", "aleatoric", "logit_std", "prob_std")
PRIOR_ROWS = 5.0
"""The pull towards equal weights and unmoved levels, as strong as about this many rows."""
MIN_WEIGHT, MAX_ROWS = 0.02, 10_000
BENDS = np.array(
    [np.ones(len(Z)), Z.clip(0), Z.clip(max=0), (Z - 1.5).clip(0), (Z + 1.5).clip(max=0)]
)
"""The ways in which normal scores may move: a shift, a stretch of each side, and of each tail."""


def average(predictions: Sequence[Arrays], weights: np.ndarray | None = None) -> Arrays:
    """Their disagreement adds to their own doubt."""
    if len(predictions) == 1:
        return predictions[0]
    w = np.full(len(predictions), 1 / len(predictions)) if weights is None else weights
    names = NUMBER_PARTS if "quantiles" in predictions[0] else CLASS_PARTS
    stacked = {name: np.array([each[name] for each in predictions]) for name in names}
    if "quantiles" in stacked:
        pooled = np.tensordot(w, stacked["quantiles"], 1)
        between = _variance(stacked["quantiles"][..., len(Z) // 2], w)
        # Where all give one value, rounding must not pass for disagreement.
        least = np.square(1e-12 * pooled[:, len(Z) // 2]) + np.finfo(float).tiny
        share = between / np.maximum(between + quantiles.spread(pooled) ** 2, least)
        return {"quantiles": pooled, "doubt": share + (1 - share) * (w @ stacked["doubt"])}
    log_probs = stacked["log_probs"]
    spreads = {"logit_std": log_probs, "prob_std": np.exp(log_probs)}
    return {
        "log_probs": logsumexp(log_probs, 0, w[:, None, None]),
        "aleatoric": w @ stacked["aleatoric"],
        **{
            name: np.sqrt(w @ stacked[name] ** 2 + _variance(values, w).mean(-1))
            for name, values in spreads.items()
        },
    }


def _variance(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.tensordot(weights, (values - np.tensordot(weights, values, 1)) ** 2, 1)


class Blend(Frozen):
    weights: dict[str, float]
    """Each method's share. One that would add nothing is left out."""
    sharpness: float = 1.0
    bends: list[float] = [0.0] * len(BENDS)

    @classmethod
    def fit(cls, predictions: dict[str, Arrays], y: np.ndarray, support: Support | None) -> Self:
        """`predictions` are each method's, of rows that it had not seen."""
        if not len(y):
            return cls(weights=dict.fromkeys(predictions, 1 / len(predictions)))
        rows = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
        key = "quantiles" if support else "log_probs"
        stack, y = np.array([each[key][rows] for each in predictions.values()]), y[rows]
        weights = _quantile_weights(stack, y) if support else _class_weights(stack, y)
        sharpness = weights.sum()
        weights = np.where(weights < min(MIN_WEIGHT * sharpness, weights.max()), 0, weights)
        weights /= weights.sum()
        named = {name: w for name, w in zip(predictions, weights, strict=True) if w}
        if support is None:
            return cls(weights=named, sharpness=sharpness)
        return cls(
            weights=named, bends=_bends(np.tensordot(weights, stack, 1), y, support).tolist()
        )

    def combine(self, predictions: dict[str, Arrays]) -> Arrays:
        parts, weights = [predictions[n] for n in self.weights], np.array([*self.weights.values()])
        # A lone member's own summaries, such as its mean, would not be the blend's.
        pooled = {
            k: v for k, v in average(parts, weights).items() if k in NUMBER_PARTS + CLASS_PARTS
        }
        if "quantiles" in pooled:
            return pooled | {"quantiles": quantiles.at(pooled["quantiles"], Z + self.bends @ BENDS)}
        logits = np.tensordot(weights, [part["log_probs"] for part in parts], 1)
        log_probs = log_softmax(self.sharpness * logits, 1)
        share = pooled["aleatoric"] / np.maximum(entropy(pooled["log_probs"]), np.finfo(float).tiny)
        return pooled | {"log_probs": log_probs, "aleatoric": share.clip(0, 1) * entropy(log_probs)}


def _class_weights(log_probs: np.ndarray, y: np.ndarray) -> np.ndarray:
    observed, even = log_probs[:, np.arange(len(y)), y].sum(1), 1 / len(log_probs)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot(weights, log_probs, 1)
        totals = logsumexp(logits, 1, keepdims=True)
        expected = np.tensordot(log_probs, np.exp(logits - totals), 2)
        return totals.sum() - weights @ observed, expected - observed

    return _minimize_near(loss, np.full(len(log_probs), even), bounds=[(1e-6, 3)] * len(log_probs))


def _quantile_weights(stack: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Every other level of the middle ones is enough, and three times quicker.
    used = slice(4, -4, 2)
    errors, even = (y[:, None] - stack[..., used]), np.full(len(stack), 1 / len(stack))
    emphasis = WEIGHTS[used] / (np.abs(errors.mean(0)).mean(0) @ WEIGHTS[used] or 1) * 3

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = np.tensordot(weights, errors, 1)
        slopes = (LEVELS[used] - (pooled < 0)) * emphasis
        return np.vdot(pooled, slopes), np.tensordot(errors, slopes, 2)

    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    return _minimize_near(loss, even, bounds=[(0, 1)] * len(stack), constraints=whole)


def _minimize_near(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, **limits: object
) -> np.ndarray:
    """`loss` is a sum over rows, on the scale of a log-likelihood, with its gradient."""
    size = abs(loss(start)[0]) + PRIOR_ROWS

    def penalised(point: np.ndarray) -> tuple[float, np.ndarray]:
        (value, gradient), away = loss(point), point - start
        return (value + PRIOR_ROWS * away @ away) / size, (gradient + 2 * PRIOR_ROWS * away) / size

    return minimize(penalised, start, jac=True, method="SLSQP", tol=1e-7, **limits).x


def _bends(pooled: np.ndarray, y: np.ndarray, support: Support) -> np.ndarray:
    """They minimise the pinball loss, in which narrow rows and outer levels are given more say."""
    grid = np.linspace(-6, 6, 97)
    errors = y[:, None] - support.of({}).snap(quantiles.at(pooled, grid))
    scale = quantiles.spread(pooled)
    errors /= (scale + 0.3 * scale.mean() + support.least_spread)[:, None]
    above, below = (PchipInterpolator(grid, (side * errors).clip(0).sum(0)) for side in (1, -1))
    emphasis = np.sqrt(WEIGHTS) * 3

    def loss(bends: np.ndarray) -> float:
        z = np.clip(Z + bends @ BENDS, grid[0], grid[-1])
        losses = LEVELS * above(z) + (1 - LEVELS) * below(z)
        return losses @ emphasis + 4 * PRIOR_ROWS * bends @ bends

    # These bounds keep the quantiles in order.
    bounds = [(-1, 1), (-0.6, 1), (-0.6, 1), (-0.3, 2), (-0.3, 2)]
    return minimize(loss, np.zeros(len(BENDS)), bounds=bounds).x
