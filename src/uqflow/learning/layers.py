"""Small pieces that several methods build their networks from."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def affine(h: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """`h @ weights + bias` for a stack of weights, on one batch or on a batch for each."""
    if h.dim() == 3:
        return torch.baddbmm(bias, h, weights)
    # Side by side, the weights make one long product, forwards and backwards.
    outputs = torch.addmm(bias.flatten(), h, weights.transpose(0, 1).flatten(1))
    return outputs.view(len(h), len(weights), -1).transpose(0, 1)


def with_bias(h: Tensor) -> Tensor:
    """Append a 1 to each row, so that a layer's bias is the last row of its weight matrix."""
    return functional.pad(h, (0, 1), value=1.0)


def linear_start(inputs: int, outputs: int, *stack: int) -> Tensor:
    """Weights with their bias row, drawn as `nn.Linear` draws its own."""
    return torch.empty(*stack, inputs + 1, outputs).uniform_(-(inputs**-0.5), inputs**-0.5)


def mlp(widths: Sequence[int], activation: nn.Module) -> nn.Sequential:
    """Linear layers with the activation between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation]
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
