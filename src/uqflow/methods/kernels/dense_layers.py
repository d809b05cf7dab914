"""The layers that are little more than a matrix product, as `Backprop` takes them.

Names that start with `to_` are gradients of the loss.
"""

import math

import numpy as np

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import compiled
from uqflow.learning.training.backprop import Gradients, Pass
from uqflow.learning.training.noise import Noise


def stacked(needs_to_h: bool, h: Array, weights: Array, biases: Array) -> Pass:
    """A layer of each member of an ensemble."""

    def backward(to_outputs: Array, _: float) -> Gradients:
        to_h = to_outputs @ weights.mT if needs_to_h else None
        return to_h, h.mT @ to_outputs, np.ones((1, h.shape[1]), np.float32) @ to_outputs

    outputs = h @ weights
    outputs += biases
    return outputs, 0.0, backward


def linear(needs_to_h: bool, h: Array, weight: Array, bias: Array) -> Pass:
    """`nn.Linear`."""
    rows = h.reshape(-1, h.shape[-1])

    def backward(to_outputs: Array, _: float) -> Gradients:
        to_rows = to_outputs.reshape(len(rows), -1)
        to_h = np.dot(to_rows, weight).reshape(h.shape) if needs_to_h else None
        return to_h, to_rows.T @ rows, np.ones(len(rows), np.float32) @ to_rows

    outputs = np.dot(rows, weight.T)
    outputs += bias
    return outputs.reshape(*h.shape[:-1], -1), 0.0, backward


def dropped_linear(
    samples: int, keep: float, noise: Noise, needs_to_h: bool, h: Array, *parameters: Array
) -> Pass:
    mask = noise.mask(keep, samples, *h.shape[-2:]).numpy()
    mask /= keep
    outputs, _, through_linear = linear(True, h * mask, *parameters)

    def backward(to_outputs: Array, _: float) -> Gradients:
        to_h, *to_parameters = through_linear(to_outputs, 0.0)
        to_h *= mask
        return to_h if to_h.size == h.size else to_h.sum(0), *to_parameters

    return outputs, 0.0, backward


def mean_field(
    samples: int,
    prior_std: float,
    noise: Noise,
    needs_to_h: bool,
    inputs: Array,
    mean: Array,
    log_std: Array,
) -> Pass:
    """A draw and the KL, as in `methods/vi.py`."""
    h, precision, variance = _with_bias(inputs), prior_std**-2, 2 * log_std
    squared = h * h
    std = np.sqrt(squared @ np.exp(variance, out=variance))
    eps = noise.normal(samples, inputs.shape[-2], mean.shape[1]).numpy().reshape(-1, *std.shape)
    outputs = eps * std
    outputs += h @ mean
    _kl_terms(mean.ravel(), log_std.ravel(), variance.ravel(), sums := np.empty(2, np.float32))
    kl = precision * float(sums[0]) / 2 - float(sums[1]) + mean.size * (math.log(prior_std) - 0.5)

    def backward(to_outputs: Array, to_kl: float) -> Gradients:
        to_drawn = to_outputs.reshape(eps.shape)
        to_centre, to_spread = _over_samples(to_drawn), _over_samples(to_drawn * eps) / std
        to_mean, to_log_std, to_h = h.T @ to_centre, squared.T @ to_spread, None
        _through_kl(mean, variance, to_kl, precision, to_mean, to_log_std)
        if needs_to_h:
            to_h = np.dot(to_spread, variance[:-1].T)
            to_h *= h[:, :-1]
            to_h += np.dot(to_centre, mean[:-1].T)
        return to_h, to_mean, to_log_std

    return outputs.reshape(samples, -1, mean.shape[1]), kl, backward


@compiled(1, 1, 1, 1)
def _kl_terms(mean: Array, log_std: Array, variance: Array, sums: Array) -> None:
    square = logs = np.float32(0)
    for i in range(len(mean)):
        square += variance[i] + mean[i] * mean[i]
        logs += log_std[i]
    sums[0], sums[1] = square, logs


@compiled(2, 2, 0, 0, 2, 2)
def _through_kl(
    mean: Array, variance: Array, to_kl: float, precision: float, to_mean: Array, to_log_std: Array
) -> None:
    """`to_log_std` comes as twice the draw's gradient in the variance."""
    for i in range(mean.shape[0]):
        for j in range(mean.shape[1]):
            to_mean[i, j] += to_kl * precision * mean[i, j]
            to_log_std[i, j] = variance[i, j] * (to_log_std[i, j] + to_kl * precision) - to_kl


def matrix_gaussian(
    samples: int,
    noise: Noise,
    needs_to_h: bool,
    inputs: Array,
    m: Array,
    log_a: Array,
    log_b: Array,
) -> Pass:
    """A draw and the KL, in the notation of `methods/matrix_normal.py`."""
    r, c = m.shape
    h, a, sqrt_b = _with_bias(inputs), np.exp(log_a), np.exp(log_b / 2)
    squared, sum_a, sum_b = h * h, a.sum(), sqrt_b @ sqrt_b
    u_norm = np.sqrt(squared @ a)
    eps = noise.normal(samples, inputs.shape[-2], c).numpy().reshape(-1, len(h), c)
    outputs = eps * (u_norm[:, None] * sqrt_b)
    outputs += h @ m
    spread = sum_a * sum_b - c * log_a.sum() - r * log_b.sum()

    def backward(to_outputs: Array, to_kl: float) -> Gradients:
        to_drawn = to_outputs.reshape(eps.shape)
        to_mean, to_std = _over_samples(to_drawn), np.einsum("src,src->rc", to_drawn, eps)
        to_u_square = to_std @ sqrt_b / (2 * u_norm)
        to_m, to_h = h.T @ to_mean, None
        to_m += to_kl * m
        if needs_to_h:
            to_h = h[:, :-1] * (2 * a[:-1])
            to_h *= to_u_square[:, None]
            to_h += np.dot(to_mean, m[:-1].T)
        return (
            to_h,
            to_m,
            a * (to_u_square @ squared) + to_kl / 2 * (a * sum_b - c),
            sqrt_b / 2 * (u_norm @ to_std) + to_kl / 2 * (sum_a * sqrt_b * sqrt_b - r),
        )

    return outputs.reshape(samples, -1, c), (spread + np.vdot(m, m) - r * c) / 2, backward


def _with_bias(inputs: Array) -> Array:
    """As a matrix, with a 1 after each row."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    return np.concatenate([rows, np.ones((len(rows), 1), np.float32)], axis=1)


def _over_samples(values: Array) -> Array:
    return values[0] if len(values) == 1 else values.sum(0)
