"""How the kernels' loops are compiled."""

from collections.abc import Callable

from numba import njit
from numba.core.types import Array, float32, void


def compiled(*dimensions: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compile for single-precision arguments with these numbers of axes, and cache the result.

    With one signature, jobs that compile at once write the same cache entry. Sums may be
    reordered, which lets them vectorise; the other fastmath flags would hide a divergence.
    """
    arguments = (Array(float32, axes, "C") if axes else float32 for axes in dimensions)
    return njit(void(*arguments), cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")
