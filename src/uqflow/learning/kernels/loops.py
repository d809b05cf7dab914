"""How the kernels' loops are compiled."""

from collections.abc import Callable

from numba import njit
from numba.core.types import Array, float32, void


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
    return njit(void(*arguments), cache=True, fastmath=fastmath, error_model="numpy")
