"""MNF's flows. Names that start with `to_` are gradients of the loss."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import compiled
from uqflow.learning.kernels.products import product
from uqflow.learning.training.noise import Noise

ONE = np.float32(1)
MASKED_PARAMETERS, PLANAR_PARAMETERS = 6, 3
Moved = tuple[Array, np.float32, Callable[[Array, float], tuple[Array, list[Array]]]]
"""The moved rows, the last row's log-determinant, and from their gradients to z's and the
parameters'."""


def flow(z: Array, parameters: Sequence[Array], noise: Noise) -> Moved:
    log_det, backwards = np.float32(0), []
    count = MASKED_PARAMETERS if z.shape[1] > 1 else PLANAR_PARAMETERS
    for own in (parameters[first : first + count] for first in range(0, len(parameters), count)):
        if count == PLANAR_PARAMETERS:
            z, step_log_det, back = _planar_step(z, *own)
        else:
            z, step_log_det, back = _step(z, noise.mask(0.5, *z.shape).numpy(), *own)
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
    """z + free (1 - g)(t - z)."""
    kept = np.empty_like(z)
    _keep(z, free, kept)
    s = np.tanh(kept @ trunk_weight.T + trunk_bias)
    gap, gate = s @ target_weight.T, s @ gate_weight.T
    gate += gate_bias
    log_det = free[-1] @ (np.minimum(gate[-1], 0) - np.log1p(np.exp(-np.abs(gate[-1]))))
    torch.from_numpy(gate).sigmoid_()
    moved = np.empty_like(z)
    _pull(z, free, gate, target_bias, gap, moved)

    def backward(to_moved: Array, to_log_det: float) -> tuple[Array, list[Array]]:
        to_target, to_gate = np.empty_like(z), np.empty_like(z)
        to_biases = np.zeros((2, z.shape[1]), np.float32)
        _through_pull(to_moved, to_log_det, free, gate, gap, to_target, to_gate, to_biases)
        to_trunk = product(to_gate, gate_weight, product(to_target, target_weight)) * (1 - s * s)
        to_z = to_trunk @ trunk_weight
        _gather(to_moved, to_target, free, to_z)
        return to_z, [
            _sum_of_outer_products(to_trunk, kept),
            to_trunk.sum(0),
            _sum_of_outer_products(to_target, s),
            to_biases[0],
            _sum_of_outer_products(to_gate, s),
            to_biases[1],
        ]

    return moved, log_det, backward


def _sum_of_outer_products(left: Array, right: Array) -> Array:
    if len(left) > 1:
        return product(left.T, right)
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


@compiled(2, 2, 2)
def _keep(z: Array, free: Array, kept: Array) -> None:
    for row in range(z.shape[0]):
        for i in range(z.shape[1]):
            kept[row, i] = z[row, i] * (ONE - free[row, i])


@compiled(2, 2, 2, 1, 2, 2)
def _pull(z: Array, free: Array, gate: Array, target_bias: Array, gap: Array, moved: Array) -> None:
    """`gap` comes as t without its bias, and leaves as t - z."""
    for row in range(z.shape[0]):
        for i in range(z.shape[1]):
            gap[row, i] += target_bias[i] - z[row, i]
        for i in range(z.shape[1]):
            moved[row, i] = z[row, i] + free[row, i] * (ONE - gate[row, i]) * gap[row, i]


@compiled(2, 0, 2, 2, 2, 2, 2, 2)
def _through_pull(
    to_moved: Array,
    to_log_det: float,
    free: Array,
    gate: Array,
    gap: Array,
    to_target: Array,
    to_gate: Array,
    to_biases: Array,
) -> None:
    """`to_gate` is the gradient in the gate's logit."""
    rows, width = free.shape
    for row in range(rows):
        to_row_log_det = to_log_det if row == rows - 1 else np.float32(0)
        for i in range(width):
            to_target[row, i] = to_moved[row, i] * free[row, i] * (ONE - gate[row, i])
        for i in range(width):
            through_log_det = to_row_log_det * free[row, i] * (ONE - gate[row, i])
            to_gate[row, i] = through_log_det - to_target[row, i] * gap[row, i] * gate[row, i]
        for i in range(width):
            to_biases[0, i] += to_target[row, i]
        for i in range(width):
            to_biases[1, i] += to_gate[row, i]


@compiled(2, 2, 2, 2)
def _gather(to_moved: Array, to_target: Array, free: Array, to_z: Array) -> None:
    """`to_z` comes as the gradient in the kept part."""
    for row in range(free.shape[0]):
        for i in range(free.shape[1]):
            direct = to_moved[row, i] - to_target[row, i]
            to_z[row, i] = direct + (ONE - free[row, i]) * to_z[row, i]
