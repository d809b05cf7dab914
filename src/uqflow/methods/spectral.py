"""Spectral normalisation, for the methods whose features must keep inputs' distances."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from uqflow.learning.user_network import ChosenWeights

BOUNDED_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


class SpectralBound(nn.Module):
    """A weight matrix that is scaled down whenever its spectral norm exceeds `bound`."""

    weight: Tensor
    direction: Tensor
    """The weight's top left singular vector, as last estimated."""

    def hold_to(self, bound: float) -> None:
        self.bound = bound
        self.register_buffer("direction", torch.empty(len(self.weight)))
        self.settle()

    def bounded_weight(self) -> Tensor:
        norm = (self.direction @ self.weight).norm()
        return self.weight * (self.bound / norm.clamp_min(self.bound))

    @torch.no_grad()
    def track(self) -> None:
        """One power iteration, which nearly keeps up with one gradient step."""
        image = self.weight @ (self.direction @ self.weight)
        length = image.norm()
        # A weight that has decayed to nothing has no direction, and needs no bound.
        self.direction.copy_(torch.where(length > 0, image / length, self.direction))

    @torch.no_grad()
    def settle(self) -> None:
        """Make the bound exact: power iteration can only underestimate a norm."""
        self.direction.copy_(torch.linalg.svd(self.weight, full_matrices=False).U[:, 0])


class BoundedLinear(SpectralBound, nn.Linear):
    def __init__(self, inputs: int, outputs: int, bound: float) -> None:
        super().__init__(inputs, outputs)
        self.hold_to(bound)

    def forward(self, h: Tensor) -> Tensor:
        return functional.linear(h, self.bounded_weight(), self.bias)


class BoundedNetwork(nn.Module):
    """Any network, with the weights of its linear and convolutional layers bounded.

    A kernel counts as a matrix with a row for each output channel (Miyato et al. 2018). Frozen
    weights stay as they are.
    """

    def __init__(self, network: nn.Module, bound: float) -> None:
        super().__init__()
        weights = {layer.weight for layer in network.modules() if isinstance(layer, BOUNDED_LAYERS)}
        found = {n: p for n, p in network.named_parameters() if p in weights and p.requires_grad}
        self.network = ChosenWeights(network, list(found)) if found else network
        self.matrices: Any = nn.ModuleList()
        for weight in found.values():
            self.matrices.append(matrix := SpectralBound())
            matrix.weight = nn.Parameter(weight.detach().flatten(1).clone())
            matrix.hold_to(bound)

    def forward(self, x: Tensor) -> Tensor:
        if not self.matrices:
            return self.network(x)
        return self.network(x, torch.cat([m.bounded_weight().flatten() for m in self.matrices]))
