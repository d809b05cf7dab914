"""Between torch's autograd and passes written for NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

Array = np.ndarray
Differentiable = tuple[Array, Callable[[Array], Array]]
"""A result, and the function from its gradient to the argument's."""


def suits_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


class Kernel(torch.autograd.Function):
    """`Kernel.apply(forward, h)` is one node in autograd's graph."""

    @staticmethod
    def forward(ctx: Any, forward: Callable[[Array], Differentiable], h: Tensor) -> Tensor:
        # The callers report a result that is not finite, with its cause.
        with np.errstate(all="ignore"):
            outputs, ctx.pull_back = forward(h.contiguous().numpy())
        return torch.from_numpy(outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        pull_back, ctx.pull_back = ctx.pull_back, None
        if pull_back is None:
            raise RuntimeError(
                "A kernel's backward pass overwrites its state, so it runs only once."
            )
        with np.errstate(all="ignore"):
            return None, torch.from_numpy(pull_back(gradient.contiguous().numpy()))
