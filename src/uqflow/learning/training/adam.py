"""Adam, with its state as plain tensors."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.optim.adam import adam

from uqflow.learning.kernels.bridge import Array

BETA1, BETA2, EPS = 0.9, 0.999, 1e-8


class Adam:
    """Stands in for `torch.optim.Adam`, whose constructor imports torch's compiler: 3 s a job."""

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
        self.first = [torch.zeros_like(p) for p in self.parameters]
        self.second = [torch.zeros_like(p) for p in self.parameters]
        self.counts = [torch.zeros((), device=p.device) for p in self.parameters]
        spared = set(undecayed)
        self._groups: dict[float, list[int]] = {}
        for index, parameter in enumerate(self.parameters):
            self._groups.setdefault(0.0 if parameter in spared else weight_decay, []).append(index)

    def state(self) -> dict[str, Tensor]:
        return {f"adam{i}": t for i, t in enumerate([*self.first, *self.second, *self.counts])}

    def step(self, loss: Tensor) -> None:
        slopes = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        gradients = [gradient.contiguous() for gradient in slopes]
        if self.clip is not None:
            # Joined, they take a GPU two launches in all.
            joined = torch.cat([each.view(-1) for each in gradients]).clamp_(-self.clip, self.clip)
            parts = joined.split([each.numel() for each in gradients])
            gradients = [part.view_as(each) for part, each in zip(parts, gradients, strict=True)]
        self.descend(gradients)

    @torch.no_grad()
    def descend(self, gradients: list[Tensor]) -> None:
        """torch's fused step, on any device."""
        tensors = (self.parameters, gradients, self.first, self.second, self.counts)
        for weight_decay, members in self._groups.items():
            values, slopes, first, second, counts = ([of[i] for i in members] for of in tensors)
            adam(
                values,
                slopes,
                first,
                second,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=BETA1,
                beta2=BETA2,
                lr=self.learning_rate,
                weight_decay=weight_decay,
                eps=EPS,
                maximize=False,
            )

    def apply(self, gradients: Sequence[Array]) -> None:
        """The compiled step, for the gradients of a `Backprop`."""
        from uqflow.learning.kernels.adam_step import update

        self._count += 1
        count, clip = self._count.item(), math.inf if self.clip is None else self.clip
        scales = self.learning_rate / (1 - BETA1**count), EPS, (1 - BETA2**count) ** -0.5
        for weight_decay, members in self._groups.items():
            settings = 1 - BETA1, 1 - BETA2, clip, weight_decay, *scales
            for i in members:
                update(gradients[i].ravel(), *self._arrays[i], *settings)

    @cached_property
    def _arrays(self) -> list[list[Array]]:
        states = zip(self.parameters, self.first, self.second, strict=True)
        return [[tensor.detach().view(-1).numpy() for tensor in state] for state in states]

    @cached_property
    def _count(self) -> Array:
        return self.counts[0].numpy()
