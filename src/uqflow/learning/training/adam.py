"""torch's fused Adam step, with its state as plain tensors."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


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
        gradients = [
            gradient.contiguous()
            for gradient in torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        ]
        with torch.no_grad():
            if self.clip is not None:
                for gradient in gradients:
                    gradient.clamp_(-self.clip, self.clip)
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
                    beta1=0.9,
                    beta2=0.999,
                    lr=self.learning_rate,
                    weight_decay=weight_decay,
                    eps=1e-8,
                    maximize=False,
                )
