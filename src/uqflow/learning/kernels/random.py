"""torch's own normal numbers on the CPU, made many at a time.

torch takes its Mersenne Twister's words one by one. Here the same words come from the same state
in vectorised loops, and normal numbers follow by the same Box-Muller transform, so the stream is
torch's up to rounding. torch promises neither its algorithm nor the layout of that state, so a
torch that fails `matches_torch` draws its own numbers.
"""

import math
from functools import cache

import numpy as np
import torch
from numba import njit
from torch import Tensor

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import cached

WORDS, LAG, BLOCK = 624, 397, 16
"""The twister's state and its lag. torch turns a block of 8 radii and 8 angles into 16 numbers."""
LEFT, NEXT, STATE = 2, 4, 6
"""Where a generator's state holds these fields, in units of 32 bits. Its words take two each."""
CHUNK = 2048
HALF_BLOCK = np.dtype([("numbers", np.uint32, BLOCK // 2)])
"""As one record, eight numbers move in one instruction."""
U = np.uint32
F = np.float32
LOG_SERIES = tuple(F(2 / power) for power in (9, 7, 5, 3, 1))
SIN_SERIES = tuple(F((-1) ** n / math.factorial(2 * n + 1)) for n in range(4, -1, -1))
COS_SERIES = tuple(F((-1) ** n / math.factorial(2 * n)) for n in range(4, -1, -1))


def normal(generator: torch.Generator, count: int) -> Tensor:
    """`torch.randn(count)`, for a count of at least BLOCK."""
    state, numbers = generator.get_state(), torch.empty(count, dtype=torch.float32)
    _fill_normal(state.numpy().view(U), numbers.numpy())
    generator.set_state(state)
    return numbers


@cache
def matches_torch() -> bool:
    ours, theirs = (torch.Generator().manual_seed(0) for _ in range(2))
    state, count = ours.get_state(), WORDS + 5
    if len(state) < 4 * (STATE + 2 * WORDS) or state.numpy().view(U)[LEFT] != 1:
        return False
    expected = torch.randn(count, generator=theirs, dtype=torch.float32)
    try:
        drawn = normal(ours, count)
    except RuntimeError:  # It refuses the state that it gets back.
        return False
    is_alike = torch.allclose(drawn, expected, atol=1e-5)
    return is_alike and torch.equal(ours.get_state(), theirs.get_state())


@njit(inline="always")
def _mix(first: U, second: U, lagged: U) -> U:
    joined = U(first & U(0x80000000) | second & U(0x7FFFFFFF))
    return U(lagged ^ joined >> U(1) ^ (U(0x9908B0DF) if second & U(1) else U(0)))


@njit
def _take(state: Array, words: Array, taken: Array) -> None:
    """Fill `taken` with the next words. `words` stands in for those of `state`."""
    done = 0
    while done < len(taken):
        if state[LEFT] == 1:
            for i in range(WORDS - LAG):
                words[i] = _mix(words[i], words[i + 1], words[i + LAG])
            for i in range(LAG - 1):
                at = i + WORDS - LAG
                words[at] = _mix(words[at], words[at + 1], words[i])
            words[WORDS - 1] = _mix(words[WORDS - 1], words[0], words[LAG - 1])
            state[LEFT], state[NEXT] = WORDS + 1, 0
        count = min(len(taken) - done, state[LEFT] - 1)
        source, target = words[state[NEXT] :], taken[done:]
        for i in range(count):
            word = U(source[i] ^ source[i] >> U(11))
            word = U(word ^ word << U(7) & U(0x9D2C5680))
            word = U(word ^ word << U(15) & U(0xEFC60000))
            target[i] = word ^ word >> U(18)
        state[LEFT] -= count
        state[NEXT] += count
        done += count


@njit(fastmath={"contract"}, error_model="numpy", forceinline=True)
def _polar(first: U, second: U) -> tuple[F, F]:
    """sqrt(-2 log(1 - u)) times the cosine and the sine of 2 pi v, for two words' u and v."""
    # 1 - u = 2^twos m, with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
    pattern = F(F(1) - F(np.int32(first & U(0xFFFFFF))) * F(2**-24)).view(np.int32)
    twos = np.int32(np.int32(pattern - 0x3F3504F3) >> 23)
    m = np.int32(pattern - (twos << 23)).view(np.float32)
    ratio, log = (m - F(1)) / (m + F(1)), F(0)
    for coefficient in LOG_SERIES:
        log = log * (ratio * ratio) + coefficient
    radius = np.sqrt(F(-2) * (log * ratio + F(twos) * F(math.log(2))))

    # The angle is a whole number of quarter turns, and a rest of at most an eighth.
    turn = np.int32(second & U(0xFFFFFF))
    quarters = np.int32(np.int32(turn + (1 << 21)) >> 22)
    rest, sin, cos = F(np.int32(turn - (quarters << 22))) * F(2 * math.pi * 2**-24), F(0), F(0)
    for coefficient in SIN_SERIES:
        sin = sin * (rest * rest) + coefficient
    for coefficient in COS_SERIES:
        cos = cos * (rest * rest) + coefficient
    sin *= rest
    radius = -radius if quarters & 2 else radius
    return radius * (-sin if quarters & 1 else cos), radius * (cos if quarters & 1 else sin)


@cached("void(uint32[::1], float32[::1])", error_model="numpy")
def _fill_normal(state: Array, numbers: Array) -> None:
    words, taken = state[STATE : STATE + 2 * WORDS : 2].copy(), np.empty(CHUNK, U)
    pairs, made = np.empty((2, CHUNK // 2), U), np.empty((2, CHUNK // 2), F)
    halves = taken.view(HALF_BLOCK)
    radii, angles = pairs[0].view(HALF_BLOCK), pairs[1].view(HALF_BLOCK)
    cosines, sines = made[0].view(HALF_BLOCK), made[1].view(HALF_BLOCK)
    done, whole = 0, len(numbers) - len(numbers) % BLOCK
    while done < len(numbers):
        count = min(CHUNK, whole - done)
        if count == 0:
            # torch spends a word on each number that is left, and then draws a last whole block.
            _take(state, words, taken[: len(numbers) - whole])
            done, count = len(numbers) - BLOCK, BLOCK
        _take(state, words, taken[:count])
        for block in range(count // BLOCK):
            radii[block], angles[block] = halves[2 * block], halves[2 * block + 1]
        for i in range(count // 2):
            made[0, i], made[1, i] = _polar(pairs[0, i], pairs[1, i])
        target = numbers[done : done + count].view(HALF_BLOCK)
        for block in range(count // BLOCK):
            target[2 * block], target[2 * block + 1] = cosines[block], sines[block]
        done += count
    for i in range(WORDS):
        state[STATE + 2 * i] = words[i]
