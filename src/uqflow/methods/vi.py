"""Mean-field variational inference over all weights (Blundell et al. 2015).

    q(W) = N(mu, sigma^2);  loss = mean NLL + lambda KL(q || N(0, prior_std^2)) / N

Training draws each layer's outputs directly (Kingma et al. 2015), which has the same expected
loss and a less noisy gradient.
"""

import math
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import ViOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import gaussian_kl, linear_start, run_stacked, with_bias
from uqflow.learning.training.backprop import Backprop, Differentiated, suits_backprop
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session


class MeanField(Model):
    Options = ViOptions

    def build(self) -> None:
        self.means = nn.ParameterList(linear_start(*widths) for widths in pairwise(self.widths))
        start = math.log(self.options.start_std)
        self.log_stds = nn.ParameterList(torch.full_like(mean, start) for mean in self.means)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        weights = [
            torch.addcmul(mean, log_std.exp(), noise.normal(samples, *mean.shape))
            for mean, log_std in zip(self.means, self.log_stds, strict=True)
        ]
        return run_stacked(x, weights, self.activation)

    def loss(self, batch: Batch, size: int, noise: Noise) -> Tensor:
        h, kl = batch.x, batch.x.new_zeros(())
        for depth, (mean, log_std) in enumerate(zip(self.means, self.log_stds, strict=True)):
            h = with_bias(self.activation(h) if depth else h)
            std = (h.square() @ (2 * log_std).exp()).sqrt()
            h = h @ mean + std * noise.normal(self.options.samples, *std.shape[-2:])
            kl = kl + gaussian_kl(mean, log_std, self.options.prior_std)
        return self.options.kl_weight * kl / size - self.likelihood.log_prob(h, batch.y).mean()

    def backprop(self, noise: Noise) -> Backprop:
        """`loss` with its gradients written out."""
        from uqflow.methods.kernels.dense_layers import mean_field

        kernel = partial(mean_field, self.options.samples, self.options.prior_std, noise)
        layers = zip(self.means, self.log_stds, strict=True)
        return Backprop(self, [(kernel, layer) for layer in layers])

    def fit(self, session: Session) -> None:
        backprop = self.backprop(session.noise) if suits_backprop(self, MeanField) else None

        def loss(step: int) -> Tensor | Differentiated:
            if backprop:
                return backprop.loss(session.batch(step), self.options.kl_weight / session.size)
            return self.loss(session.batch(step), session.size, session.noise)

        minimize(self, session, loss)
