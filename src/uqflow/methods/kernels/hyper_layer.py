"""A CDN layer's draw and KL, in as few passes over rows x width arrays as they allow.

The three heads are one product, with columns d | log a | log b. `scales` holds a | sqrt(b).
Names that start with `to_` are gradients of the loss.
"""

import math

import numpy as np
from numba import njit

from uqflow.learning.training.noise import Noise
from uqflow.methods.kernels.bridge import Array, Backward
from uqflow.methods.kernels.loops import compiled

ZERO, HALF, TWO = np.float32(0), np.float32(0.5), np.float32(2)
EXP_FLOOR, LOG_2 = np.float32(-87), np.float32(math.log(2))
EXP_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))


def draw_with_kl(
    samples: int,
    noise: Noise,
    cap: float,
    tiny: float,
    needs_to_h: bool,
    inputs: Array,
    v: Array,
    trunk_weight: Array,
    trunk_bias: Array,
    *heads_parameters: Array,
) -> tuple[tuple[Array, Array], Backward]:
    """`heads_parameters` are the weight and bias of d, of log a and of log b, in turn."""
    r, c = v.shape
    h = inputs.reshape(-1, r - 1)
    rows, batch = len(h), inputs.shape[-2]
    eps = noise.normal(samples, batch, c).numpy().reshape(-1, rows, c)
    weight, bias = np.concatenate(heads_parameters[::2]), np.concatenate(heads_parameters[1::2])
    hidden = np.maximum(h @ trunk_weight.T + trunk_bias, 0)
    heads, v_square = hidden @ weight.T, np.einsum("ij,ij->i", v, v)

    scaled, scales, kl = _empty(rows, r), _empty(rows, r + c), _empty(rows)
    _finish_heads(h, heads, bias, v_square, cap, scaled, scales, kl)
    outputs, sums = np.empty_like(eps), _empty(rows, 3)
    _perturb(h, scales, scaled @ v, eps, tiny, outputs, sums, kl)

    def backward(to_outputs: Array, to_kl: Array) -> tuple[Array | None, ...]:
        to_outputs, to_kl = to_outputs.reshape(eps.shape), to_kl.ravel()
        to_mean, to_u_square = _empty(rows, c), _empty(rows)
        _through_outputs(to_outputs, to_kl, eps, scales, sums, cap, heads, to_mean, to_u_square)
        to_v = scaled.T @ to_mean
        # Gradients take the place of their values, which keeps the working set small.
        to_scaled, to_heads = np.matmul(to_mean, v.T, out=scaled), heads
        to_h, to_bias = _empty(rows if needs_to_h else 0, r - 1), np.zeros_like(bias)
        _through_rows(
            to_scaled,
            to_kl,
            to_u_square,
            h,
            scales,
            sums,
            v,
            v_square,
            cap,
            heads,
            to_h,
            to_bias,
            to_v,
        )
        to_weight, to_hidden = to_heads.T @ hidden, (to_heads @ weight) * (hidden > 0)
        if needs_to_h:
            to_h += to_hidden @ trunk_weight
        parts = slice(r), slice(r, 2 * r), slice(2 * r, None)
        return (
            to_h.reshape(inputs.shape) if needs_to_h else None,
            to_v,
            to_hidden.T @ h,
            to_hidden.sum(0),
            *(whole[part] for part in parts for whole in (to_weight, to_bias)),
        )

    return (outputs.reshape(samples, batch, c), kl.reshape(inputs.shape[:-1])), backward


def _empty(*shape: int) -> Array:
    return np.empty(shape, np.float32)


@njit(fastmath={"contract"}, forceinline=True)
def exp(x: float | np.float32) -> np.float32:
    """e^max(x, EXP_FLOOR) for x < 88, to six digits. Unlike math.exp, it vectorises.

    It is in this file because numba's cache notices changes to a function's own file alone.
    """
    x = EXP_FLOOR if x < EXP_FLOOR else x
    twos = np.floor(x * (np.float32(1) / LOG_2) + HALF)
    rest, series = x - twos * LOG_2, ZERO
    for coefficient in EXP_SERIES:
        series = series * rest + coefficient
    # 2^twos, written straight into the exponent's bits.
    return series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)


@compiled(2, 2, 1, 1, 0, 2, 2, 1)
def _finish_heads(
    h: Array,
    heads: Array,
    bias: Array,
    v_square: Array,
    cap: float,
    scaled: Array,
    scales: Array,
    kl: Array,
) -> None:
    """Add the heads' biases. `scaled` becomes h * d, and `kl` all but (sum a)(sum b) / 2."""
    r = len(v_square)
    c = len(bias) - 2 * r
    for row in range(len(h)):
        line = heads[row]
        for i in range(len(bias)):
            line[i] += bias[i]
        d, log_a, log_b = line[:r], line[r : 2 * r], line[2 * r :]
        a, sqrt_b = scales[row, :r], scales[row, r:]
        mean_square = sum_log_a = sum_log_b = ZERO
        for i in range(r - 1):
            scaled[row, i] = h[row, i] * d[i]
        scaled[row, r - 1] = d[r - 1]
        for i in range(r):
            mean_square += d[i] * d[i] * v_square[i]
            capped = cap if log_a[i] > cap else log_a[i]
            a[i] = exp(capped)
            sum_log_a += capped
        for j in range(c):
            capped = cap if log_b[j] > cap else log_b[j]
            sqrt_b[j] = exp(HALF * capped)
            sum_log_b += capped
        kl[row] = (mean_square - c * sum_log_a - r * sum_log_b - r * c) / 2


@compiled(2, 2, 2, 3, 0, 3, 2, 1)
def _perturb(
    h: Array,
    scales: Array,
    mean: Array,
    eps: Array,
    tiny: float,
    outputs: Array,
    sums: Array,
    kl: Array,
) -> None:
    """Draw the outputs and complete `kl`. `sums` keeps |u|, sum a and sum b for each row."""
    r, c = h.shape[1] + 1, mean.shape[1]
    for row in range(len(h)):
        a, sqrt_b = scales[row, :r], scales[row, r:]
        u_square = sum_a = a[r - 1]
        sum_b = ZERO
        for i in range(r - 1):
            u_square += a[i] * h[row, i] * h[row, i]
            sum_a += a[i]
        for j in range(c):
            sum_b += sqrt_b[j] * sqrt_b[j]
        u_norm = np.sqrt(u_square + tiny)
        for sample in range(len(eps)):
            for j in range(c):
                outputs[sample, row, j] = mean[row, j] + u_norm * sqrt_b[j] * eps[sample, row, j]
        sums[row, 0], sums[row, 1], sums[row, 2] = u_norm, sum_a, sum_b
        kl[row] += HALF * sum_a * sum_b


@compiled(3, 1, 3, 2, 2, 0, 2, 2, 1)
def _through_outputs(
    to_outputs: Array,
    to_kl: Array,
    eps: Array,
    scales: Array,
    sums: Array,
    cap: float,
    heads: Array,
    to_mean: Array,
    to_u_square: Array,
) -> None:
    """The gradients in the mean and in |u|^2. In `heads`, log b gives way to its gradient."""
    rows, c = to_mean.shape
    r = scales.shape[1] - c
    to_std = np.empty(c, np.float32)
    for row in range(rows):
        log_b, sqrt_b = heads[row, 2 * r :], scales[row, r:]
        u_norm, sum_a = sums[row, 0], sums[row, 1]
        for j in range(c):
            to_mean[row, j] = to_std[j] = ZERO
        for sample in range(len(eps)):
            for j in range(c):
                to_mean[row, j] += to_outputs[sample, row, j]
                to_std[j] += to_outputs[sample, row, j] * eps[sample, row, j]
        to_u_norm, to_row_kl = ZERO, to_kl[row]
        for j in range(c):
            to_u_norm += to_std[j] * sqrt_b[j]
            through_kl = to_row_kl * (sum_a * sqrt_b[j] * sqrt_b[j] - np.float32(r))
            through_draw = to_std[j] * sqrt_b[j] * u_norm
            log_b[j] = ZERO if log_b[j] > cap else HALF * (through_draw + through_kl)
        to_u_square[row] = HALF * to_u_norm / u_norm


@compiled(2, 1, 1, 2, 2, 2, 2, 1, 0, 2, 2, 1, 2)
def _through_rows(
    to_scaled: Array,
    to_kl: Array,
    to_u_square: Array,
    h: Array,
    scales: Array,
    sums: Array,
    v: Array,
    v_square: Array,
    cap: float,
    heads: Array,
    to_h: Array,
    to_bias: Array,
    to_v: Array,
) -> None:
    """In `heads`, d and log a give way to their gradients, and `to_v` gains the KL's part.

    `to_h` is filled if it has rows.
    """
    r, c = v.shape
    h_with_bias, to_v_square = np.ones(r, np.float32), np.zeros(r, np.float32)
    for row in range(len(h)):
        d, log_a, a = heads[row, :r], heads[row, r : 2 * r], scales[row, :r]
        half_to_kl, to_square = HALF * to_kl[row], to_u_square[row]
        to_sum_a, to_sum_log_a = half_to_kl * sums[row, 2], -half_to_kl * np.float32(c)
        for i in range(r - 1):
            h_with_bias[i] = h[row, i]
        if len(to_h):
            for i in range(r - 1):
                to_h[row, i] = to_scaled[row, i] * d[i] + TWO * to_square * a[i] * h[row, i]
        for i in range(r):
            to_v_square[i] += half_to_kl * d[i] * d[i]
            d[i] = to_scaled[row, i] * h_with_bias[i] + TWO * half_to_kl * d[i] * v_square[i]
        for i in range(r):
            slope = a[i] * (to_sum_a + to_square * h_with_bias[i] * h_with_bias[i]) + to_sum_log_a
            log_a[i] = ZERO if log_a[i] > cap else slope
        for i in range(len(to_bias)):
            to_bias[i] += heads[row, i]
    for i in range(r):
        factor = TWO * to_v_square[i]
        for j in range(c):
            to_v[i, j] += factor * v[i, j]
