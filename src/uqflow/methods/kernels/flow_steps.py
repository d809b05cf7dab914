"""MNF's flows. Names that start with `to_` are gradients of the loss."""

from collections.abc import Callable, Sequence

import numpy as np

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import COINS, ONE, compiled, exp
from uqflow.learning.training.noise import Noise

MASKED_PARAMETERS, PLANAR_PARAMETERS = 6, 3
Moved = tuple[Array, np.float32, Callable[[Array, float], tuple[Array, list[Array]]]]
"""The moved rows, the last row's log-determinant, and from their gradients to z's and the
parameters'."""


def flow(z: Array, parameters: Sequence[Array], noise: Noise) -> Moved:
    """It may overwrite `z`, and its backward pass the gradient that it is given."""
    log_det, backwards = np.float32(0), []
    count = MASKED_PARAMETERS if z.shape[1] > 1 else PLANAR_PARAMETERS
    for own in (parameters[first : first + count] for first in range(0, len(parameters), count)):
        if count == PLANAR_PARAMETERS:
            z, step_log_det, back = _planar_step(z, *own)
        else:
            z, step_log_det, back = _step(z, noise.coins(*z.shape), *own)
        log_det += step_log_det
        backwards.append(back)

    def backward(to_z: Array, to_log_det: float) -> tuple[Array, list[Array]]:
        to_parameters: list[Array] = []
        for back in reversed(backwards):
            to_z, to_step = back(to_z, to_log_det)
            to_parameters = to_step + to_parameters
        return to_z, to_parameters

    return z, log_det, backward


def _planar_step(z: Array, w: Array, u: Array, b: Array) -> Moved:
    raw, w_square = w @ u, w @ w
    slope = np.logaddexp(0, raw) - 1
    shift = (slope - raw) / w_square
    moved_u, bend = u + shift * w, np.tanh(z @ w + b)
    flatness = 1 - bend * bend

    def backward(to_moved: Array, to_log_det: float) -> tuple[Array, list[Array]]:
        to_moved_u, to_bend = bend @ to_moved, to_moved @ moved_u
        to_stretch = to_log_det / (1 + flatness[-1] * slope)
        to_bend[-1] -= 2 * to_stretch * bend[-1] * slope
        to_angle, to_gap = to_bend * flatness, to_moved_u @ w / w_square
        to_raw = (to_stretch * flatness[-1] + to_gap) / (1 + np.exp(-raw)) - to_gap
        to_w = to_angle @ z + shift * (to_moved_u - 2 * to_gap * w) + to_raw * u
        return to_moved + to_angle[:, None] * w, [to_w, to_moved_u + to_raw * w, to_angle.sum()]

    return z + bend[:, None] * moved_u, np.log1p(flatness[-1] * slope), backward


def _step(
    z: Array,
    free: Array,
    trunk_weight: Array,
    trunk_bias: Array,
    target_weight: Array,
    target_bias: Array,
    gate_weight: Array,
    gate_bias: Array,
) -> Moved:
    """z + pull (t - z), where pull = free (1 - g)."""
    kept = np.empty_like(z)
    _keep(z, free, kept)
    s = np.tanh(kept @ trunk_weight.T + trunk_bias)
    bend, pull = s @ target_weight.T, s @ gate_weight.T
    logits = pull[-1] + gate_bias
    log_det = free[-1] @ (np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits))))
    _pull(free, target_bias, gate_bias, z, bend, pull)

    def backward(to_z: Array, to_log_det: float) -> tuple[Array, list[Array]]:
        # These gradients take the place of the values, which keeps the working set small.
        to_target, to_gate, to_biases = pull, bend, np.zeros((2, z.shape[1]), np.float32)
        _through_pull(to_log_det, to_z, pull, bend, to_biases)
        to_trunk = (to_gate @ gate_weight + to_target @ target_weight) * (1 - s * s)
        to_parameters = [
            _sum_of_outer_products(to_trunk, kept),
            to_trunk.sum(0),
            _sum_of_outer_products(to_target, s),
            to_biases[0],
            _sum_of_outer_products(to_gate, s),
            to_biases[1],
        ]
        _add_kept(np.matmul(to_trunk, trunk_weight, out=to_gate), free, to_z)
        return to_z, to_parameters

    return z, log_det, backward


def _sum_of_outer_products(left: Array, right: Array) -> Array:
    if len(left) > 1:
        return left.T @ right
    # BLAS and broadcasting both take several times longer over a single row.
    outer = np.empty((left.size, right.size), np.float32)
    _outer(left[0], right[0], outer)
    return outer


@compiled(1, 1, 2)
def _outer(left: Array, right: Array, outer: Array) -> None:
    for i in range(len(left)):
        factor = left[i]
        for j in range(len(right)):
            outer[i, j] = factor * right[j]


@compiled(2, COINS, 2)
def _keep(z: Array, free: Array, kept: Array) -> None:
    for row in range(z.shape[0]):
        for i in range(z.shape[1]):
            kept[row, i] = z[row, i] * (ONE - np.float32(free[row, i]))


@compiled(2, COINS, 2)
def _add_kept(to_kept: Array, free: Array, to_z: Array) -> None:
    for row in range(free.shape[0]):
        for i in range(free.shape[1]):
            to_z[row, i] += to_kept[row, i] * (ONE - np.float32(free[row, i]))


@compiled(COINS, 1, 1, 2, 2, 2, reorder=False)
def _pull(
    free: Array, target_bias: Array, gate_bias: Array, z: Array, bend: Array, pull: Array
) -> None:
    """Move z. `bend` and `pull` come as t and the gate's logit, without their biases.

    `bend` leaves as the moved z's slope in that logit.
    """
    for row in range(z.shape[0]):
        for i in range(z.shape[1]):
            closed = ONE / (ONE + exp(pull[row, i] + gate_bias[i]))
            pull[row, i] = closed * np.float32(free[row, i])
        for i in range(z.shape[1]):
            step = pull[row, i] * (bend[row, i] + target_bias[i] - z[row, i])
            z[row, i] += step
            bend[row, i] = step * (pull[row, i] - ONE)


@compiled(0, 2, 2, 2, 2, reorder=False)
def _through_pull(
    to_log_det: float, to_z: Array, pull: Array, bend: Array, to_biases: Array
) -> None:
    """`pull` gives way to the gradient in t, and `bend` to that in the gate's logit."""
    rows, width = pull.shape
    for row in range(rows):
        to_row_log_det = to_log_det if row == rows - 1 else np.float32(0)
        for i in range(width):
            bend[row, i] = to_z[row, i] * bend[row, i] + to_row_log_det * pull[row, i]
            pull[row, i] *= to_z[row, i]
            to_z[row, i] -= pull[row, i]
        for i in range(width):
            to_biases[0, i] += pull[row, i]
        for i in range(width):
            to_biases[1, i] += bend[row, i]
