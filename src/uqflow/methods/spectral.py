"""Spectral normalisation, for the methods whose features must keep inputs' distances."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class BoundedLinear(nn.Linear):
    """A linear layer whose weight is scaled down whenever its spectral norm exceeds `bound`."""

    direction: Tensor
    """The weight's top left singular vector, as last estimated."""

    def __init__(self, inputs: int, outputs: int, bound: float) -> None:
        super().__init__(inputs, outputs)
        self.bound = bound
        self.register_buffer("direction", torch.empty(outputs))
        self.settle()

    def bounded_weight(self) -> Tensor:
        norm = (self.direction @ self.weight).norm()
        return self.weight * (self.bound / norm.clamp_min(self.bound))

    def forward(self, h: Tensor) -> Tensor:
        return functional.linear(h, self.bounded_weight(), self.bias)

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
