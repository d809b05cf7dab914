"""The Bayesian CDN of the authors' longer paper (arXiv 1902.01080) and their code.

A CDN whose hypernetworks have a posterior q over their own weights psi, drawn for each example:

    psi ~ q, the VMG's matrix Gaussians;  d, log a, log b = hypernetwork(h; psi), with tanh units
    W ~ MN(diag(d) V, diag a, diag b)
    loss = mean NLL of one draw + KL(q || MN(0, I, I)) / N

Unlike the CDN's, this loss has no term that pulls W to a prior.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import BayesianCdnOptions
from uqflow.learning.contract import Model
from uqflow.learning.kernels.bridge import suits_kernels
from uqflow.learning.layers import with_bias
from uqflow.learning.training.backprop import Backprop, Differentiated, suits_backprop
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session
from uqflow.methods import cdn, matrix_normal
from uqflow.methods.vmg import MatrixGaussianLayer


class BayesianHyperLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, hidden: int) -> None:
        super().__init__()
        self.v = nn.Parameter(torch.randn(inputs + 1, outputs) * (2 / outputs) ** 0.5)
        self.trunk = MatrixGaussianLayer(inputs, hidden)
        self.d = MatrixGaussianLayer(hidden, inputs + 1)
        self.log_a = MatrixGaussianLayer(hidden, inputs + 1)
        self.log_b = MatrixGaussianLayer(hidden, outputs)

    def forward(self, h: Tensor, samples: int, noise: Noise, for_training: bool) -> Tensor:
        hidden = self.trunk(h, samples, noise, for_training).tanh()
        heads = self.d, self.log_a, self.log_b
        d, log_a, log_b = (head(hidden, samples, noise, for_training) for head in heads)
        h, log_a, log_b = with_bias(h), cdn.cap(log_a), cdn.cap(log_b)
        mean = (h * d) @ self.v
        if for_training:
            u_norm = ((log_a.exp() * h.square()).sum(-1) + matrix_normal.TINY).sqrt()
            return matrix_normal.perturb(mean, u_norm, log_b, samples, noise)
        return matrix_normal.draw_outputs(mean, h, log_a, log_b, samples, noise)


class BayesianCompoundDensityNetwork(Model):
    Options = BayesianCdnOptions
    # Each layer can multiply a magnitude by the capped sqrt(a b).
    input_limit = 1e4

    def build(self) -> None:
        self.layers: Any = nn.ModuleList(
            BayesianHyperLayer(*widths, self.options.hyper_hidden)
            for widths in pairwise(self.widths)
        )

    def draw(self, x: Tensor, samples: int, noise: Noise, for_training: bool = False) -> Tensor:
        is_plain = not (torch.is_grad_enabled() or noise.shared_by_rows)
        is_large = is_plain and suits_kernels(x) and samples * x.numel() >= cdn.LARGE_BATCH
        h = x
        for depth, layer in enumerate(self.layers):
            h = self.activation(h) if depth else h
            if is_large:
                from uqflow.methods.kernels.bayesian_hyper_layer import draw

                arrays = [each.detach().numpy() for each in (h, *layer.parameters())]
                h = torch.from_numpy(draw(samples, noise, cdn.MAX_LOG_VARIANCE, *arrays))
            else:
                h = layer(h, samples, noise, for_training)
        return h

    def loss(self, batch: Batch, size: int, noise: Noise) -> Tensor:
        outputs = self.draw(batch.x, 1, noise, for_training=True)
        kl = sum(part.kl() for layer in self.layers for part in layer.children())
        return (
            self.options.kl_weight * kl / size - self.likelihood.log_prob(outputs, batch.y).mean()
        )

    def backprop(self, noise: Noise) -> Backprop:
        """`loss` with its gradients written out."""
        from uqflow.methods.kernels.bayesian_hyper_layer import draw_with_kl

        kernel = partial(draw_with_kl, noise, cdn.MAX_LOG_VARIANCE, matrix_normal.TINY)
        return Backprop(self, [(kernel, layer.parameters()) for layer in self.layers])

    def fit(self, session: Session) -> None:
        is_compiled = suits_backprop(self, BayesianCompoundDensityNetwork)
        backprop = self.backprop(session.noise) if is_compiled else None

        def loss(step: int) -> Tensor | Differentiated:
            if backprop:
                return backprop.loss(session.batch(step), self.options.kl_weight / session.size)
            return self.loss(session.batch(step), session.size, session.noise)

        minimize(self, session, loss, clip=self.options.clip)
