"""Deep ensemble (Lakshminarayanan et al. 2017), its members trained as one batched product.

Each member has its own start and its own order of batches. With adversarial training its loss is
NLL(x) + NLL(x + eps sign(dNLL/dx)).
"""

import logging
import operator
from itertools import pairwise, starmap

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import EnsembleOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import affine, linear_start
from uqflow.learning.training.backprop import Backprop, Differentiated, suits_backprop
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session
from uqflow.learning.user_network import build_network

logger = logging.getLogger(__name__)


class DeepEnsemble(Model):
    Options = EnsembleOptions

    def build(self) -> None:
        if module := self.network.module:
            self._build_members(module)
            return
        starts = [linear_start(*widths, self.options.members) for widths in pairwise(self.widths)]
        self.weights = nn.ParameterList(start[:, :-1].contiguous() for start in starts)
        self.biases = nn.ParameterList(start[:, -1:].contiguous() for start in starts)

    def _build_members(self, module: str) -> None:
        count, outputs = self.options.members, self.widths[-1]
        members = [build_network(module, self.shape, outputs) for _ in range(count)]
        self.members = nn.ModuleList(members)
        if count > 1 and all(map(torch.equal, members[0].parameters(), members[1].parameters())):
            logger.warning("%s always starts alike, so members differ only by batch order", module)

    def forward(self, x: Tensor) -> Tensor:
        """Each member's outputs, on one batch or on its own: (members, batch, inputs)."""
        if self.network.module:
            batches = zip(self.members, x.expand(len(self.members), -1, -1), strict=True)
            return torch.stack([member(batch) for member, batch in batches])
        h = x
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            h = affine(self.activation(h) if depth else h, weight, bias)
        return h

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return self(x)

    def loss(self, batches: Batch, eps: Tensor | float) -> Tensor:
        """The sum of the members' losses, so each gets the gradient it would get alone."""

        def nll(x: Tensor) -> Tensor:
            return -self.likelihood.log_prob(self(x), batches.y).mean(1).sum()

        if not self.options.adversarial:
            return nll(batches.x)
        x = batches.x.detach().requires_grad_()
        clean = nll(x)
        (gradient,) = torch.autograd.grad(clean, x, retain_graph=True)
        return clean + nll(gradient.sign_().mul_(eps).add_(batches.x))

    def backprop(self) -> Backprop:
        from uqflow.methods.kernels.dense_layers import stacked

        layers = zip(self.weights, self.biases, strict=True)
        return Backprop(self, [(stacked, layer) for layer in layers], "sum")

    def differentiate(
        self, backprop: Backprop, batches: Batch, eps: Tensor | float
    ) -> Differentiated:
        """`loss` with its gradients written out."""
        clean = backprop.loss(batches, 0, needs_to_x=bool(self.options.adversarial))
        if clean.to_x is None:
            return clean
        x = torch.from_numpy(clean.to_x).sign_()
        torch.addcmul(batches.x, x, torch.as_tensor(eps), out=x)
        attacked = backprop.loss(Batch(x, batches.y), 0)
        both = zip(clean.gradients, attacked.gradients, strict=True)
        return Differentiated(clean.loss + attacked.loss, [*starmap(operator.iadd, both)])

    def fit(self, session: Session) -> None:
        x = session.data.train.x
        low, high = session.data.bounds or (x.amin(0), x.amax(0))
        eps = self.options.adversarial * (high - low)
        backprop = self.backprop() if suits_backprop(self, DeepEnsemble) else None

        def loss(step: int) -> Tensor | Differentiated:
            batches = session.batch(step, self.options.members)
            return (
                self.differentiate(backprop, batches, eps) if backprop else self.loss(batches, eps)
            )

        minimize(self, session, loss, weight_decay=self.options.weight_decay)
