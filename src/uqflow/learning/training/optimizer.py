"""What the optimisers share, and SGD."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from uqflow.learning.kernels.bridge import Array

MOMENTUM = 0.9


class Optimizer(ABC):
    """Stands in for torch's, whose constructor imports torch's compiler: 3 s a job."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float,
        weight_decay: float = 0.0,
        clip: float | None = None,
        undecayed: Iterable[Tensor] = (),
    ) -> None:
        """`weight_decay` spares those of the parameters that are `undecayed`."""
        self.parameters = list(parameters)
        # The fused kernel walks memory, so parameters and gradients must all be laid out alike.
        for parameter in self.parameters:
            parameter.data = parameter.data.contiguous()
        self.learning_rate = learning_rate
        self.clip = clip
        spared = set(undecayed)
        self._groups: dict[float, list[int]] = {}
        for index, parameter in enumerate(self.parameters):
            self._groups.setdefault(0.0 if parameter in spared else weight_decay, []).append(index)
        self.start()

    @abstractmethod
    def start(self) -> None:
        """Create its state."""

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """All that its steps change, for a checkpoint."""

    @abstractmethod
    def descend(self, gradients: list[Tensor]) -> None:
        """One step, on any device."""

    def step(self, loss: Tensor) -> None:
        slopes = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        self.descend(self._clipped([gradient.contiguous() for gradient in slopes]))

    def apply(self, gradients: Sequence[Array]) -> None:
        """A step with the gradients of a `Backprop`."""
        pairs = zip(gradients, self.parameters, strict=True)
        slopes = [torch.as_tensor(g, dtype=p.dtype).contiguous().view_as(p) for g, p in pairs]
        self.descend(self._clipped(slopes))

    def _clipped(self, gradients: list[Tensor]) -> list[Tensor]:
        if self.clip is None:
            return gradients
        # Joined, they take a GPU two launches in all.
        joined = torch.cat([each.view(-1) for each in gradients]).clamp_(-self.clip, self.clip)
        parts = joined.split([each.numel() for each in gradients])
        return [part.view_as(each) for part, each in zip(parts, gradients, strict=True)]


class Sgd(Optimizer):
    """With Nesterov's momentum."""

    def start(self) -> None:
        self.velocities = [torch.zeros_like(p) for p in self.parameters]

    def state(self) -> dict[str, Tensor]:
        return {f"velocity{i}": velocity for i, velocity in enumerate(self.velocities)}

    @torch.no_grad()
    def descend(self, gradients: list[Tensor]) -> None:
        for weight_decay, members in self._groups.items():
            for i in members:
                slope = gradients[i].add(self.parameters[i], alpha=weight_decay)
                velocity = self.velocities[i].mul_(MOMENTUM).add_(slope)
                slope.add_(velocity, alpha=MOMENTUM)
                self.parameters[i].sub_(slope, alpha=self.learning_rate)
