"""How the kernels' loops are compiled, and the arithmetic that they share."""

import hashlib
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding
from numba import config, njit
from numba.core.types import Array, float32, uint8, void

logger = logging.getLogger(__name__)

ZERO, HALF, ONE, TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)
COINS = Array(uint8, 2, "C")
"""A matrix from `Noise.coins`, as `compiled` takes it."""
EXP_LIMIT, LOG_2 = np.float32(87), np.float32(math.log(2))
EXP_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))


def cached(signature: Any = None, **options: Any) -> Callable[[Any], Any]:
    """`njit`, with the machine code kept on disk if there is somewhere to write it."""

    def decorate(function: Any) -> Any:
        # numba numbers a function's files as they come, so two processors that compile at once
        # could each be left with the other's code. The name keeps their files apart.
        function.__qualname__ += f"_{_processor()}"
        try:
            return njit(signature, cache=True, **options)(function)
        except (RuntimeError, OSError):
            _warn_of_no_cache()
            return njit(signature, **options)(function)

    return decorate


@cache
def _processor() -> str:
    """A digest of all that decides which instructions numba uses.

    That includes this file, since numba's cache notices changes to a function's own file alone.
    """
    facts = [binding.get_host_cpu_name(), Path(__file__).read_text(encoding="utf-8")]
    facts += [str(getattr(config, name)) for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    with suppress(RuntimeError):  # LLVM cannot list them on every system.
        facts.append(binding.get_host_cpu_features().flatten())
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]


@cache
def _warn_of_no_cache() -> None:
    logger.warning(
        "uqflow has nowhere to keep its compiled code, so each process compiles it again. "
        "To save that time, set NUMBA_CACHE_DIR to a folder that you can write to."
    )


def compiled(
    *dimensions: int | Any, reorder: bool = True
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compile for single-precision arguments with these numbers of axes, and cache the result.

    With one signature, jobs that compile at once write the same cache entry. Sums may be
    reordered, which lets them vectorise; the other fastmath flags would hide a divergence. A loop
    over small arrays must not `reorder`: their addresses decide whether its vector code runs.
    """
    kinds = {0: float32} | {axes: Array(float32, axes, "C") for axes in (1, 2, 3)}
    arguments = (kinds.get(axes, axes) for axes in dimensions)
    fastmath = {"contract", "reassoc"} if reorder else False
    return cached(void(*arguments), fastmath=fastmath, error_model="numpy")


@njit(fastmath={"contract"}, forceinline=True)
def exp(x: float | np.float32) -> np.float32:
    """e^x to six digits, with x held within +-EXP_LIMIT. Unlike math.exp, it vectorises."""
    x = -EXP_LIMIT if x < -EXP_LIMIT else EXP_LIMIT if x > EXP_LIMIT else x
    twos = np.floor(x * (ONE / LOG_2) + HALF)
    rest, series = x - twos * LOG_2, ZERO
    for coefficient in EXP_SERIES:
        series = series * rest + coefficient
    # 2^twos, written straight into the exponent's bits.
    return series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)
