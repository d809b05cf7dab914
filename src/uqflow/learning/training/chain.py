"""A network's loss and gradients from its layers' kernels, without autograd.

At the papers' sizes, autograd's bookkeeping takes about as long as the arithmetic. A method that
has a chain keeps its `loss` in torch, which serves every other device and precision, and which the
tests hold the chain against.
"""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from uqflow.learning.contract import Model
from uqflow.learning.kernels.bridge import Array, Forward, suits_kernels
from uqflow.learning.likelihoods import LOG_SQRT_2PI, MIN_VARIANCE, Gaussian
from uqflow.learning.training.session import Batch

Objective = Literal["mean", "sum", "mixture"]
"""Over the samples: the mean of their NLLs, the sum, or the NLL of their mean density."""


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


def suits_chain(model: Model, method: type[Model]) -> bool:
    """A subclass of `method` may have changed the network, which its chain would not know."""
    return (
        type(model) is method
        and not model.network.module
        and all(
            suits_kernels(p) and p.is_contiguous() and p.requires_grad for p in model.parameters()
        )
    )


class Chain:
    """Layers with the model's activation between them, and then its likelihood.

    `kernel(needs_to_h, h, *parameters)` returns a layer's outputs and penalty, and a function
    from their gradients to those of h and the parameters.
    """

    def __init__(
        self,
        model: Model,
        kernel: Forward,
        layers: Iterable[Iterable[Tensor]],
        objective: Objective = "mean",
    ) -> None:
        from uqflow.learning.kernels import chain_loops

        self.loops, self.kernel, self.objective = chain_loops, kernel, objective
        self.likelihood, self.is_relu = model.likelihood, isinstance(model.activation, nn.ReLU)
        groups = [list(layer) for layer in layers]
        self.layers = [[parameter.detach().numpy() for parameter in group] for group in groups]
        found = [*(p for group in groups for p in group), *self.likelihood.parameters()]
        places = {parameter: place for place, parameter in enumerate(found)}
        self.order = [places[parameter] for parameter in model.parameters()]
        self.moments = {name: t.numpy() for name, t in self.likelihood.state_dict().items()}

    # The training loop reports a divergence, with its step and its remedy.
    @np.errstate(all="ignore")
    def loss(self, batch: Batch, penalty_weight: float, needs_to_x: bool = False) -> Differentiated:
        """The NLL, plus `penalty_weight` times the sum of the layers' mean penalties."""
        h, penalty, passes = np.ascontiguousarray(batch.x.numpy()), 0.0, []
        for depth, parameters in enumerate(self.layers):
            if depth:
                h = np.maximum(h, 0, out=h) if self.is_relu else np.tanh(h, out=h)
            (outputs, penalties), backward = self.kernel(needs_to_x or depth > 0, h, *parameters)
            penalty += float(penalties.sum()) / penalties.size
            to_penalties = np.full(penalties.shape, penalty_weight / penalties.size, np.float32)
            passes.append((h, backward, to_penalties))
            h = outputs

        nll, to_h, gradients = self._nll(
            h, np.array(batch.y.numpy(), np.float32, order="C", ndmin=2)
        )
        while passes:
            h, backward, to_penalties = passes.pop()
            to_h, *to_parameters = backward(to_h, to_penalties)
            gradients = to_parameters + gradients
            if passes and self.is_relu:
                to_h = np.ascontiguousarray(to_h)
                self.loops.through_relu(h.ravel(), to_h.ravel())
            elif passes:
                to_h *= 1 - h * h
        loss = float(np.float32(nll + penalty_weight * penalty))
        return Differentiated(loss, [gradients[place] for place in self.order], to_h)

    def _nll(self, outputs: Array, y: Array) -> tuple[float, Any, list[Any]]:
        """With its gradients in the outputs, and in a Gaussian's log STD."""
        samples, batch = outputs.shape[:2]
        log_probs, slopes = np.empty((samples, batch), np.float32), np.empty_like(outputs)
        log_std_slopes = np.zeros_like(log_probs)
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
        else:
            count = batch if self.objective == "sum" else samples * batch
            nll, weights = -float(log_probs.sum()) / count, np.full_like(log_probs, -1 / count)
        slopes *= weights[..., None]
        return nll, slopes, [np.vdot(weights, log_std_slopes)]
