"""Multinomial NUTS (Hoffman and Gelman 2014; Betancourt 2017) for a whitened output layer.

The metric is the identity, so warm-up adapts only the step size. All compiled code is in this
file because numba's cache notices changes to a function's own file alone.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from uqflow.learning.kernels.loops import cached

DIVERGENCE = 1000.0
"""An energy error past this ends a trajectory."""
SHALLOW_DEPTH = 3
MIN_FULL_WARMUP = 100
"""Warm-up ends with this many full trees, or a tenth of its length. Earlier trees are shallow."""
MIN_BLAS_OUTPUTS = 32
"""With fewer outputs, BLAS spends more on packing the features than it gains."""
BLOCK_ROWS = 128
"""Rows are taken this many at a time, so that their features stay in cache for both products."""
EXP_FLOOR = -100.0
"""e to this power vanishes beside 1, yet is far from the slow denormal numbers."""
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
LOG_2 = math.log(2)
FIRST, LAST, SUM = range(3)
"""What the stopping rule needs of the momenta along a stretch of trajectory."""
POSITION, MOMENTUM, GRADIENT, NEXT_WEIGHTS = range(4)
"""The rows of a state, which is one end of a trajectory."""
Four = tuple[float, float, float, float]

# Sums vectorise only if they may be reordered. The other fastmath flags would hide the NaNs and
# infinities that mark a divergence. Inlining leaves one copy of the machine code, so that a fresh
# compilation and a cached one round alike.
_kernel = njit(fastmath={"contract", "reassoc"}, error_model="numpy", forceinline=True)


class Target(NamedTuple):
    features: np.ndarray
    targets: np.ndarray
    """A softmax leaves out the last class, whose logit is held at zero."""
    mode: np.ndarray
    root: np.ndarray
    """Upper triangular."""
    mixing: float
    """The outputs are features @ (W + mixing * the sums of W's rows)."""
    noise_precision: float
    """Zero means a softmax likelihood."""
    prior_precision: float


class Workspace(NamedTuple):
    """What each leapfrog step would otherwise work out or allocate."""

    lower: np.ndarray
    """A contiguous root.T, or nothing if all outputs share the root, which is left to BLAS."""
    columns: np.ndarray
    targets: np.ndarray
    """Both are (blocks, columns, rows), so that loops run along the rows and vectorise. The rows
    that fill the last block are zero, and add only a constant to the potential."""
    uses_blas: bool
    scratch: np.ndarray
    mixed: np.ndarray
    to_weights: np.ndarray
    to_block: np.ndarray
    outputs: np.ndarray
    largest: np.ndarray
    totals: np.ndarray


def workspace(target: Target) -> Workspace:
    rows, outputs = target.targets.shape
    blocks = math.ceil(rows / BLOCK_ROWS)
    size = math.ceil(rows / blocks / 8) * 8

    def in_blocks(array: np.ndarray) -> np.ndarray:
        padded = np.pad(array, ((0, blocks * size - rows), (0, 0)))
        return _aligned(padded.reshape(blocks, size, -1).swapaxes(1, 2))

    dense = len(target.root) == target.mode.size
    return Workspace(
        lower=_aligned(target.root.T) if dense else np.empty((0, 0)),
        columns=in_blocks(target.features),
        targets=in_blocks(target.targets),
        uses_blas=outputs >= MIN_BLAS_OUTPUTS,
        scratch=_aligned(np.zeros(target.mode.size)),
        mixed=np.empty(target.mode.shape),
        to_weights=_aligned(np.zeros(target.mode.shape)),
        to_block=np.empty(target.mode.shape),
        outputs=_aligned(np.zeros((outputs, size))),
        largest=_aligned(np.zeros(size)),
        totals=_aligned(np.zeros(size)),
    )


def _aligned(array: np.ndarray) -> np.ndarray:
    """A contiguous copy that starts on a cache line, so that no vector straddles two."""
    room = np.empty(array.size + 8)
    start = -room.ctypes.data % 64 // 8
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


@_kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_kernel
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Slice assignment does the same, and takes seconds longer to compile."""
    for i in range(len(source)):
        destination[i] = source[i]


@_kernel
def _reach(row: int, width: int, lower: bool) -> np.uint64:
    """The columns that four rows fill. In a triangle, a few zeros round them up to vectors of 8.

    It is unsigned because numba's check for negative indices would stop vectorisation.
    """
    return np.uint64(min(width, (row + 11) // 8 * 8) if lower else width)


@_kernel
def _dot_rows(matrix: np.ndarray, i: int, x: np.ndarray, lower: bool) -> Four:
    """matrix[i : i + 4] @ x. The rows share each load of x."""
    a = b = c = d = 0.0
    for j in range(_reach(i, len(x), lower)):
        a += matrix[i, j] * x[j]
        b += matrix[i + 1, j] * x[j]
        c += matrix[i + 2, j] * x[j]
        d += matrix[i + 3, j] * x[j]
    return a, b, c, d


@_kernel
def _add_rows(factors: Four, matrix: np.ndarray, i: int, out: np.ndarray, lower: bool) -> None:
    """out += factors @ matrix[i : i + 4]. The rows share each store to out."""
    a, b, c, d = factors
    for j in range(_reach(i, len(out), lower)):
        out[j] += (
            a * matrix[i, j] + b * matrix[i + 1, j] + c * matrix[i + 2, j] + d * matrix[i + 3, j]
        )


@_kernel
def _add_scaled(factor: float, x: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(x)):
        out[i] += factor * x[i]


@_kernel
def _matvec(matrix: np.ndarray, x: np.ndarray, out: np.ndarray, lower: bool) -> None:
    """out = matrix @ x"""
    height = len(matrix)
    for i in range(0, height - 3, 4):
        out[i], out[i + 1], out[i + 2], out[i + 3] = _dot_rows(matrix, i, x, lower)
    for i in range(height - height % 4, height):
        out[i] = _dot(matrix[i], x)


@_kernel
def _vecmat(x: np.ndarray, matrix: np.ndarray, out: np.ndarray, lower: bool) -> None:
    """out = x @ matrix"""
    height = len(matrix)
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(0, height - 3, 4):
        _add_rows((x[i], x[i + 1], x[i + 2], x[i + 3]), matrix, i, out, lower)
    for i in range(height - height % 4, height):
        _add_scaled(x[i], matrix[i], out)


@_kernel
def _there_and_back(
    lower: np.ndarray, x: np.ndarray, y: np.ndarray, base: np.ndarray, pull: float, out: np.ndarray
) -> None:
    """y = lower @ x, and out += (base - pull * y) @ lower, in one pass over the triangle."""
    height = len(lower)
    for i in range(0, height - 3, 4):
        y[i], y[i + 1], y[i + 2], y[i + 3] = a, b, c, d = _dot_rows(lower, i, x, lower=True)
        a, b = base[i] - pull * a, base[i + 1] - pull * b
        c, d = base[i + 2] - pull * c, base[i + 3] - pull * d
        _add_rows((a, b, c, d), lower, i, out, lower=True)
    for i in range(height - height % 4, height):
        y[i] = _dot(lower[i], x)
        _add_scaled(base[i] - pull * y[i], lower[i], out)


@_kernel
def _forward(weights: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """out = weights.T @ columns. Two outputs at a time share each load of four columns."""
    (r, rows), outputs = columns.shape, len(out)
    for j in range(0, outputs - 1, 2):
        u0, v0 = weights[0, j], weights[0, j + 1]
        for n in range(rows):
            out[j, n], out[j + 1, n] = u0 * columns[0, n], v0 * columns[0, n]
        for i in range(1, r - 3, 4):
            u0, v0 = weights[i, j], weights[i, j + 1]
            u1, v1 = weights[i + 1, j], weights[i + 1, j + 1]
            u2, v2 = weights[i + 2, j], weights[i + 2, j + 1]
            u3, v3 = weights[i + 3, j], weights[i + 3, j + 1]
            for n in range(rows):
                a, b, c, d = columns[i, n], columns[i + 1, n], columns[i + 2, n], columns[i + 3, n]
                out[j, n] += u0 * a + u1 * b + u2 * c + u3 * d
                out[j + 1, n] += v0 * a + v1 * b + v2 * c + v3 * d
        for i in range(r - (r - 1) % 4, r):
            u0, v0 = weights[i, j], weights[i, j + 1]
            for n in range(rows):
                out[j, n] += u0 * columns[i, n]
                out[j + 1, n] += v0 * columns[i, n]
    if outputs % 2:
        _vecmat(weights[:, outputs - 1], columns, out[outputs - 1], lower=False)


@_kernel
def _backward(columns: np.ndarray, residuals: np.ndarray, out: np.ndarray) -> None:
    """out = columns @ residuals.T, in blocks of two outputs and four columns."""
    (r, rows), outputs = columns.shape, len(residuals)
    for j in range(0, outputs - 1, 2):
        for i in range(0, r - 3, 4):
            u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
            for n in range(rows):
                a, b, c, d = columns[i, n], columns[i + 1, n], columns[i + 2, n], columns[i + 3, n]
                u, v = residuals[j, n], residuals[j + 1, n]
                u0, u1, u2, u3 = u0 + u * a, u1 + u * b, u2 + u * c, u3 + u * d
                v0, v1, v2, v3 = v0 + v * a, v1 + v * b, v2 + v * c, v3 + v * d
            out[i, j], out[i + 1, j], out[i + 2, j], out[i + 3, j] = u0, u1, u2, u3
            out[i, j + 1], out[i + 1, j + 1], out[i + 2, j + 1], out[i + 3, j + 1] = v0, v1, v2, v3
        for i in range(r - r % 4, r):
            out[i, j] = _dot(columns[i], residuals[j])
            out[i, j + 1] = _dot(columns[i], residuals[j + 1])
    if outputs % 2:
        _matvec(columns, residuals[outputs - 1], out[:, outputs - 1], lower=False)


@njit(fastmath={"contract"}, forceinline=True)
def exp(x: float) -> float:
    """e^max(x, EXP_FLOOR) for x <= 0, to 13 digits. Unlike math.exp, it vectorises."""
    x = x if x > EXP_FLOOR else EXP_FLOOR
    twos = np.floor(x * (1 / LOG_2) + 0.5)
    rest = x - twos * LOG_2
    series = 0.0
    for coefficient in EXP_SERIES:
        series = series * rest + coefficient
    # 2^twos, written straight into a double's exponent bits.
    return series * np.int64((np.int32(twos) + 1023) << 52).view(np.float64)


@_kernel
def _softmax_misfit(
    logits: np.ndarray, labels: np.ndarray, largest: np.ndarray, totals: np.ndarray
) -> float:
    """-log p(labels), where one more class has the logit 0. `logits` become the gradient."""
    classes, rows = logits.shape
    value = -_dot(logits.ravel(), labels.ravel())
    for i in range(rows):
        largest[i] = 0.0
    for j in range(classes):
        for i in range(rows):
            largest[i] = max(largest[i], logits[j, i])
    for i in range(rows):
        totals[i] = exp(-largest[i])
    for j in range(classes):
        for i in range(rows):
            term = exp(logits[j, i] - largest[i])
            logits[j, i] = term
            totals[i] += term

    # Totals lie between 1 and the number of classes, so many can share one logarithm.
    product = 1.0
    for i in range(rows):
        value += largest[i]
        product *= totals[i]
    if product < np.inf:
        value += math.log(product)
    else:
        for i in range(rows):
            value += math.log(totals[i])

    for i in range(rows):
        totals[i] = 1.0 / totals[i]
    for j in range(classes):
        for i in range(rows):
            logits[j, i] = logits[j, i] * totals[i] - labels[j, i]
    return value


@_kernel
def _gaussian_misfit(outputs: np.ndarray, targets: np.ndarray, precision: float) -> float:
    """-log p(targets) up to a constant, for flat arrays. `outputs` become the gradient."""
    value = 0.0
    for i in range(len(outputs)):
        error = outputs[i] - targets[i]
        value += 0.5 * precision * error * error
        outputs[i] = precision * error
    return value


@_kernel
def _mix(matrix: np.ndarray, mixing: float) -> None:
    for i in range(len(matrix)):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j]
        for j in range(matrix.shape[1]):
            matrix[i, j] += mixing * total


@_kernel
def _potential_at(target: Target, work: Workspace, weights: np.ndarray) -> float:
    """-log p(W, data) up to a constant, for flat W. Its gradient goes to `work.to_weights`."""
    outputs, to_weights = work.outputs, work.to_weights.ravel()
    value = 0.5 * target.prior_precision * _dot(weights, weights)
    _copy(weights, work.mixed.ravel())
    _mix(work.mixed, target.mixing)
    for i in range(len(weights)):
        to_weights[i] = 0.0

    for block in range(len(work.columns)):
        columns, targets = work.columns[block], work.targets[block]
        if work.uses_blas:
            np.dot(work.mixed.T, columns, outputs)
        else:
            _forward(work.mixed, columns, outputs)
        if target.noise_precision == 0:
            value += _softmax_misfit(outputs, targets, work.largest, work.totals)
        else:
            value += _gaussian_misfit(outputs.ravel(), targets.ravel(), target.noise_precision)
        if work.uses_blas:
            np.dot(columns, outputs.T, work.to_block)
        else:
            _backward(columns, outputs, work.to_block)
        _add_scaled(1.0, work.to_block.ravel(), to_weights)

    _mix(work.to_weights, target.mixing)
    _add_scaled(target.prior_precision, weights, to_weights)
    return value


@_kernel
def _unwhiten(target: Target, work: Workspace, z: np.ndarray, weights: np.ndarray) -> None:
    """weights = mode + root @ z"""
    if len(work.lower):
        _vecmat(z, work.lower, weights, lower=True)
    else:
        np.dot(target.root, z.reshape(target.mode.shape), weights.reshape(target.mode.shape))
    _add_scaled(1.0, target.mode.ravel(), weights)


@_kernel
def _whiten_gradient(target: Target, work: Workspace, gradient: np.ndarray) -> None:
    """gradient = root.T @ work.to_weights"""
    if len(work.lower):
        _matvec(work.lower, work.to_weights.ravel(), gradient, lower=True)
    else:
        np.dot(target.root.T, work.to_weights, gradient.reshape(target.mode.shape))


@_kernel
def potential(target: Target, work: Workspace, z: np.ndarray, gradient: np.ndarray) -> float:
    """-log p(W(z), data) up to a constant. Its gradient in z is written to `gradient`."""
    _unwhiten(target, work, z, work.scratch)
    value = _potential_at(target, work, work.scratch)
    _whiten_gradient(target, work, gradient)
    return value


@_kernel
def look_ahead(target: Target, work: Workspace, state: np.ndarray, step: float) -> None:
    """Set the weights at which the next leapfrog step from `state` will land."""
    z, p, gradient = state[POSITION], state[MOMENTUM], state[GRADIENT]
    for i in range(len(z)):
        work.scratch[i] = z[i] + step * (p[i] - 0.5 * step * gradient[i])
    _unwhiten(target, work, work.scratch, state[NEXT_WEIGHTS])


@_kernel
def leapfrog(target: Target, work: Workspace, state: np.ndarray, step: float) -> float:
    """Move a `state` that has looked ahead by this step, and look ahead again. Returns its energy.

    A dense root outgrows the fastest cache. Looking ahead lets each of its columns serve this
    step's gradient and the next step's weights while it is there.
    """
    z, p, gradient, weights = state[POSITION], state[MOMENTUM], state[GRADIENT], state[NEXT_WEIGHTS]
    _add_scaled(-0.5 * step, gradient, p)
    _add_scaled(step, p, z)
    value = _potential_at(target, work, weights)

    if len(work.lower):
        # The next position is where the state would coast to, less step^2 times the gradient.
        coasting, to_weights = work.scratch, work.to_weights.ravel()
        for i in range(len(z)):
            coasting[i] = z[i] + step * p[i]
        _copy(target.mode.ravel(), weights)
        _there_and_back(work.lower, to_weights, gradient, coasting, step**2, weights)
        _add_scaled(-0.5 * step, gradient, p)
    else:
        _whiten_gradient(target, work, gradient)
        _add_scaled(-0.5 * step, gradient, p)
        look_ahead(target, work, state, step)
    return value + 0.5 * _dot(p, p)


@_kernel
def _join(left: np.ndarray, right: np.ndarray) -> bool:
    """Extend the stretch `left` by `right`. Returns whether the result has turned back.

    Besides the whole, each half is checked with the other's nearest point, as in Stan. Otherwise
    a trajectory that has gone once round an orbit looks as if it had never turned.
    """
    whole_first = whole_last = left_first = left_last = right_first = right_last = 0.0
    for i in range(left.shape[1]):
        whole = left[SUM, i] + right[SUM, i]
        whole_first += whole * left[FIRST, i]
        whole_last += whole * right[LAST, i]
        longer_left = left[SUM, i] + right[FIRST, i]
        left_first += longer_left * left[FIRST, i]
        left_last += longer_left * right[FIRST, i]
        longer_right = left[LAST, i] + right[SUM, i]
        right_first += longer_right * left[LAST, i]
        right_last += longer_right * right[LAST, i]
        left[SUM, i], left[LAST, i] = whole, right[LAST, i]
    return min(whole_first, whole_last, left_first, left_last, right_first, right_last) <= 0


# The only cached function, with one signature: jobs that compile at once write the same entry.
@cached()
def _transition(
    target: Target,
    work: Workspace,
    z: np.ndarray,
    step: float,
    max_depth: int,
    rng: np.random.Generator,
) -> tuple[float, bool]:
    """Move `z` in place. Returns the mean acceptance probability and whether it diverged."""
    size = len(z)
    ends = np.empty((2, 4, size))
    backward, forward = ends[0], ends[1]
    # A stack: the trajectory so far, then finished subtrees that await their siblings.
    stretches, candidate = np.empty((max_depth + 1, 3, size)), np.empty(size)
    for i in range(size):
        backward[POSITION, i] = forward[POSITION, i] = z[i]
        backward[MOMENTUM, i] = forward[MOMENTUM, i] = stretches[0, SUM, i] = rng.standard_normal()
    start_energy = potential(target, work, z, forward[GRADIENT])
    start_energy += 0.5 * _dot(forward[MOMENTUM], forward[MOMENTUM])
    _copy(forward[GRADIENT], backward[GRADIENT])
    for side in range(2):
        look_ahead(target, work, ends[side], step if side else -step)
    log_weight, acceptance, leaves = 0.0, 0.0, 0

    for depth in range(max_depth):
        side = 1 if rng.random() < 0.5 else 0
        state, position, p = ends[side], ends[side, POSITION], ends[side, MOMENTUM]
        _copy(ends[1 - side, MOMENTUM], stretches[0, FIRST])
        _copy(p, stretches[0, LAST])
        subtree_log_weight, top = -np.inf, 0
        for leaf in range(1 << depth):
            error = leapfrog(target, work, state, step if side else -step) - start_energy
            leaves += 1
            if not -np.inf < error < DIVERGENCE:
                return acceptance / leaves, True
            acceptance += math.exp(min(0.0, -error))
            subtree_log_weight = np.logaddexp(subtree_log_weight, -error)
            if rng.random() < math.exp(-error - subtree_log_weight):
                _copy(position, candidate)

            top += 1
            for part in range(3):
                _copy(p, stretches[top, part])
            # Each trailing 1 in the leaf's binary number is a subtree that it completes.
            bits = leaf
            while bits & 1:
                if _join(stretches[top - 1], stretches[top]):
                    return acceptance / leaves, False
                top, bits = top - 1, bits >> 1

        if rng.random() < math.exp(min(0.0, subtree_log_weight - log_weight)):
            _copy(candidate, z)
        log_weight = np.logaddexp(log_weight, subtree_log_weight)
        if _join(stretches[0], stretches[1]):
            break
    return acceptance / leaves, False


def sample(
    target: Target,
    warmup: int,
    draws: int,
    target_acceptance: float,
    max_depth: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[int]]:
    """Whitened draws, and the places of those whose transitions diverged."""
    size, work = target.mode.size, workspace(target)
    z = rng.standard_normal(size)
    # Shallow trees are enough to leave the start and find the step's scale. They accept more
    # readily than full ones, so only the full trees' steps are averaged.
    shallow = max(0, warmup - max(MIN_FULL_WARMUP, warmup // 10))
    # Dual averaging (Hoffman and Gelman, algorithm 5), about the step that suits N(0, I). Their
    # anchor, at ten times that, would leave a short warm-up with a step that is far too long.
    anchor = log_step = mean_log_step = -math.log(size) / 4
    shortfall = 0.0
    for count in range(1, warmup + 1):
        depth = max_depth if count > shallow else min(max_depth, SHALLOW_DEPTH)
        acceptance, _ = _transition(target, work, z, math.exp(log_step), depth, rng)
        shortfall += (target_acceptance - acceptance - shortfall) / (count + 10)
        log_step = anchor - math.sqrt(count) / 0.05 * shortfall
        if count > shallow:
            mean_log_step += (log_step - mean_log_step) / min(count**0.75, count - shallow)

    chain, diverged = np.empty((draws, size)), []
    for place, draw in enumerate(chain):
        if _transition(target, work, z, math.exp(mean_log_step), max_depth, rng)[1]:
            diverged.append(place)
        draw[:] = z
    return chain, diverged
