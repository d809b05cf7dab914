"""Variational matrix Gaussian (Louizos and Welling 2016), with diagonal factors.

q(W) = MN(M, diag a, diag b);  loss = mean NLL + lambda sum_layers KL(q || MN(0, I, I)) / N
"""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import VmgOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import with_bias
from uqflow.learning.training.backprop import Backprop, Differentiated, suits_backprop
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session
from uqflow.methods import matrix_normal

START_LOG_VARIANCE = -3.0


class MatrixGaussianLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.randn(inputs + 1, outputs) * (2 / outputs) ** 0.5)
        self.log_a = nn.Parameter(torch.full((inputs + 1,), START_LOG_VARIANCE))
        self.log_b = nn.Parameter(torch.full((outputs,), START_LOG_VARIANCE))

    def forward(self, h: Tensor, samples: int, noise: Noise, for_training: bool) -> Tensor:
        h = with_bias(h)
        mean = h @ self.mean
        if for_training:
            u_norm = (h.square() @ self.log_a.exp()).sqrt()
            return matrix_normal.perturb(mean, u_norm, self.log_b, samples, noise)
        return matrix_normal.draw_outputs(mean, h, self.log_a, self.log_b, samples, noise)

    def kl(self) -> Tensor:
        log_a = self.log_a
        return matrix_normal.kl_to_standard(
            self.mean.square().sum(), log_a.exp().sum(), log_a.sum(), len(log_a), self.log_b
        )


class VariationalMatrixGaussian(Model):
    Options = VmgOptions

    def build(self) -> None:
        self.layers: Any = nn.ModuleList(MatrixGaussianLayer(*w) for w in pairwise(self.widths))

    def draw(self, x: Tensor, samples: int, noise: Noise, for_training: bool = False) -> Tensor:
        h = x
        for depth, layer in enumerate(self.layers):
            h = layer(self.activation(h) if depth else h, samples, noise, for_training)
        return h

    def loss(self, batch: Batch, size: int, noise: Noise) -> Tensor:
        outputs = self.draw(batch.x, self.options.samples, noise, for_training=True)
        kl = sum(layer.kl() for layer in self.layers)
        return (
            self.options.kl_weight * kl / size - self.likelihood.log_prob(outputs, batch.y).mean()
        )

    def backprop(self, noise: Noise) -> Backprop:
        """`loss` with its gradients written out."""
        from uqflow.methods.kernels.dense_layers import matrix_gaussian

        kernel = partial(matrix_gaussian, self.options.samples, noise)
        return Backprop(self, [(kernel, layer.parameters()) for layer in self.layers])

    def fit(self, session: Session) -> None:
        backprop = (
            self.backprop(session.noise)
            if suits_backprop(self, VariationalMatrixGaussian)
            else None
        )

        def loss(step: int) -> Tensor | Differentiated:
            if backprop:
                return backprop.loss(session.batch(step), self.options.kl_weight / session.size)
            return self.loss(session.batch(step), session.size, session.noise)

        minimize(self, session, loss)
