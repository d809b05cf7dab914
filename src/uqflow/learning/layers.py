"""Small pieces that several methods build their networks from."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uqflow.learning.kernels.bridge import suits_kernels

LARGE_PRODUCT = 1_000_000
"""The multiplications from which a faster product makes up for its detour through Python."""


def affine(h: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`h @ weight + bias`. A stack of weights takes one batch, or a batch for each.

    On one CPU thread, a large product skips the zeros of `h`.
    """
    rows = h.numel() // max(1, h.shape[-1]) if weight.dim() == 2 else h.shape[-2]
    if rows * weight.numel() >= LARGE_PRODUCT and suits_kernels(h) and torch.get_num_threads() == 1:
        if weight.dim() == 3:
            return _Affine.apply(h, weight, bias)
        return _Affine.apply(h.flatten(0, -2), weight, bias).unflatten(0, h.shape[:-1])
    if weight.dim() == 2:
        return h @ weight if bias is None else functional.linear(h, weight.T, bias)
    if h.dim() == 2:
        outputs = torch.einsum("bi,sio->sbo", h, weight)
        return outputs if bias is None else outputs + bias
    return torch.bmm(h, weight) if bias is None else torch.baddbmm(bias, h, weight)


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        from uqflow.learning.kernels.products import product

        ctx.save_for_backward(h, weight)
        ctx.bias_shape = None if bias is None else bias.shape
        start = None if bias is None else bias.detach().contiguous().numpy()
        # The callers report a result that is not finite, with its cause.
        with np.errstate(all="ignore"):
            return torch.from_numpy(product(h.detach().numpy(), weight.detach().numpy(), start))

    @staticmethod
    def backward(ctx: Any, to_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (h, weight), (needs_h, needs_weight, needs_bias) = ctx.saved_tensors, ctx.needs_input_grad
        to_h, to_outputs = None, to_outputs.contiguous()
        if needs_h and h.dim() < weight.dim():
            # The sum over the stack is one long product.
            side_by_side = (
                to_outputs.transpose(0, 1).flatten(1),
                weight.transpose(0, 1).flatten(1).T,
            )
            to_h = affine(*side_by_side)
        elif needs_h:
            to_h = affine(to_outputs, weight.mT)
        return (
            to_h,
            affine(h.mT, to_outputs) if needs_weight else None,
            to_outputs.sum_to_size(ctx.bias_shape) if needs_bias else None,
        )


class Linear(nn.Linear):
    """torch's layer, computed by `affine`."""

    def forward(self, h: Tensor) -> Tensor:
        return affine(h, self.weight.T, self.bias)


def with_bias(h: Tensor) -> Tensor:
    """Append a 1 to each row, so that a layer's bias is the last row of its weight matrix."""
    return functional.pad(h, (0, 1), value=1.0)


def linear_start(inputs: int, outputs: int, *stack: int) -> Tensor:
    """Weights with their bias row, drawn as `nn.Linear` draws its own."""
    return torch.empty(*stack, inputs + 1, outputs).uniform_(-(inputs**-0.5), inputs**-0.5)


def mlp(
    widths: Sequence[int], activation: nn.Module, linear: type[nn.Linear] = nn.Linear
) -> nn.Sequential:
    """Linear layers with the activation between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [linear(inputs, outputs), activation]
    return nn.Sequential(*layers[:-1])


def named_mlp(widths: Sequence[int], activation: nn.Module) -> nn.Sequential:
    """Linear layers called hidden1, hidden2, ... and output."""
    network = nn.Sequential()
    for number, (inputs, width) in enumerate(pairwise(widths[:-1]), 1):
        network.add_module(f"hidden{number}", nn.Linear(inputs, width))
        network.add_module(f"activation{number}", activation)
    network.add_module("output", nn.Linear(widths[-2], widths[-1]))
    return network


def run_stacked(x: Tensor, weights: Sequence[Tensor], activation: nn.Module) -> Tensor:
    """Run one batch through a stack of networks with weights (stack, inputs + 1, outputs)."""
    h = x
    for depth, weight in enumerate(weights):
        h = affine(activation(h) if depth else h, weight[:, :-1], weight[:, -1:])
    return h


def gaussian_kl(mean: Tensor, log_std: Tensor, prior_std: float = 1.0) -> Tensor:
    """KL(N(mean, std^2) || N(0, prior_std^2)), summed over all elements."""
    log_ratio = log_std - math.log(prior_std)
    return ((2 * log_ratio).exp() + (mean / prior_std).square() - 1).sum() / 2 - log_ratio.sum()
