"""Monte Carlo dropout (Gal and Ghahramani 2016): dropout after each hidden layer, kept on.

In a user's module it takes the place of each dropout layer. If there is none, it comes before each
Linear layer that reads another layer's result.
"""

import logging
from contextlib import ExitStack
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import McdOptions
from uqflow.learning.contract import Model
from uqflow.learning.training.backprop import Backprop, Differentiated, suits_backprop
from uqflow.learning.training.loop import decay_or_default, minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session
from uqflow.learning.user_network import PROBE_ROWS, altering, build_network

logger = logging.getLogger(__name__)

BY_CHANNEL = (nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)


class Dropping(nn.Module):
    """A user's network, whose masks come from a `Noise` in training and in prediction alike."""

    def __init__(self, network: nn.Module, inputs: int, dropout: float) -> None:
        super().__init__()
        self.network, self.keep = network, 1 - dropout
        used = _layers_in_order(network, inputs)
        own = [layer for layer in used if isinstance(layer, (nn.Dropout, *BY_CHANNEL))]
        if any(layer.p != dropout for layer in own):
            logger.warning("The option dropout, %g, replaces the module's own rates", dropout)
        for layer in own:
            layer.p = 0.0
        weighted = [layer for layer in used if list(layer.parameters(recurse=False))]
        later = [layer for layer in weighted[1:] if isinstance(layer, nn.Linear)]
        self.places: list[nn.Module] = [*(own or later)]
        if not self.places:
            raise UqflowError(
                f"{type(network).__name__} has no dropout layer, and no Linear layer after its "
                "first. Put a torch.nn.Dropout wherever mcd should drop units."
            )

    def forward(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        def drop(layer: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
            (h,) = arguments
            units = h.shape[1:]
            if isinstance(layer, BY_CHANNEL):
                units = torch.Size([units[0]] + [1] * (h.dim() - 2))
            return h * noise.mask(self.keep, noise.rows(len(h)), *units).div_(self.keep)

        with altering, ExitStack() as hooks:
            for layer in self.places:
                hooks.enter_context(layer.register_forward_pre_hook(drop))
            return torch.stack([self.network(x) for _ in range(samples)])


@torch.no_grad()
def _layers_in_order(network: nn.Module, inputs: int) -> list[nn.Module]:
    """Those that a pass calls, each once."""
    called: dict[nn.Module, None] = {}
    with ExitStack() as hooks:
        for layer in network.modules():
            hooks.enter_context(layer.register_forward_pre_hook(lambda m, _: called.setdefault(m)))
        network(torch.rand(PROBE_ROWS, inputs))
    return list(called)


class MonteCarloDropout(Model):
    Options = McdOptions

    def build(self) -> None:
        if module := self.network.module:
            network = build_network(module, self.shape, self.widths[-1])
            self.dropping = Dropping(network, self.shape.inputs, self.options.dropout)
        else:
            self.layers = nn.ModuleList(nn.Linear(*widths) for widths in pairwise(self.widths))

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        if self.network.module:
            return self.dropping(x, samples, noise)
        keep = 1 - self.options.dropout
        first, *rest = self.layers
        h = first(x)
        for layer in rest:
            mask = noise.mask(keep, samples, noise.rows(len(x)), h.shape[-1]).div_(keep)
            h = layer(self.activation(h) * mask)
        return h

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        outputs = self.draw(batch.x, self.options.samples, noise)
        return -self.likelihood.log_prob(outputs, batch.y).mean()

    def backprop(self, noise: Noise) -> Backprop:
        """`loss` with its gradients written out."""
        from uqflow.methods.kernels.dense_layers import dropped_linear, linear

        kernel = partial(dropped_linear, self.options.samples, 1 - self.options.dropout, noise)
        first, *rest = (layer.parameters() for layer in self.layers)
        return Backprop(self, [(linear, first), *((kernel, layer) for layer in rest)])

    def fit(self, session: Session) -> None:
        backprop = self.backprop(session.noise) if suits_backprop(self, MonteCarloDropout) else None

        def loss(step: int) -> Tensor | Differentiated:
            batch = session.batch(step)
            return backprop.loss(batch, 0) if backprop else self.loss(batch, session.noise)

        minimize(self, session, loss, decay_or_default(self.options.weight_decay, session))
