"""Multinomial NUTS (Hoffman and Gelman 2014; Betancourt 2017) for a whitened output layer.

The metric is the identity, so warm-up adapts only the step size. All compiled code is in this
file because numba's cache notices changes to a function's own file alone.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

DIVERGENCE = 1000.0
"""An energy error past this ends a trajectory."""


class Target(NamedTuple):
    features: np.ndarray
    targets: np.ndarray
    mode: np.ndarray
    root: np.ndarray
    noise_precision: float
    """Zero means a softmax likelihood."""
    prior_precision: float


@njit(cache=True)
def potential(target: Target, z: np.ndarray, gradient: np.ndarray) -> float:
    """-log p(W(z), data) up to a constant. Its gradient in z is written to `gradient`."""
    root, mode = target.root, target.mode
    if len(root) == len(z):
        weights = (root @ z).reshape(mode.shape)
    else:
        weights = (root @ z.reshape(len(root), -1)).reshape(mode.shape)
    weights += mode
    value = 0.5 * target.prior_precision * (weights.ravel() @ weights.ravel())

    # Each row of outputs is overwritten by the potential's gradient in that row.
    outputs = target.features @ weights
    rows, columns = outputs.shape
    for i in range(rows):
        if target.noise_precision > 0:
            for j in range(columns):
                error = outputs[i, j] - target.targets[i, j]
                value += 0.5 * target.noise_precision * error * error
                outputs[i, j] = target.noise_precision * error
            continue
        largest = outputs[i, 0]
        for j in range(1, columns):
            largest = max(largest, outputs[i, j])
        total = 0.0
        for j in range(columns):
            value -= target.targets[i, j] * (outputs[i, j] - largest)
            outputs[i, j] = math.exp(outputs[i, j] - largest)
            total += outputs[i, j]
        value += math.log(total)
        share = 1.0 / total
        for j in range(columns):
            outputs[i, j] = outputs[i, j] * share - target.targets[i, j]

    to_weights = target.features.T @ outputs
    to_weights += target.prior_precision * weights
    if len(root) == len(z):
        np.dot(to_weights.ravel(), root, gradient)
    else:
        np.dot(root.T, to_weights, gradient.reshape(mode.shape))
    return value


@njit(cache=True)
def _leapfrog(
    target: Target, z: np.ndarray, p: np.ndarray, gradient: np.ndarray, step: float
) -> float:
    for i in range(len(z)):
        p[i] -= 0.5 * step * gradient[i]
        z[i] += step * p[i]
    value = potential(target, z, gradient)
    for i in range(len(z)):
        p[i] -= 0.5 * step * gradient[i]
    return value


@njit(cache=True)
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Slice assignment does the same, and takes seconds longer to compile."""
    for i in range(len(source)):
        destination[i] = source[i]


@njit(cache=True)
def _has_turned(end: np.ndarray, start: np.ndarray, first: np.ndarray, last: np.ndarray) -> bool:
    """Whether the momenta summed over a stretch, end - start, oppose those at either end of it."""
    along_first = along_last = 0.0
    for i in range(len(end)):
        along_first += (end[i] - start[i]) * first[i]
        along_last += (end[i] - start[i]) * last[i]
    return along_first <= 0 or along_last <= 0


@njit(cache=True)
def _transition(
    target: Target, z: np.ndarray, step: float, max_depth: int, rng: np.random.Generator
) -> tuple[float, bool]:
    """Move `z` in place. Returns the mean acceptance probability and whether it diverged."""
    size = len(z)
    # Row 0 is the trajectory's backward end and row 1 its forward end.
    positions, momenta, gradients = np.empty((2, size)), np.empty((2, size)), np.empty((2, size))
    for i in range(size):
        positions[0, i] = positions[1, i] = z[i]
        momenta[0, i] = momenta[1, i] = rng.standard_normal()
    start_energy = potential(target, z, gradients[0]) + 0.5 * (momenta[0] @ momenta[0])
    _copy(gradients[0], gradients[1])

    momentum_sum, zeros, candidate = momenta[0].copy(), np.zeros(size), np.empty(size)
    # For the subtree of 2^level leaves now being built: its first momentum, and the sum before it.
    first_momenta, sums_before = np.empty((max_depth, size)), np.empty((max_depth, size))
    log_weight, acceptance, leaves = 0.0, 0.0, 0

    for depth in range(max_depth):
        side = 1 if rng.random() < 0.5 else 0
        position, p, gradient = positions[side], momenta[side], gradients[side]
        subtree_log_weight = -np.inf
        for leaf in range(1 << depth):
            value = _leapfrog(target, position, p, gradient, step if side else -step)
            error = value + 0.5 * (p @ p) - start_energy
            leaves += 1
            if not error < DIVERGENCE:
                return acceptance / leaves, True
            acceptance += math.exp(min(0.0, -error))
            subtree_log_weight = np.logaddexp(subtree_log_weight, -error)
            if rng.random() < math.exp(-error - subtree_log_weight):
                _copy(position, candidate)

            for level in range(1, depth + 1):
                if leaf % (1 << level) == 0:
                    _copy(p, first_momenta[level])
                    _copy(momentum_sum, sums_before[level])
            for i in range(size):
                momentum_sum[i] += p[i]
            for level in range(1, depth + 1):
                if (leaf + 1) % (1 << level) == 0 and _has_turned(
                    momentum_sum, sums_before[level], first_momenta[level], p
                ):
                    return acceptance / leaves, False

        if rng.random() < math.exp(min(0.0, subtree_log_weight - log_weight)):
            _copy(candidate, z)
        log_weight = np.logaddexp(log_weight, subtree_log_weight)
        if _has_turned(momentum_sum, zeros, momenta[0], momenta[1]):
            break
    return acceptance / leaves, False


def sample(
    target: Target,
    warmup: int,
    draws: int,
    target_acceptance: float,
    max_depth: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, int]:
    """Whitened draws, and how many of their transitions diverged."""
    size = target.mode.size
    z = rng.standard_normal(size)
    # Dual averaging (Hoffman and Gelman, algorithm 5), from the step that suits N(0, I).
    log_step = mean_log_step = -math.log(size) / 4
    anchor, shortfall = log_step + math.log(10), 0.0
    for count in range(1, warmup + 1):
        acceptance, _ = _transition(target, z, math.exp(log_step), max_depth, rng)
        shortfall += (target_acceptance - acceptance - shortfall) / (count + 10)
        log_step = anchor - math.sqrt(count) / 0.05 * shortfall
        mean_log_step += (log_step - mean_log_step) * count**-0.75

    chain, divergences = np.empty((draws, size)), 0
    for draw in chain:
        divergences += _transition(target, z, math.exp(mean_log_step), max_depth, rng)[1]
        draw[:] = z
    return chain, divergences
