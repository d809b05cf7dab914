"""HybridBNN's EM over a Gaussian process, so that predictions are uncertain away from the data.

    z = (x - centre) / spread                       one spread for all columns
    h = z + c f(z),  f's layers have |W|_2 <= 1     distances change by a factor within 1 +- c
    phi = amplitude sqrt(2 / D) [cos, sin](Omega h / length_scale),  Omega ~ N(0, 1)
    outputs = phi theta_s                           an RBF kernel, by D random features

The E-step samples theta_s, and the M-step trains f. With a `module`, h is what its final Linear
layer would read; nothing then bounds how it changes distances.
"""

import logging
import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from uqflow.core.seeds import derive_seed
from uqflow.learning.catalog import HybridGpOptions
from uqflow.learning.likelihoods import Gaussian
from uqflow.learning.sampling.chain import Effort
from uqflow.learning.sampling.kernel_choice import (
    choose_amplitude,
    choose_length_scale,
    noise_variance,
)
from uqflow.learning.sampling.last_layer import LastLayer
from uqflow.learning.sampling.subspace import Subspace
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Diverged, Session
from uqflow.learning.user_network import build_features
from uqflow.methods.hybrid_em import MonteCarloEm, Sampled
from uqflow.methods.spectral import BoundedLinear

logger = logging.getLogger(__name__)

KERNEL_ROWS = 500
"""At most this many training rows choose the kernel."""
USUAL_EFFORT = Effort(warmup=20, draws=20, max_depth=6)


class Residual(nn.Module):
    """z + c f(z), where z is the input in units of the training data's spread."""

    centre: Tensor
    spread: Tensor

    def __init__(self, widths: Sequence[int], activation: nn.Module, bound: float) -> None:
        super().__init__()
        self.bound = bound
        self.register_buffer("centre", torch.zeros(widths[0]))
        self.register_buffer("spread", torch.ones(()))
        layers: list[nn.Module] = []
        for sizes in pairwise((*widths, widths[0])):
            layers += [BoundedLinear(*sizes, 1.0), activation]
        self.f = nn.Sequential(*layers[:-1])

    def adapt(self, x: Tensor) -> None:
        self.centre.copy_(x.mean(0))
        self.spread.copy_(_radius(x) / math.sqrt(x.shape[1]))

    def forward(self, x: Tensor) -> Tensor:
        z = (x - self.centre) / self.spread
        return z + self.bound * self.f(z)


class HybridGp(MonteCarloEm):
    Options = HybridGpOptions
    features: nn.Module
    frequencies: Tensor
    length_scale: Tensor
    """In the units of h."""
    amplitude: Tensor

    def build(self) -> None:
        options = self.options
        *body, outputs = self.widths
        if self.module:
            self.features, final = build_features(self.own_network, self.shape, outputs)
            width = final.in_features
        else:
            self.features, width = Residual(body, self.activation, options.residual_bound), body[0]
        self.bounded = [layer for layer in self.modules() if isinstance(layer, BoundedLinear)]
        self.register_buffer("frequencies", torch.randn(width, options.features // 2))
        self.register_buffer("length_scale", torch.ones(()))
        self.register_buffer("amplitude", torch.ones(()))
        self.reserve_posterior(options.features, outputs)

    def basis(self, x: Tensor) -> Tensor:
        return self.amplitude * _waves(self.features(x) @ self.frequencies / self.length_scale)

    def fit(self, session: Session) -> None:
        self.check_size(self.posterior[0].numel())
        self._choose_kernel(session)
        super().fit(session)

    @torch.no_grad()
    def _choose_kernel(self, session: Session) -> None:
        options, (x, y) = self.options, session.data.train
        if isinstance(self.features, Residual):
            self.features.adapt(x[:])
        rows = Noise(derive_seed(session.seed, "kernel"), x.device).permutation(len(x))
        data = Batch(x[rows[:KERNEL_ROWS]], y[rows[:KERNEL_ROWS]])
        h = torch.cat([self.features(x) for x in data.x.split(self.rows_at_once(KERNEL_ROWS))])
        if not h.isfinite().all():
            raise Diverged(0, "a feature")

        radius = _radius(h)
        angles = (h @ self.frequencies / radius).double()
        length_scale = options.length_scale or choose_length_scale(
            lambda scale: _waves(angles / scale), self.last_layer(data).targets
        )
        self.length_scale.copy_(length_scale * radius)
        layer = self.last_layer(data)
        if isinstance(self.likelihood, Gaussian) and self.likelihood.log_std.requires_grad:
            # A few M-steps could not bring the noise down from the targets' own STD.
            self.likelihood.log_std.fill_(math.log(noise_variance(layer)) / 2)
        amplitude = options.amplitude or choose_amplitude(layer)
        self.amplitude.fill_(amplitude)
        logger.info("length_scale %.3g, amplitude %.3g", length_scale, amplitude)

    def m_step_loss(self, batch: Batch, weights: Tensor, size: int) -> Tensor:
        for layer in self.bounded:
            layer.track()
        return super().m_step_loss(batch, weights, size)

    def subspace(self, layer: LastLayer) -> Subspace:
        return Subspace.of(layer)

    def usual_effort(self) -> Effort:
        return USUAL_EFFORT

    def sample(self, data: Batch, effort: Effort, seeds: Sequence[int], step: int) -> list[Sampled]:
        try:
            for layer in self.bounded:
                layer.settle()
        except torch.linalg.LinAlgError:
            raise Diverged(step, "a weight") from None
        return super().sample(data, effort, seeds, step)


def _waves(angles: Tensor) -> Tensor:
    """Rows of length 1, so that the prior's variance is the same everywhere."""
    return torch.cat([angles.cos(), angles.sin()], -1) / math.sqrt(angles.shape[-1])


def _radius(rows: Tensor) -> Tensor:
    """Their RMS distance from their mean, or 1 if they are all alike."""
    radius = rows.double().var(0, correction=0).sum().sqrt()
    return torch.where(radius > 0, radius, 1.0)
