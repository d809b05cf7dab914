"""Noisy K-FAC (Zhang et al. 2018): natural-gradient variational inference.

Each layer keeps running Kronecker factors A = E[h h'] and G = E[g g'] of its Fisher matrix. With
gamma_in = lambda / (N eta) and pi = sqrt((tr A / r) / (tr G / c)),

    W ~ MN(M, (lambda / N)(A + pi sqrt(gamma_in) I)^-1, (G + sqrt(gamma_in) / pi I)^-1)
    P = (A + pi sqrt(gamma) I)^-1 grad (G + sqrt(gamma) / pi I)^-1
    nu = min(1, sqrt(kappa / (lr^2 sum <grad, P>)));  velocity <- momentum velocity + nu P
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import KfacOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import affine, run_stacked, with_bias
from uqflow.learning.likelihoods import Gaussian
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.loop import descend
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Diverged, Session

KAPPA_DECAY, KAPPA_DECAY_STEPS = 0.95, 390
BAND = 132


class KroneckerLayer(nn.Module):
    a: Tensor
    g: Tensor
    a_inverse: Tensor
    g_inverse: Tensor
    row_root: Tensor
    column_root: Tensor
    mean: Tensor
    velocity: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        weight = nn.init.xavier_uniform_(torch.empty(inputs, outputs))
        self.register_buffer("mean", torch.cat([weight, torch.zeros(1, outputs)]))
        self.register_buffer("velocity", torch.zeros_like(self.mean))
        for name in ("a", "a_inverse"):
            self.register_buffer(name, torch.eye(inputs + 1))
        for name in ("g", "g_inverse", "column_root"):
            self.register_buffer(name, torch.eye(outputs))
        # There is no noise until the first inversion.
        self.register_buffer("row_root", torch.zeros(inputs + 1, inputs + 1))

    def draw_weights(self, samples: int, noise: Noise) -> Tensor:
        rows, columns = self.mean.shape
        e = noise.normal(rows, samples * columns)
        by_rows = _upper_triangular_product(self.row_root, e).view(rows, samples, columns)
        return affine(
            by_rows.transpose(0, 1), self.column_root.T.expand(samples, -1, -1), self.mean
        )

    def draw_outputs(self, h: Tensor, samples: int, noise: Noise) -> Tensor:
        """h W for the W of `draw_weights`, with the row factor applied once, to h."""
        rows, columns = self.mean.shape
        by_rows = affine(affine(h, self.row_root), noise.normal(rows, samples * columns))
        stacked = by_rows.view(len(h), samples, columns).transpose(0, 1)
        return affine(stacked, self.column_root.T.expand(samples, -1, -1), affine(h, self.mean))

    def update_factors(self, h: Tensor, g: Tensor, rate: float) -> None:
        for factor, rows in ((self.a, h.flatten(0, -2)), (self.g, g.flatten(0, -2))):
            factor.mul_(1 - rate).add_(affine(rows.T, rows), alpha=rate / len(rows))

    def invert(self, gamma: float, gamma_in: float, row_scale: float) -> None:
        pi = (self.a.diagonal().mean() / self.g.diagonal().mean()).sqrt()
        self.a_inverse.copy_(torch.cholesky_inverse(_damped_root(self.a, pi * gamma**0.5)))
        self.g_inverse.copy_(torch.cholesky_inverse(_damped_root(self.g, gamma**0.5 / pi)))
        self.row_root.copy_(_inverse_root(self.a, pi * gamma_in**0.5) * row_scale**0.5)
        self.column_root.copy_(_inverse_root(self.g, gamma_in**0.5 / pi))

    def precondition(self, gradient: Tensor) -> Tensor:
        return affine(affine(self.a_inverse, gradient), self.g_inverse)


def _upper_triangular_product(upper: Tensor, other: Tensor) -> Tensor:
    """`upper @ other`, in bands that leave out most of the zeros."""
    bands = [affine(upper[at : at + BAND, at:], other[at:]) for at in range(0, len(upper), BAND)]
    return bands[0] if len(bands) == 1 else torch.cat(bands)


def _damped_root(factor: Tensor, damping: Tensor) -> Tensor:
    damped = factor.to(torch.float64, copy=True)
    damped.diagonal().add_(damping)
    return torch.linalg.cholesky(damped)


def _inverse_root(factor: Tensor, damping: Tensor) -> Tensor:
    """An upper triangular R such that R R' = (factor + damping I)^-1."""
    root = _damped_root(factor, damping)
    identity = torch.eye(len(root), dtype=root.dtype, device=root.device)
    return torch.linalg.solve_triangular(root.T, identity, upper=True)


class NoisyKfac(Model):
    Options = KfacOptions

    def build(self) -> None:
        self.layers: Any = nn.ModuleList(KroneckerLayer(*w) for w in pairwise(self.widths))

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        first, *rest = self.layers
        # The row factor meets whichever is smaller, the batch or the draws. A gradient would
        # meet it once more.
        if x.requires_grad or not rest or samples * self.widths[1] <= 2 * len(x):
            weights = [layer.draw_weights(samples, noise) for layer in self.layers]
            return run_stacked(x, weights, self.activation)
        h = self.activation(first.draw_outputs(with_bias(x), samples, noise))
        return run_stacked(
            h, [layer.draw_weights(samples, noise) for layer in rest], self.activation
        )

    def fit(self, session: Session) -> None:
        rate, size = session.budget.learning_rate, session.size
        features = session.headed.features.parameters() if session.headed else ()
        # Under a head, a user's network has no Kronecker factors, so Adam trains it.
        trained = [parameter for parameter in features if parameter.requires_grad]
        below = Adam(trained, rate) if trained else None

        def update(step: int) -> Tensor:
            try:
                return self.update(session.batch(step), step, size, rate, session.noise, below)
            except torch.linalg.LinAlgError:
                raise Diverged(step + 1, "a Kronecker factor's inverse") from None

        descend(self, session, update, below.state() if below else {})
        # A fit that ends, or is at its best, before the first inversion would have no spread.
        if not self.layers[0].row_root.any():
            self._invert(size)

    def update(
        self,
        batch: Batch,
        step: int,
        size: int,
        rate: float,
        noise: Noise,
        below: Adam | None = None,
    ) -> Tensor:
        """One natural-gradient step, and one of the optimiser `below`. Returns the batch's NLL."""
        options = self.options
        gamma_in = options.kl_weight / (size * options.prior_variance)
        weights = [
            layer.draw_weights(options.samples, noise).contiguous().requires_grad_()
            for layer in self.layers
        ]
        inputs, outputs = [], []
        h = batch.x.expand(options.samples, -1, -1)
        for depth, weight in enumerate(weights):
            inputs.append(with_bias(self.activation(h) if depth else h))
            h = affine(inputs[-1], weight)
            outputs.append(h)

        if step % options.factor_interval == 0:
            # The Fisher matrix takes targets from the model, not from the data.
            imagined = self.likelihood.sample(h.detach(), noise).detach()
            log_prob = self.likelihood.log_prob(h, imagined).sum()
            scores = torch.autograd.grad(log_prob, outputs, retain_graph=True)
            for layer, layer_input, g in zip(self.layers, inputs, scores, strict=True):
                layer.update_factors(layer_input.detach(), g, options.factor_rate)

        nll = -self.likelihood.log_prob(h, batch.y).mean()
        slopes = torch.autograd.grad(nll, weights, retain_graph=below is not None)
        if below:
            below.step(nll)
        gradients = [
            gradient.sum(0) + gamma_in * weight.detach().mean(0)
            for gradient, weight in zip(slopes, weights, strict=True)
        ]
        self._move(gradients, rate, options.kl_clip * KAPPA_DECAY ** (step // KAPPA_DECAY_STEPS))
        self._update_noise(h.detach(), batch.y, size, rate)
        if (step + 1) % options.inverse_interval == 0:
            self._invert(size)
        return nll.detach()

    def _invert(self, size: int) -> None:
        options = self.options
        gamma_in = options.kl_weight / (size * options.prior_variance)
        for layer in self.layers:
            layer.invert(options.damping or gamma_in, gamma_in, options.kl_weight / size)

    def _move(self, gradients: list[Tensor], rate: float, kappa: float) -> None:
        steps = [layer.precondition(g) for layer, g in zip(self.layers, gradients, strict=True)]
        length = torch.stack([(g * p).sum() for g, p in zip(gradients, steps, strict=True)]).sum()
        nu = (kappa / (rate**2 * length)).sqrt().clamp_max(1)
        for layer, p in zip(self.layers, steps, strict=True):
            layer.velocity.mul_(self.options.momentum).add_(nu * p)
            layer.mean.sub_(layer.velocity, alpha=rate)

    @torch.no_grad()
    def _update_noise(self, outputs: Tensor, y: Tensor, size: int, rate: float) -> None:
        """A natural-gradient step on the noise precision's posterior, Gamma(alpha, beta).

        alpha is constant, so the step moves beta / alpha, which serves as the noise variance.
        """
        likelihood = self.likelihood
        if isinstance(likelihood, Gaussian) and likelihood.observation.variance == "learned":
            square_error = (outputs[..., 0] - likelihood.scaled(y)).square().mean()
            prior = self.options.precision_prior
            best = (prior + size * square_error / 2) / (prior + size / 2)
            variance = (2 * likelihood.log_std).exp().lerp(best, min(rate, 1.0))
            likelihood.log_std.copy_(variance.log() / 2)
