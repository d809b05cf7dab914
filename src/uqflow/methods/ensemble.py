"""Deep ensemble (Lakshminarayanan et al. 2017), its members trained as one batched product.

Each member has its own start and its own order of batches. With adversarial training its loss is
NLL(x) + NLL(x + eps sign(dNLL/dx)).
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import EnsembleOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import linear_start
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session


class DeepEnsemble(Model):
    Options = EnsembleOptions

    def build(self) -> None:
        starts = [linear_start(*widths, self.options.members) for widths in pairwise(self.widths)]
        self.weights = nn.ParameterList(start[:, :-1].contiguous() for start in starts)
        self.biases = nn.ParameterList(start[:, -1:].contiguous() for start in starts)

    def forward(self, x: Tensor) -> Tensor:
        """Each member's outputs on its own batch, for `x` of shape (members, batch, inputs)."""
        h = x
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            h = torch.baddbmm(bias, self.activation(h) if depth else h, weight)
        return h

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return self(x.expand(self.options.members, -1, -1))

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

    def fit(self, session: Session) -> None:
        x = session.data.train.x
        low, high = session.data.bounds or (x.amin(0), x.amax(0))
        eps = self.options.adversarial * (high - low)
        minimize(
            self,
            session,
            lambda step: self.loss(session.batch(step, self.options.members), eps),
            weight_decay=self.options.weight_decay,
        )
