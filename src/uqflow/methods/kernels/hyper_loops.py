"""The elementwise passes of `hyper_layer`, compiled. They use its names."""

import numpy as np

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import HALF, ONE, TWO, ZERO, cached, compiled, exp


@compiled(2, 1)
def rectify(hidden: Array, flags: Array) -> None:
    """Apply the ReLU, and flag the units that some row activates. A NaN counts as active."""
    flags[:] = ZERO
    for row in range(len(hidden)):
        for i in range(len(flags)):
            hidden[row, i] = ZERO if hidden[row, i] <= ZERO else hidden[row, i]
            flags[i] += hidden[row, i]


@cached("void(float32[:, ::1], intp[::1], float32[:, ::1])")
def gather(whole: Array, columns: Array, part: Array) -> None:
    """`part = whole[:, columns]`, which NumPy does at a third of the speed."""
    for row in range(len(whole)):
        for i in range(len(columns)):
            part[row, i] = whole[row, np.uintp(columns[i])]


@cached("void(float32[:, ::1], intp[::1], float32[:, ::1])")
def scatter(part: Array, columns: Array, whole: Array) -> None:
    """`whole[:, columns] = part.T`."""
    for row in range(len(whole)):
        for i in range(len(columns)):
            whole[row, np.uintp(columns[i])] = part[i, row]


@compiled(2, 2, 1, 1, 0, 2, 2, 1)
def finish_heads(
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
def perturb(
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


@compiled(3, 0, 3, 2, 2, 0, 2, 2, 1)
def through_outputs(
    to_outputs: Array,
    to_kl: float,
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
        to_u_norm = ZERO
        for j in range(c):
            to_u_norm += to_std[j] * sqrt_b[j]
            through_kl = to_kl * (sum_a * sqrt_b[j] * sqrt_b[j] - np.float32(r))
            through_draw = to_std[j] * sqrt_b[j] * u_norm
            log_b[j] = ZERO if log_b[j] > cap else HALF * (through_draw + through_kl)
        to_u_square[row] = HALF * to_u_norm / u_norm


@compiled(2, 0, 1, 2, 2, 2, 2, 1, 0, 2, 2, 1, 2)
def through_rows(
    to_scaled: Array,
    to_kl: float,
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
        half_to_kl, to_square = HALF * to_kl, to_u_square[row]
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


@compiled(2, 2, 1, 0, 2, 2, 2, 1)
def moments(
    h: Array,
    heads: Array,
    bias: Array,
    cap: float,
    scaled: Array,
    scales: Array,
    std: Array,
    u_norms: Array,
) -> None:
    """For a draw without the KL. Here `scales` holds sqrt(a) | sqrt(b), and |u| cannot overflow."""
    r, c = scaled.shape[1], std.shape[1]
    for row in range(len(h)):
        line, roots = heads[row], scales[row]
        for i in range(len(bias)):
            line[i] += bias[i]
        logs, sqrt_b = line[r:], roots[r:]
        for i in range(r + c):
            roots[i] = exp(HALF * (cap if logs[i] > cap else logs[i]))
        u_square = roots[r - 1] * roots[r - 1]
        for i in range(r - 1):
            scaled[row, i] = h[row, i] * line[i]
            u_square += (roots[i] * h[row, i]) * (roots[i] * h[row, i])
        scaled[row, r - 1] = line[r - 1]
        u_norms[row] = np.sqrt(u_square)
        if u_square == np.inf:
            wide = np.float64(roots[r - 1]) ** 2
            for i in range(r - 1):
                wide += (np.float64(roots[i]) * h[row, i]) ** 2
            u_norms[row] = np.sqrt(wide)
        for j in range(c):
            std[row, j] = u_norms[row] * sqrt_b[j]


@compiled(2, 2, 2, 2, 2, 2, 1, 0, 0, 2, 2)
def through_moments(
    to_scaled: Array,
    to_std: Array,
    lengths: Array,
    xi: Array,
    h: Array,
    scales: Array,
    u_norms: Array,
    cap: float,
    tiny: float,
    heads: Array,
    to_h: Array,
) -> None:
    """`heads` gives way to its gradient. `matrix_normal` explains the term in `xi`."""
    r, c = to_scaled.shape[1], to_std.shape[1]
    h_with_bias, u, to_u = np.ones(r, np.float32), np.empty(r, np.float32), np.empty(r, np.float32)
    for row in range(len(h)):
        d, log_a, log_b = heads[row, :r], heads[row, r : 2 * r], heads[row, 2 * r :]
        sqrt_a, sqrt_b, u_norm = scales[row, :r], scales[row, r:], u_norms[row]
        to_u_norm, variance = ZERO, 0.0
        for j in range(c):
            to_u_norm += to_std[row, j] * sqrt_b[j]
            variance += (np.float64(sqrt_b[j]) * lengths[row, j]) ** 2
            log_b[j] = ZERO if log_b[j] > cap else HALF * to_std[row, j] * sqrt_b[j] * u_norm
        spread, inverse, along = np.float32(np.sqrt(variance)), ONE / max(u_norm, tiny), ZERO
        for i in range(r - 1):
            h_with_bias[i] = h[row, i]
        for i in range(r):
            u[i] = sqrt_a[i] * h_with_bias[i]
        for i in range(r):
            to_u[i] = u[i] * inverse
        for i in range(r):
            along += to_u[i] * xi[row, i]
        for i in range(r):
            to_u[i] = (to_u_norm - spread * along) * to_u[i] + spread * xi[row, i]
        for i in range(r - 1):
            to_h[row, i] = to_scaled[row, i] * d[i] + to_u[i] * sqrt_a[i]
        for i in range(r):
            d[i] = to_scaled[row, i] * h_with_bias[i]
        for i in range(r):
            log_a[i] = ZERO if log_a[i] > cap else HALF * to_u[i] * u[i]


@compiled(3, 3, 2, 2, 2)
def over_samples(
    to_outputs: Array, eps: Array, to_mean: Array, to_std: Array, lengths: Array
) -> None:
    """`lengths` are those of each output's gradient, summed where no square can underflow."""
    rows, c = to_mean.shape
    squares = np.empty(c)
    for row in range(rows):
        for j in range(c):
            to_mean[row, j] = to_std[row, j] = squares[j] = ZERO
        for sample in range(len(eps)):
            for j in range(c):
                to_mean[row, j] += to_outputs[sample, row, j]
                to_std[row, j] += to_outputs[sample, row, j] * eps[sample, row, j]
                squares[j] += np.float64(to_outputs[sample, row, j]) ** 2
        for j in range(c):
            lengths[row, j] = np.sqrt(squares[j])
