"""Compound density network (Kristiadi, Däubener and Fischer), equations 2 to 6.

Each layer's hypernetwork reads the sampled state h of the layer before and gives d, a and b:

    W ~ MN(diag(d) V, diag a, diag b)
    loss = -log mean_s p(y | x, W_s) + lambda sum_layers KL(W || MN(0, I, I))

The VIB objective has mean_s log p in place of log mean_s p.
The option `balance` adds a term of ours, `imbalance`.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from uqflow.learning.catalog import CdnOptions
from uqflow.learning.contract import Model
from uqflow.learning.kernels.bridge import Kernel, suits_kernels
from uqflow.learning.layers import with_bias
from uqflow.learning.training.backprop import Backprop, Differentiated, suits_backprop
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session
from uqflow.methods import matrix_normal

MAX_LOG_VARIANCE = 20.0
"""Unbounded, log a and log b overflow on unfamiliar inputs."""
SMALL = 1e-4
LARGE_BATCH = 50_000
"""From this many numbers on, a draw gains enough from its kernel to pay for loading it."""


class HyperLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, options: CdnOptions) -> None:
        super().__init__()
        self.trunk = nn.Linear(inputs, options.hyper_hidden)
        self.d = nn.Linear(options.hyper_hidden, inputs + 1)
        self.log_a = nn.Linear(options.hyper_hidden, inputs + 1)
        self.log_b = nn.Linear(options.hyper_hidden, outputs)
        self.v = nn.Parameter(torch.randn(inputs + 1, outputs))
        hypernetwork = [part.weight for part in (self.trunk, self.d, self.log_a, self.log_b)]
        for weight in hypernetwork if options.small_start == "hypernetwork" else [self.v]:
            nn.init.uniform_(weight, -SMALL, SMALL)

    def heads(self, h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """d, log a and log b, the last two before their cap."""
        hidden = self.trunk(h).relu()
        return self.d(hidden), self.log_a(hidden), self.log_b(hidden)

    def draw(self, h: Tensor, samples: int, noise: Noise) -> Tensor:
        is_frozen = not (torch.is_grad_enabled() and self.v.requires_grad)
        if suits_kernels(h) and h.numel() >= LARGE_BATCH and is_frozen and not noise.shared_by_rows:
            from uqflow.methods.kernels.hyper_layer import draw

            limits = MAX_LOG_VARIANCE, matrix_normal.TINY
            needs_to_h = torch.is_grad_enabled() and h.requires_grad
            arrays = [parameter.detach().numpy() for parameter in self.parameters()]
            return Kernel.apply(partial(draw, samples, noise, *limits, needs_to_h, arrays), h)
        d, log_a, log_b = self.heads(h)
        h = with_bias(h)
        mean = (h * d) @ self.v
        return matrix_normal.draw_outputs(mean, h, cap(log_a), cap(log_b), samples, noise)

    def draw_with_kl(self, h: Tensor, samples: int, noise: Noise) -> tuple[Tensor, Tensor]:
        """Every operation is a launch on a GPU, so log a and log b go through them together."""
        (r, c), hidden = self.v.shape, self.trunk(h).relu()
        weight, bias = map(
            torch.cat, zip(self.log_a.parameters(), self.log_b.parameters(), strict=True)
        )
        h, d, logs = with_bias(h), self.d(hidden), cap(functional.linear(hidden, weight, bias))
        a, b = logs.exp().split([r, c], -1)
        std = ((a * (h * h)).sum(-1, keepdim=True) * b + matrix_normal.TINY).sqrt()
        outputs = (h * d) @ self.v + std * noise.normal(samples, noise.rows(h.shape[-2]), c)
        # The terms of `matrix_normal.kl_to_standard`.
        mean_square = (d * d * (self.v * self.v).sum(1)).sum(-1)
        log_volume = (logs * functional.pad(h.new_full((r,), -c), (0, c), value=-r)).sum(-1)
        return outputs, (a.sum(-1) * b.sum(-1) + mean_square + log_volume + -r * c) * 0.5


def cap(log_variance: Tensor) -> Tensor:
    return log_variance.clamp_max(MAX_LOG_VARIANCE)


class CompoundDensityNetwork(Model):
    Options = CdnOptions
    # A layer's mean is quadratic in its input, so magnitudes square with every layer.
    input_limit = 1e4
    layer_type = HyperLayer

    def build(self) -> None:
        self.layers: Any = nn.ModuleList(
            self.layer_type(inputs, outputs, self.options)
            for inputs, outputs in pairwise(self.widths)
        )

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        # x has no sample axis, so the first hypernetwork and mean are computed once.
        h = x
        for depth, layer in enumerate(self.layers):
            h = layer.draw(self.activation(h) if depth else h, samples, noise)
        return h

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        samples = self.options.samples
        h, kl = batch.x, batch.x.new_zeros(())
        for depth, layer in enumerate(self.layers):
            h, layer_kl = layer.draw_with_kl(self.activation(h) if depth else h, samples, noise)
            kl = kl + layer_kl.mean()
        log_probs = self.likelihood.log_prob(h, batch.y)
        if self.options.objective == "ml" and samples > 1:
            log_probs = log_probs.logsumexp(0) - math.log(samples)
        loss = self.options.kl_weight * kl - log_probs.mean()
        if self.balances:
            loss = loss + self.options.balance * self.imbalance(batch.x, noise)
        return loss

    @property
    def balances(self) -> bool:
        return self.options.balance > 0 and self.shape.task == "classification"

    def imbalance(self, x: Tensor, noise: Noise) -> Tensor:
        """KL(class shares || uniform). Unfamiliar inputs send the first layer towards its prior,
        and the paper's loss does not say which class the later layers should then prefer."""
        log_shares = self.log_shares_under_prior(x, noise)
        return (log_shares.exp() * log_shares).sum() + math.log(len(log_shares))

    def log_shares_under_prior(self, x: Tensor, noise: Noise) -> Tensor:
        """The log of the rows' mean prediction, with the first layer's weights from the prior."""
        h = with_bias(x).norm(dim=-1, keepdim=True) * noise.normal(len(x), self.widths[1])
        for layer in self.layers[1:]:
            h = layer.draw(self.activation(h), 1, noise)[0]
        return h.log_softmax(-1).logsumexp(0) - math.log(len(x))

    def backprop(self, noise: Noise) -> Backprop:
        """The paper's loss, with its gradients written out."""
        from uqflow.methods.kernels.hyper_layer import draw_with_kl

        limits = MAX_LOG_VARIANCE, matrix_normal.TINY
        kernel = partial(draw_with_kl, self.options.samples, noise, *limits)
        layers = [(kernel, layer.parameters()) for layer in self.layers]
        return Backprop(self, layers, "mixture" if self.options.objective == "ml" else "mean")

    def fit(self, session: Session) -> None:
        backprop = (
            self.backprop(session.noise) if suits_backprop(self, CompoundDensityNetwork) else None
        )

        def loss(step: int) -> Tensor | Differentiated:
            batch, options = session.batch(step), self.options
            if not backprop:
                return self.loss(batch, session.noise)
            own = backprop.loss(batch, options.kl_weight)
            if self.balances:
                return own.plus(options.balance * self.imbalance(batch.x, session.noise), self)
            return own

        minimize(self, session, loss, clip=self.options.clip)
