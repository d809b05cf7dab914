"""Compound density network (Kristiadi, Däubener and Fischer), equations 2 to 6.

Each layer's hypernetwork reads the sampled state h of the layer before and gives d, a and b:

    W ~ MN(diag(d) V, diag a, diag b)
    loss = -log mean_s p(y | x, W_s) + lambda sum_layers KL(W || MN(0, I, I))

The VIB objective has mean_s log p in place of log mean_s p.
"""

import math
from itertools import pairwise
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from uqflow.methods import matrix_normal
from uqflow.methods.contract import Model
from uqflow.methods.layers import with_bias
from uqflow.methods.options import MethodOptions
from uqflow.recipe import Count, NonNegative, Positive
from uqflow.training.loop import minimize
from uqflow.training.noise import Noise
from uqflow.training.session import Batch, Session

MAX_LOG_VARIANCE = 20.0
"""Unbounded, log a and log b overflow on unfamiliar inputs."""
SMALL = 1e-4


class Options(MethodOptions):
    kl_weight: NonNegative = Field(1e-5, description="lambda")
    samples: Count = Field(1, description="S, the draws for each example in training")
    objective: Literal["ml", "vib"] = "ml"
    hyper_hidden: Count = Field(50, description="Hidden units of each hypernetwork")
    small_start: Literal["hypernetwork", "mean"] = Field(
        "hypernetwork", description="Which weights start near zero: the hypernetworks', or V"
    )
    clip: Positive | None = Field(5.0, description="Elementwise bound on gradients")


class HyperLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, options: Options) -> None:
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
        d, log_a, log_b = self.heads(h)
        h = with_bias(h)
        mean = (h * d) @ self.v
        return matrix_normal.draw_outputs(mean, h, cap(log_a), cap(log_b), samples, noise)

    def draw_with_kl(self, h: Tensor, samples: int, noise: Noise) -> tuple[Tensor, Tensor]:
        d, log_a, log_b = self.heads(h)
        log_b = cap(log_b)
        mean, mean_square, u_square, sum_a, sum_log_a = RowSums.apply(h, d, log_a, self.v)
        u_norm = (u_square + matrix_normal.TINY).sqrt()
        return (
            matrix_normal.perturb(mean, u_norm, log_b, samples, noise),
            matrix_normal.kl_to_standard(mean_square, sum_a, sum_log_a, len(self.v), log_b),
        )


def cap(log_variance: Tensor) -> Tensor:
    return log_variance.clamp_max(MAX_LOG_VARIANCE)


class RowSums(torch.autograd.Function):
    """Every sum over W's rows that training needs: h M, |M|^2, |u|^2, sum a and sum log a.

    These passes over batch x rows tensors cost as much as the layer's matrix products. The
    backward pass is written out because it can then work in place, in half as many passes.
    """

    @staticmethod
    def forward(ctx: Any, h: Tensor, d: Tensor, log_a: Tensor, v: Tensor) -> tuple[Tensor, ...]:
        h = with_bias(h)
        log_a = cap(log_a)
        a = log_a.exp()
        scaled, d_square, v_square, u_squares = h * d, d * d, (v * v).sum(1), (a * h).mul_(h)
        ctx.save_for_backward(h, d, log_a, v, a, scaled, d_square, v_square, u_squares)
        return scaled @ v, d_square @ v_square, u_squares.sum(-1), a.sum(-1), log_a.sum(-1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        h, d, log_a, v, a, scaled, d_square, v_square, u_squares = ctx.saved_tensors
        to_mean, *to_sums = gradients
        to_mean_square, to_u_square, to_sum_a, to_sum_log_a = (g.unsqueeze(-1) for g in to_sums)
        to_scaled = to_mean @ v.T

        to_h = None
        if ctx.needs_input_grad[0]:
            to_h = (to_scaled * d).addcmul_(a * h, to_u_square, value=2)[..., :-1]
        to_d = to_scaled.mul_(h).addcmul_(d * v_square, to_mean_square, value=2)
        to_log_a = (a * to_sum_a).addcmul_(u_squares, to_u_square).add_(to_sum_log_a)
        # A reduction is far cheaper than a mask, and the cap is rarely met in training.
        if log_a.amax() >= MAX_LOG_VARIANCE:
            to_log_a.masked_fill_(log_a >= MAX_LOG_VARIANCE, 0.0)
        to_v_square = to_mean_square.flatten() @ d_square.flatten(0, -2)
        to_v = scaled.flatten(0, -2).T @ to_mean.flatten(0, -2)
        return to_h, to_d, to_log_a, to_v.addcmul_(v, to_v_square.unsqueeze(-1), value=2)


class CompoundDensityNetwork(Model):
    Options = Options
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
        if self.options.objective == "ml":
            log_probs = log_probs.logsumexp(0) - math.log(samples)
        return self.options.kl_weight * kl - log_probs.mean()

    def fit(self, session: Session) -> None:
        minimize(
            self,
            session,
            lambda step: self.loss(session.batch(step), session.noise),
            clip=self.options.clip,
        )
