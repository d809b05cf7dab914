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
SHALLOW_DEPTH = 3
MIN_FULL_WARMUP = 100
"""Warm-up ends with this many full trees, or a tenth of its length. Earlier trees are shallow."""
MIN_BLAS_OUTPUTS = 32
"""With fewer outputs, BLAS spends more on packing the features than it gains."""
MIN_LOOP_ROWS = 32
"""Our own products vectorise along the rows, so they need this many."""
EXP_FLOOR = -100.0
"""e to this power vanishes beside 1, yet is far from the slow denormal numbers."""
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
LOG_2 = math.log(2)
FIRST, LAST, SUM = range(3)
"""What the stopping rule needs of the momenta along a stretch of trajectory."""

# Sums vectorise only if they may be reordered. The other fastmath flags would hide the NaNs and
# infinities that mark a divergence. Inlining leaves one copy of the machine code, so that a fresh
# compilation and a cached one round alike.
_kernel = njit(fastmath={"contract", "reassoc"}, error_model="numpy", forceinline=True)


class Target(NamedTuple):
    features: np.ndarray
    targets: np.ndarray
    mode: np.ndarray
    root: np.ndarray
    """Upper triangular."""
    noise_precision: float
    """Zero means a softmax likelihood."""
    prior_precision: float


class Workspace(NamedTuple):
    """What `potential` would otherwise work out or allocate at every call."""

    columns: np.ndarray
    """A contiguous features.T, or nothing if the products are left to BLAS."""
    class_sums: np.ndarray
    """features.T @ targets, which is all that a softmax likelihood needs of the labels."""
    weights: np.ndarray
    to_weights: np.ndarray
    outputs: np.ndarray
    """(outputs, rows), so that loops run along the rows and vectorise."""
    largest: np.ndarray
    totals: np.ndarray


def workspace(target: Target) -> Workspace:
    rows, outputs = target.targets.shape
    own = rows >= MIN_LOOP_ROWS and outputs < MIN_BLAS_OUTPUTS
    return Workspace(
        columns=target.features.T.copy() if own else np.empty((0, 0)),
        class_sums=target.features.T @ target.targets,
        weights=np.empty(target.mode.shape),
        to_weights=np.empty(target.mode.shape),
        outputs=np.empty((outputs, rows)),
        largest=np.empty(rows),
        totals=np.empty(rows),
    )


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
def _span(row: int, width: int, upper: bool) -> tuple[np.uint64, np.uint64]:
    """The columns to visit. In a triangle, a few zeros round them up to whole vectors of 8.

    They are unsigned because numba's check for negative indices would stop vectorisation.
    """
    start = max(0, row - (row - width) % 8) if upper else 0
    return np.uint64(start), np.uint64(width)


@_kernel
def _matvec(matrix: np.ndarray, x: np.ndarray, out: np.ndarray, upper: bool) -> None:
    """out = matrix @ x. Four rows at a time share each load of x."""
    height, width = matrix.shape
    for i in range(0, height - 3, 4):
        a = b = c = d = 0.0
        for j in range(*_span(i, width, upper)):
            a += matrix[i, j] * x[j]
            b += matrix[i + 1, j] * x[j]
            c += matrix[i + 2, j] * x[j]
            d += matrix[i + 3, j] * x[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
    for i in range(height - height % 4, height):
        out[i] = _dot(matrix[i], x)


@_kernel
def _vecmat(x: np.ndarray, matrix: np.ndarray, out: np.ndarray, upper: bool) -> None:
    """out = x @ matrix. Four rows at a time share each store to out."""
    height, width = matrix.shape
    for j in range(width):
        out[j] = 0.0
    for i in range(0, height - 3, 4):
        a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
        for j in range(*_span(i, width, upper)):
            out[j] += (
                a * matrix[i, j]
                + b * matrix[i + 1, j]
                + c * matrix[i + 2, j]
                + d * matrix[i + 3, j]
            )
    for i in range(height - height % 4, height):
        a = x[i]
        for j in range(width):
            out[j] += a * matrix[i, j]


@_kernel
def _forward(weights: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """out = weights.T @ columns. Two outputs at a time share each load of four columns."""
    (r, rows), outputs = columns.shape, len(out)
    for j in range(0, outputs - 1, 2):
        for n in range(rows):
            out[j, n] = out[j + 1, n] = 0.0
        for i in range(0, r - 3, 4):
            u, v = weights[:, j], weights[:, j + 1]
            u0, u1, u2, u3 = u[i], u[i + 1], u[i + 2], u[i + 3]
            v0, v1, v2, v3 = v[i], v[i + 1], v[i + 2], v[i + 3]
            for n in range(rows):
                a, b, c, d = columns[i, n], columns[i + 1, n], columns[i + 2, n], columns[i + 3, n]
                out[j, n] += u0 * a + u1 * b + u2 * c + u3 * d
                out[j + 1, n] += v0 * a + v1 * b + v2 * c + v3 * d
        for i in range(r - r % 4, r):
            u0, v0 = weights[i, j], weights[i, j + 1]
            for n in range(rows):
                out[j, n] += u0 * columns[i, n]
                out[j + 1, n] += v0 * columns[i, n]
    if outputs % 2:
        _vecmat(weights[:, outputs - 1], columns, out[outputs - 1], upper=False)


@_kernel
def _backward(columns: np.ndarray, residuals: np.ndarray, out: np.ndarray) -> None:
    """out = columns @ residuals.T, in the same blocks as `_forward`."""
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
        _matvec(columns, residuals[outputs - 1], out[:, outputs - 1], upper=False)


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
def _softmax(logits: np.ndarray, largest: np.ndarray, totals: np.ndarray) -> float:
    """Turn each column into probabilities. Returns the sum of the columns' log-sum-exps."""
    classes, rows = logits.shape
    for i in range(rows):
        largest[i], totals[i] = -np.inf, 0.0
    for j in range(classes):
        for i in range(rows):
            largest[i] = max(largest[i], logits[j, i])
    for j in range(classes):
        for i in range(rows):
            term = exp(logits[j, i] - largest[i])
            logits[j, i] = term
            totals[i] += term

    # Totals lie between 1 and the number of classes, so many can share one logarithm.
    value, product = 0.0, 1.0
    for i in range(rows):
        value += largest[i]
        product *= totals[i]
        if product > 1e200:
            value += math.log(product)
            product = 1.0

    for i in range(rows):
        totals[i] = 1.0 / totals[i]
    for j in range(classes):
        for i in range(rows):
            logits[j, i] *= totals[i]
    return value + math.log(product)


@_kernel
def potential(target: Target, work: Workspace, z: np.ndarray, gradient: np.ndarray) -> float:
    """-log p(W(z), data) up to a constant. Its gradient in z is written to `gradient`."""
    root, shape, outputs = target.root, target.mode.shape, work.outputs
    mode, class_sums = target.mode.ravel(), work.class_sums.ravel()
    weights, to_weights = work.weights.ravel(), work.to_weights.ravel()

    if len(root) == len(z):
        _matvec(root, z, weights, upper=True)
    else:
        np.dot(root, z.reshape(shape), work.weights)
    for i in range(len(z)):
        weights[i] += mode[i]
    value = 0.5 * target.prior_precision * _dot(weights, weights)

    if len(work.columns):
        _forward(work.weights, work.columns, outputs)
    else:
        np.dot(work.weights.T, target.features.T, outputs)

    # Outputs are overwritten by the gradient in them, less the labels' constant part.
    softmax = target.noise_precision == 0
    if softmax:
        value += _softmax(outputs, work.largest, work.totals) - _dot(class_sums, weights)
    else:
        for j in range(len(outputs)):
            for i in range(outputs.shape[1]):
                error = outputs[j, i] - target.targets[i, j]
                value += 0.5 * target.noise_precision * error * error
                outputs[j, i] = target.noise_precision * error

    if len(work.columns):
        _backward(work.columns, outputs, work.to_weights)
    else:
        np.dot(target.features.T, outputs.T, work.to_weights)
    for i in range(len(z)):
        to_weights[i] += target.prior_precision * weights[i] - (class_sums[i] if softmax else 0.0)

    if len(root) == len(z):
        _vecmat(to_weights, root, gradient, upper=True)
    else:
        np.dot(root.T, work.to_weights, gradient.reshape(shape))
    return value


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
@njit(cache=True)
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
    # Row 0 is the trajectory's backward end and row 1 its forward end.
    positions, momenta, gradients = np.empty((2, size)), np.empty((2, size)), np.empty((2, size))
    # A stack: the trajectory so far, then finished subtrees that await their siblings.
    stretches, candidate = np.empty((max_depth + 1, 3, size)), np.empty(size)
    for i in range(size):
        positions[0, i] = positions[1, i] = z[i]
        momenta[0, i] = momenta[1, i] = stretches[0, SUM, i] = rng.standard_normal()
    start_energy = potential(target, work, z, gradients[0]) + 0.5 * _dot(momenta[0], momenta[0])
    _copy(gradients[0], gradients[1])
    log_weight, acceptance, leaves = 0.0, 0.0, 0

    for depth in range(max_depth):
        side = 1 if rng.random() < 0.5 else 0
        position, p, gradient = positions[side], momenta[side], gradients[side]
        signed_step = step if side else -step
        _copy(momenta[1 - side], stretches[0, FIRST])
        _copy(p, stretches[0, LAST])
        subtree_log_weight, top = -np.inf, 0
        for leaf in range(1 << depth):
            for i in range(size):
                p[i] -= 0.5 * signed_step * gradient[i]
                position[i] += signed_step * p[i]
            value = potential(target, work, position, gradient)
            for i in range(size):
                p[i] -= 0.5 * signed_step * gradient[i]

            error = value + 0.5 * _dot(p, p) - start_energy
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
) -> tuple[np.ndarray, int]:
    """Whitened draws, and how many of their transitions diverged."""
    size, work = target.mode.size, workspace(target)
    z = rng.standard_normal(size)
    # Shallow trees are enough to leave the start and find the step's scale. They accept more
    # readily than full ones, so only the full trees' steps are averaged.
    shallow = max(0, warmup - max(MIN_FULL_WARMUP, warmup // 10))
    # Dual averaging (Hoffman and Gelman, algorithm 5), from the step that suits N(0, I).
    log_step = mean_log_step = -math.log(size) / 4
    anchor, shortfall = log_step + math.log(10), 0.0
    for count in range(1, warmup + 1):
        depth = max_depth if count > shallow else min(max_depth, SHALLOW_DEPTH)
        acceptance, _ = _transition(target, work, z, math.exp(log_step), depth, rng)
        shortfall += (target_acceptance - acceptance - shortfall) / (count + 10)
        log_step = anchor - math.sqrt(count) / 0.05 * shortfall
        if count > shallow:
            mean_log_step += (log_step - mean_log_step) / min(count**0.75, count - shallow)

    chain, divergences = np.empty((draws, size)), 0
    for draw in chain:
        divergences += _transition(target, work, z, math.exp(mean_log_step), max_depth, rng)[1]
        draw[:] = z
    return chain, divergences
