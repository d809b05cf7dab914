"""A layer of the Bayesian CDN, for training and for prediction.

`psi` is the mean, log a and log b of the trunk, and then of the heads for d, log a and log b.
Names that start with `to_` are gradients of the loss.
"""

import numpy as np

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import HALF, compiled, exp
from uqflow.learning.training.backprop import Gradients, Pass
from uqflow.learning.training.noise import Noise
from uqflow.methods.kernels.dense_layers import _with_bias, matrix_gaussian

BLOCK = 100_000
"""The numbers in one head for a block of rows. A block's arrays stay in cache."""


def draw_with_kl(
    noise: Noise, cap: float, tiny: float, needs_to_h: bool, inputs: Array, v: Array, *psi: Array
) -> Pass:
    """One draw, and the KL of the hypernetwork's weights."""
    hidden, kl, through_trunk = matrix_gaussian(1, noise, needs_to_h, inputs, *psi[:3])
    np.tanh(hidden, out=hidden)
    heads = [matrix_gaussian(1, noise, True, hidden, *psi[i : i + 3]) for i in (3, 6, 9)]
    h, (d, log_a, log_b) = _with_bias(inputs), (values[0] for values, _, _ in heads)
    a, sqrt_b = np.exp(np.minimum(log_a, cap)), np.exp(np.minimum(log_b, cap) / 2)
    scaled, ah = h * d, np.multiply(a, h, out=a)
    u_norm = np.sqrt(np.vecdot(ah, h) + tiny)[:, None]
    direction = sqrt_b * noise.normal(*sqrt_b.shape).numpy()

    def backward(to_outputs: Array, to_kl: float) -> Gradients:
        to_mean = to_outputs.reshape(direction.shape)
        to_scaled, to_std = to_mean @ v.T, to_mean * direction
        to_u_square = to_std.sum(1, keepdims=True) / (2 * u_norm)
        to_log_a = ah * h
        to_log_a *= to_u_square
        to_log_a[log_a > cap] = 0
        to_heads = to_scaled * h, to_log_a, to_std * (u_norm / 2) * (log_b <= cap)
        found = [head[2](to, to_kl) for head, to in zip(heads, to_heads, strict=True)]
        to_hidden = sum(each[0] for each in found) * (1 - hidden * hidden)
        to_h, *to_trunk = through_trunk(to_hidden, to_kl)
        if needs_to_h:
            to_h += (to_scaled * d + 2 * to_u_square * ah)[:, :-1]
        return to_h, scaled.T @ to_mean, *to_trunk, *(to for each in found for to in each[1:])

    outputs = scaled @ v + u_norm * direction
    return outputs[None], kl + sum(own for _, own, _ in heads), backward


# `predict` reports a result that is not finite, with its cause.
@np.errstate(all="ignore")
def draw(samples: int, noise: Noise, cap: float, inputs: Array, v: Array, *psi: Array) -> Array:
    """Draws without a gradient, a few rows at a time.

    An input of 0 makes its d and log a irrelevant, so those are drawn only for the inputs that some
    row of the block has. Most of an image's pixels are 0.
    """
    r, c = v.shape
    outputs = np.empty((samples, inputs.shape[-2], c), np.float32)
    # The heads' outputs are rows here, so that those in use are quick to pick.
    trunk, d, log_a, log_b = (
        (np.ascontiguousarray(psi[i].T), np.exp(psi[i + 1]), np.exp(psi[i + 2] / 2))
        for i in (0, 3, 6, 9)
    )

    def drawn(rows: int, h: Array, layer: tuple[Array, ...], used: Array | slice) -> Array:
        mean, a, sqrt_b = layer
        centre = h @ mean[used].T
        values = noise.normal(rows, centre.shape[1]).numpy()
        _perturb(centre, np.sqrt((h * h) @ a), sqrt_b[used], values)
        return values

    size, every = max(1, BLOCK // (samples * r)), slice(None)
    for first in range(0, inputs.shape[-2], size):
        part = outputs[:, first : first + size]
        h, rows = _with_bias(inputs[..., first : first + size, :]), part.size // c
        used = np.flatnonzero(h.any(0))
        hidden = _with_bias(np.tanh(drawn(rows, h, trunk, every)))
        scaled, logs = (drawn(rows, hidden, head, used) for head in (d, log_a))
        _scale(h.take(used, 1), logs, cap, scaled, u_norm := np.empty(rows, np.float32))
        std = np.exp(np.minimum(drawn(rows, hidden, log_b, every), cap) / 2)
        std *= u_norm[:, None]
        part[:] = (scaled @ v[used] + std * noise.normal(rows, c).numpy()).reshape(part.shape)
    return outputs


@compiled(2, 1, 1, 2, reorder=False)
def _perturb(mean: Array, u_norm: Array, sqrt_b: Array, eps: Array) -> None:
    """`eps` becomes the draws. It may hold several samples for each row of the mean."""
    for row in range(len(eps)):
        centre, length = mean[row % len(mean)], u_norm[row % len(mean)]
        for j in range(len(sqrt_b)):
            eps[row, j] = centre[j] + length * sqrt_b[j] * eps[row, j]


@compiled(2, 2, 0, 2, 1)
def _scale(h: Array, log_a: Array, cap: float, d: Array, u_norm: Array) -> None:
    """`d` becomes h * d, and `u_norm` the length of sqrt(a) * h."""
    for row in range(len(d)):
        line, total = h[row % len(h)], 0.0
        for i in range(len(line)):
            d[row, i] *= line[i]
        for i in range(len(line)):
            u = line[i] * exp(HALF * (cap if log_a[row, i] > cap else log_a[row, i]))
            total += np.float64(u) * np.float64(u)
        u_norm[row] = np.sqrt(total)
