"""A network's loss and gradients from its layers' kernels, without autograd.

At the papers' sizes, autograd's bookkeeping takes about as long as the arithmetic. A method that
has a `Backprop` keeps its `loss` in torch, which serves every other device and precision, and which
the tests hold the kernels against.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from uqflow.learning.contract import Model
from uqflow.learning.kernels.bridge import Array, suits_kernels
from uqflow.learning.likelihoods import LOG_SQRT_2PI, MIN_VARIANCE, Gaussian
from uqflow.learning.training.session import Batch

Objective = Literal["mean", "sum", "mixture"]
"""Over the samples: the mean of their NLLs, the sum, or the NLL of their mean density."""
Gradients = tuple[Any, ...]
"""In a layer's input h, if that is needed, and then in each of its parameters."""
Pass = tuple[Array, float, Callable[[Array, float], Gradients]]
"""A layer's outputs and penalty, and the function from their gradients to its own."""
Layer = tuple[Callable[..., Pass], Iterable[Tensor]]
"""A kernel, to be called as `kernel(needs_to_h, h, *parameters)`, and those parameters."""


class Differentiated(NamedTuple):
    loss: float
    gradients: list[Array]
    """In the order of the model's parameters."""
    to_x: Array | None = None

    def plus(self, term: Tensor, model: Model) -> Self:
        """With a further term of the parameters, which autograd differentiates."""
        slopes = torch.autograd.grad(term, list(model.parameters()), allow_unused=True)
        gradients = [
            own if slope is None else own + slope.numpy()
            for own, slope in zip(self.gradients, slopes, strict=True)
        ]
        return self._replace(loss=self.loss + term.item(), gradients=gradients)


def suits_backprop(model: Model, method: type[Model]) -> bool:
    """A subclass of `method` may have changed the network, which its kernels would not know."""
    return (
        type(model) is method
        and not model.network.module
        and all(
            suits_kernels(p) and p.is_contiguous() and p.requires_grad for p in model.parameters()
        )
    )


class Backprop:
    """Layers with the model's activation between them, and then its likelihood's NLL."""

    def __init__(
        self, model: Model, layers: Iterable[Layer], objective: Objective = "mean"
    ) -> None:
        from uqflow.learning.kernels import backprop_loops

        self.loops, self.objective = backprop_loops, objective
        self.likelihood, self.is_relu = model.likelihood, isinstance(model.activation, nn.ReLU)
        groups = [(kernel, list(parameters)) for kernel, parameters in layers]
        self.layers = [(kernel, [p.detach().numpy() for p in own]) for kernel, own in groups]
        found = [*(p for _, own in groups for p in own), *self.likelihood.parameters()]
        places = {parameter: place for place, parameter in enumerate(found)}
        self.order = [places[parameter] for parameter in model.parameters()]
        self.moments = {name: t.numpy() for name, t in self.likelihood.state_dict().items()}

    # The training loop reports a divergence, with its step and its remedy.
    @np.errstate(all="ignore")
    def loss(self, batch: Batch, penalty_weight: float, needs_to_x: bool = False) -> Differentiated:
        """The NLL, plus `penalty_weight` times the sum of the layers' penalties."""
        h, penalty, passes = np.ascontiguousarray(batch.x.numpy()), 0.0, []
        for depth, (kernel, parameters) in enumerate(self.layers):
            if depth:
                h = np.maximum(h, 0, out=h) if self.is_relu else np.tanh(h, out=h)
            outputs, own_penalty, backward = kernel(needs_to_x or depth > 0, h, *parameters)
            passes.append((h, backward))
            h, penalty = outputs, penalty + float(own_penalty)

        nll, to_h, gradients = self._nll(h, batch.y)
        while passes:
            h, backward = passes.pop()
            to_h, *to_parameters = backward(to_h, penalty_weight)
            gradients = to_parameters + gradients
            if passes:
                to_h = np.ascontiguousarray(to_h)
                through = self.loops.through_relu if self.is_relu else self.loops.through_tanh
                through(h.ravel(), to_h.ravel())
        loss = float(np.float32(nll + penalty_weight * penalty))
        return Differentiated(loss, [gradients[place] for place in self.order], to_h)

    def _nll(self, outputs: Array, targets: Tensor) -> tuple[float, Array, list[Any]]:
        """With its gradients in the outputs, and in a Gaussian's log STD."""
        samples, batch = outputs.shape[:2]
        y = np.array(targets.numpy(), np.float32, order="C", ndmin=2)
        log_probs, slopes = np.empty((samples, batch), np.float32), np.empty_like(outputs)
        log_std_slopes = np.zeros((samples, batch), np.float32)
        if isinstance(self.likelihood, Gaussian):
            shift, scale, log_std = (
                self.moments[name][()] for name in ("shift", "scale", "log_std")
            )
            results = log_probs, slopes, log_std_slopes
            self.loops.gaussian(outputs, (y - shift) / scale, log_std, MIN_VARIANCE, *results)
            log_probs -= LOG_SQRT_2PI + np.log(scale)
        else:
            self.loops.categorical(outputs, y, log_probs, slopes)

        if self.objective == "mixture" and samples > 1:
            largest = log_probs.max(0)
            shares = np.exp(log_probs - largest)
            totals = shares.sum(0)
            nll = -float((largest + np.log(totals / samples)).sum()) / batch
            weights = shares / (-batch * totals)
            return nll, slopes * weights[..., None], [np.vdot(weights, log_std_slopes)]
        weight = -1 / (batch if self.objective == "sum" else samples * batch)
        return weight * float(log_probs.sum()), weight * slopes, [weight * log_std_slopes.sum()]
