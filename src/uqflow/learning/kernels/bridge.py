"""Between torch's autograd and passes written for NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

Array = np.ndarray
Backward = Callable[..., Sequence[Array | None]]
"""From the outputs' gradients to the inputs'."""
Forward = Callable[..., tuple[tuple[Array, ...], Backward]]

_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_wide_registers() -> bool:
    """Whether our own matrix product beats BLAS, which can also use several threads."""
    return _HAS_AVX512 and torch.get_num_threads() == 1


def suits_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


class Kernel(torch.autograd.Function):
    """`Kernel.apply(forward, *tensors)` is one node in autograd's graph."""

    @staticmethod
    def forward(ctx: Any, forward: Forward, *tensors: Tensor) -> tuple[Tensor, ...]:
        # The callers report a result that is not finite, with its cause.
        with np.errstate(all="ignore"):
            outputs, ctx.pull_back = forward(*map(_array, tensors))
        return tuple(map(torch.from_numpy, outputs))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        pull_back, ctx.pull_back = ctx.pull_back, None
        if pull_back is None:
            raise RuntimeError(
                "A kernel's backward pass overwrites its state, so it runs only once."
            )
        with np.errstate(all="ignore"):
            pulled = pull_back(*map(_array, gradients))
        return None, *(None if array is None else torch.from_numpy(array) for array in pulled)


def _array(tensor: Tensor) -> Array:
    return tensor.contiguous().numpy()
