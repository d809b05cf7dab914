"""The normalising flows of MNF. Each step maps z to (z', log |det dz'/dz|)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uqflow.learning.training.noise import Noise

GATE_BIAS = 2.0


def glorot_start(*shape: int) -> Tensor:
    """N(0, 4 / (in + out)) for a matrix, and N(0, 4 / n) for a vector."""
    return torch.randn(shape) * (4 / sum(shape)) ** 0.5


def _linear(inputs: int, outputs: int, bias: float = 0.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight.copy_(glorot_start(outputs, inputs))
        layer.bias.fill_(bias)
    return layer


class MaskedStep(nn.Module):
    """z' = k z + (1 - k)(g z + (1 - g) t), where g and t see only k z and k is a random mask."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.trunk = _linear(width, hidden)
        self.target = _linear(hidden, width)
        self.gate = _linear(hidden, width, GATE_BIAS)

    def forward(self, z: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        moved, free, gate_logit = self._move(z, noise)
        return moved, (free * functional.logsigmoid(gate_logit)).sum(-1)

    def transform(self, z: Tensor, noise: Noise) -> Tensor:
        return self._move(z, noise)[0]

    def _move(self, z: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
        free = noise.mask(0.5, *z.shape)
        s = self.trunk(torch.addcmul(z, free, z, value=-1)).tanh()
        gate_logit = self.gate(s)
        pull = free * (1 - gate_logit.sigmoid())
        return torch.addcmul(z, pull, self.target(s) - z), free, gate_logit


class PlanarStep(nn.Module):
    """z' = z + u tanh(w z + b) (Rezende and Mohamed 2015), for a z too short to mask."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.w = nn.Parameter(glorot_start(width, 1).squeeze(1))
        self.u = nn.Parameter(glorot_start(width, 1).squeeze(1))
        self.b = nn.Parameter(torch.zeros(()))

    def forward(self, z: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        # Moving u so that w u > -1 keeps the step invertible.
        raw = self.w @ self.u
        slope = functional.softplus(raw) - 1
        u = self.u + (slope - raw) * self.w / self.w.square().sum()
        bend = (z @ self.w + self.b).tanh()
        return z + bend.unsqueeze(-1) * u, torch.log1p((1 - bend.square()) * slope)

    def transform(self, z: Tensor, noise: Noise) -> Tensor:
        return self(z, noise)[0]


class Flow(nn.ModuleList):
    def __init__(self, width: int, hidden: int, steps: int) -> None:
        super().__init__(
            MaskedStep(width, hidden) if width > 1 else PlanarStep(width) for _ in range(steps)
        )

    def forward(self, z: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        log_det = z.new_zeros(z.shape[:-1])
        for step in self:
            z, step_log_det = step(z, noise)
            log_det = log_det + step_log_det
        return z, log_det

    def transform(self, z: Tensor, noise: Noise) -> Tensor:
        """As `forward`, without the cost of the determinant."""
        for step in self:
            z = step.transform(z, noise)  # type: ignore[operator]
        return z
