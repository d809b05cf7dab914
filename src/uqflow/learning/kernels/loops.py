"""How the kernels' loops are compiled."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from llvmlite import binding
from numba import config, njit
from numba.core.types import Array, float32, void

logger = logging.getLogger(__name__)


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
    """A digest of all that decides which instructions numba uses."""
    facts = [binding.get_host_cpu_name()]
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
    *dimensions: int, reorder: bool = True
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compile for single-precision arguments with these numbers of axes, and cache the result.

    With one signature, jobs that compile at once write the same cache entry. Sums may be
    reordered, which lets them vectorise; the other fastmath flags would hide a divergence. A loop
    over small arrays must not `reorder`: their addresses decide whether its vector code runs.
    """
    arguments = (Array(float32, axes, "C") if axes else float32 for axes in dimensions)
    fastmath = {"contract", "reassoc"} if reorder else False
    return cached(void(*arguments), fastmath=fastmath, error_model="numpy")
