"""Adam, with its state as plain tensors."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor
from torch.optim.adam import adam

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.training.optimizer import Optimizer

BETA1, BETA2, EPS = 0.9, 0.999, 1e-8


class Adam(Optimizer):
    decoupled: ClassVar[bool] = False

    def start(self) -> None:
        self.first = [torch.zeros_like(p) for p in self.parameters]
        self.second = [torch.zeros_like(p) for p in self.parameters]
        self.counts = [torch.zeros((), device=p.device) for p in self.parameters]

    def state(self) -> dict[str, Tensor]:
        return {f"adam{i}": t for i, t in enumerate([*self.first, *self.second, *self.counts])}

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
                decoupled_weight_decay=self.decoupled,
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


class AdamW(Adam):
    """Its decay shrinks the weights directly (Loshchilov and Hutter 2019)."""

    decoupled = True

    def apply(self, gradients: Sequence[Array]) -> None:
        Optimizer.apply(self, gradients)
