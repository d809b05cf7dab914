"""The layers of an ensemble and of VMG, as `Chain` takes them.

Names that start with `to_` are gradients of the loss.
"""

import numpy as np

from uqflow.learning.kernels.bridge import Array, Backward
from uqflow.learning.kernels.products import product
from uqflow.learning.training.noise import Noise

NO_PENALTY = np.zeros((), np.float32)


def stacked(
    needs_to_h: bool, h: Array, weights: Array, biases: Array
) -> tuple[tuple[Array, Array], Backward]:
    def backward(to_outputs: Array, to_penalty: Array) -> tuple[Array | None, ...]:
        to_h = product(to_outputs, weights.mT) if needs_to_h else None
        return to_h, product(h.mT, to_outputs), np.ones((1, h.shape[1]), np.float32) @ to_outputs

    return (product(h, weights, biases), NO_PENALTY), backward


def matrix_gaussian(
    samples: int,
    noise: Noise,
    needs_to_h: bool,
    inputs: Array,
    m: Array,
    log_a: Array,
    log_b: Array,
) -> tuple[tuple[Array, Array], Backward]:
    """A draw and the KL, in the notation of `methods/matrix_normal.py`."""
    r, c = m.shape
    h, a, sqrt_b = inputs.reshape(-1, r - 1), np.exp(log_a), np.exp(log_b / 2)
    squared, sum_a, sum_b = h * h, a.sum(), sqrt_b @ sqrt_b
    u_norm = np.sqrt(squared @ a[:-1] + a[-1])
    eps = noise.normal(samples, inputs.shape[-2], c).numpy().reshape(-1, len(h), c)
    outputs = eps * (u_norm[:, None] * sqrt_b)
    outputs += product(h, m[:-1], m[-1])
    spread = sum_a * sum_b - c * log_a.sum() - r * log_b.sum()
    kl = np.asarray((spread + np.vdot(m, m) - r * c) / 2)

    def backward(to_outputs: Array, to_kl: Array) -> tuple[Array | None, ...]:
        weight, to_outputs = to_kl.item(), to_outputs.reshape(eps.shape)
        to_mean, to_std = to_outputs.sum(0), np.einsum("src,src->rc", to_outputs, eps)
        to_u_square = to_std @ sqrt_b / (2 * u_norm)
        to_m, to_a = weight * m, np.append(to_u_square @ squared, to_u_square.sum())
        to_m[:-1] += product(h.T, to_mean)
        to_m[-1] += to_mean.sum(0)
        to_h = None
        if needs_to_h:
            to_h = (to_mean @ m[:-1].T + 2 * to_u_square[:, None] * a[:-1] * h).reshape(
                inputs.shape
            )
        return (
            to_h,
            to_m,
            a * to_a + weight / 2 * (a * sum_b - c),
            sqrt_b / 2 * (u_norm @ to_std) + weight / 2 * (sum_a * sqrt_b * sqrt_b - r),
        )

    return (outputs.reshape(samples, -1, c), kl), backward
