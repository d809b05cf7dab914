"""SWAG (Maddox et al. 2019): a Gaussian fitted to the iterates of SGD at a constant rate.

SGD starts from a trained network and yields theta_1..theta_T. With mean_t the mean of the first t
of them, and D holding the last K deviations theta_t - mean_t as its columns,

    theta ~ N(mean_T, (diag(variance of theta_1..theta_T) + D D' / (K - 1)) / 2)

The paper sets SGD's rate by hand. No one rate suits every problem, since a regression's curvature
grows as 1 / noise variance, so here it is a multiple of 1 / sharpness, the largest eigenvalue of
the loss's Hessian. A learned noise variance keeps the value it had before SGD, and so do the
statistics of a module's batch norm.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import SwagOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import linear_start, run_stacked
from uqflow.learning.training.checkpoint import prefixed
from uqflow.learning.training.loop import Losses, decay_or_default, find_mode
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session
from uqflow.learning.training.stopping import Stopping
from uqflow.learning.user_network import ChosenWeights, build_network

SHARPNESS_BATCHES, POWER_ITERATIONS = 5, 8
MIN_SHARPNESS = 20.0
"""A classifier that fits every row is flat at its mode, but not one long step away."""
MAX_GAIN = 0.1
"""A gradient is clipped if its step promises to lower the loss by more nats than this. Sharpness
can grow a hundredfold as an input-dependent noise shrinks, and one such step would wreck the fit.
"""


class Swag(Model):
    """All weights lie in one flat vector. Adam trains `mean`, and SGD then moves a copy of it."""

    Options = SwagOptions
    variance: Tensor
    deviations: Tensor

    def build(self) -> None:
        if self.network.module:
            network = build_network(self.network, self.shape, self.widths[-1])
            if not (names := [name for name, p in network.named_parameters() if p.requires_grad]):
                raise UqflowError("The network has no parameter to train. Unfreeze at least one.")
            self.chosen = ChosenWeights(network, names)
            starts = [self.chosen.initial()]
        else:
            starts = [linear_start(*widths) for widths in pairwise(self.widths)]
        self.layer_shapes = [start.shape for start in starts]
        self.mean = nn.Parameter(torch.cat([start.flatten() for start in starts]))
        self.register_buffer("variance", torch.zeros(len(self.mean)))
        self.register_buffer("deviations", torch.zeros(self.options.rank, len(self.mean)))

    def forward(self, x: Tensor, thetas: Tensor) -> Tensor:
        """The outputs under each row of `thetas`."""
        if self.network.module:
            return torch.stack([self.chosen(x, theta) for theta in thetas])
        parts = thetas.split([shape.numel() for shape in self.layer_shapes], 1)
        weights = [p.unflatten(1, shape) for p, shape in zip(parts, self.layer_shapes, strict=True)]
        return run_stacked(x, weights, self.activation)

    def draw_weights(self, samples: int, noise: Noise) -> Tensor:
        rank = self.options.rank
        diagonal = self.variance.sqrt() * noise.normal(samples, len(self.mean))
        low_rank = noise.normal(samples, rank) @ self.deviations / math.sqrt(rank - 1)
        return self.mean + (diagonal + low_rank) / math.sqrt(2)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return self(x, self.draw_weights(samples, noise))

    def fit(self, session: Session) -> None:
        find_mode(self, session, lambda x: self(x, self.mean[None]), self.options.weight_decay)
        self.explore(session)

    def explore(self, session: Session) -> None:
        """Run SGD from `mean`, and fit the Gaussian to its iterates."""
        options, first_step = self.options, session.budget.steps
        interval = math.ceil(options.sgd_share * session.budget.steps / options.iterates)
        decay = decay_or_default(options.weight_decay, session)
        theta = self.mean.detach().clone()
        velocity, rate = torch.zeros_like(theta), theta.new_zeros(())
        stopping = Stopping(self, session)
        losses = Losses(interval, theta, "the loss of SGD, whose rate options.step_size sets,")
        state = {"theta": theta, "velocity": velocity, "rate": rate}
        state |= prefixed("model", self.state_dict()) | stopping.state()

        for index in session.iterate(options.iterates, state, "SGD iterate"):
            # Inside the loop, because a resumed run has no trained weights until it gets here.
            if index == 0:
                batches = (session.batch(first_step + i) for i in range(SHARPNESS_BATCHES))
                sharpest = max(self.sharpness(batch, session.noise) for batch in batches)
                rate.fill_(options.step_size / max(sharpest + decay, MIN_SHARPNESS))
            start = first_step + index * interval
            for step in range(start, start + interval):
                at = theta.detach().requires_grad_()
                loss = self.nll(session.batch(step), at)
                losses.note(step, loss)
                (gradient,) = torch.autograd.grad(loss, at)
                gradient *= (MAX_GAIN / (rate * gradient.square().sum())).sqrt().clamp_max(1)
                velocity.mul_(options.momentum).add_(gradient).add_(theta, alpha=decay)
                theta.sub_(rate * velocity)
            last = losses.read(step)
            self.collect(theta, index)
            session.history.append({"step": step + 1, "loss": last, "rate": rate.item()})
            # Early stopping chooses only among posteriors that have all K deviations.
            if index + 1 >= options.rank and stopping.has_overfitted():
                break
        stopping.restore_best()

    def nll(self, batch: Batch, theta: Tensor) -> Tensor:
        return -self.likelihood.log_prob(self(batch.x, theta[None]), batch.y).mean()

    def sharpness(self, batch: Batch, noise: Noise) -> float:
        """The spectral norm of the batch's Hessian at `mean`, by power iteration."""
        # The fused kernels for a module's attention have no second derivative.
        with sdpa_kernel(SDPBackend.MATH):
            loss = self.nll(batch, self.mean)
        (gradient,) = torch.autograd.grad(loss, self.mean, create_graph=True)
        vector = noise.normal(len(self.mean))
        for _ in range(POWER_ITERATIONS):
            direction = nn.functional.normalize(vector, dim=0)
            (vector,) = torch.autograd.grad(gradient, self.mean, direction, retain_graph=True)
        return vector.norm().item()

    @torch.no_grad()
    def collect(self, theta: Tensor, index: int) -> None:
        """Welford's update. mean(theta^2) - mean^2 would lose a small variance to rounding."""
        weight = 1 / (index + 1)
        change = theta - self.mean
        self.mean.lerp_(theta, weight)
        self.variance.add_(change.square(), alpha=weight).mul_(1 - weight)
        self.deviations[index % self.options.rank] = theta - self.mean
