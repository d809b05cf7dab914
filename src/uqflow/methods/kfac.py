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
from torch.nn import functional

from uqflow.learning.catalog import KfacOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import run_stacked, with_bias
from uqflow.learning.likelihoods import LOG_SQRT_2PI, Gaussian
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
        by_rows = _upper_triangular_product(self.row_root, noise.normal(rows, samples * columns))
        return self._around(self.mean, by_rows)

    def draw_outputs(self, h: Tensor, samples: int, noise: Noise) -> Tensor:
        """h W for the W of `draw_weights`, with the row factor applied once, to h."""
        rows, columns = self.mean.shape
        by_rows = h @ self.row_root @ noise.normal(rows, samples * columns)
        return self._around(h @ self.mean, by_rows)

    def _around(self, mean: Tensor, by_rows: Tensor) -> Tensor:
        """Draws from noise that has met the row factor, and has its samples side by side."""
        rows, columns = mean.shape
        spread = functional.linear(by_rows.view(rows, -1, columns), self.column_root)
        return spread.add_(mean.unsqueeze(1)).transpose(0, 1)

    def update_factors(self, h: Tensor, g: Tensor, rate: float) -> None:
        for factor, rows in ((self.a, h.flatten(0, -2)), (self.g, g.flatten(0, -2))):
            factor.addmm_(rows.T, rows, beta=1 - rate, alpha=rate / len(rows))

    def invert(self, gamma: float, gamma_in: float, row_scale: float) -> None:
        pi = (self.a.diagonal().mean() / self.g.diagonal().mean()).sqrt()
        for factor, share, inverse, root in (
            (self.a, pi, self.a_inverse, self.row_root),
            (self.g, 1 / pi, self.g_inverse, self.column_root),
        ):
            root.copy_(upper := _inverse_root(factor, share * gamma_in**0.5))
            if gamma == gamma_in:
                inverse.copy_(upper @ upper.T)
            else:
                inverse.copy_(torch.cholesky_inverse(_damped_root(factor, share * gamma**0.5)))
        self.row_root.mul_(row_scale**0.5)


def _upper_triangular_product(upper: Tensor, other: Tensor) -> Tensor:
    """`upper @ other`, in bands that leave out most of the zeros."""
    if len(upper) <= BAND:
        return upper.mm(other)
    result = torch.empty_like(other)
    for at in range(0, len(upper), BAND):
        torch.mm(upper[at : at + BAND, at:], other[at:], out=result[at : at + BAND])
    return result


def _damped_root(factor: Tensor, damping: Tensor) -> Tensor:
    damped = factor.to(torch.float64, copy=True)
    damped.diagonal().add_(damping)
    return torch.linalg.cholesky(damped)


def _inverse_root(factor: Tensor, damping: Tensor) -> Tensor:
    """An upper triangular R such that R R' = (factor + damping I)^-1."""
    root = _damped_root(factor, damping)
    identity = torch.eye(len(root), dtype=root.dtype, device=root.device)
    return torch.linalg.solve_triangular(root.T, identity, upper=True)


def _class_slopes(logits: Tensor, y: Tensor) -> Tensor:
    return functional.one_hot(y, logits.shape[-1]) - logits.softmax(-1)


def _pulled_back(slopes: Tensor, links: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
    """Those in every layer's outputs. A link is a later layer's W' and the activation's slope."""
    pulled = [slopes]
    for weight, bend in reversed(links):
        pulled.insert(0, torch.bmm(pulled[0], weight).mul_(bend))
    return pulled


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
        with torch.inference_mode():
            nll, to_x = self._step(batch, step, size, rate, noise, needs_to_x=below is not None)
        if below:
            below.step((batch.x * to_x.clone()).sum())
        return nll

    def _step(
        self, batch: Batch, step: int, size: int, rate: float, noise: Noise, needs_to_x: bool
    ) -> tuple[Tensor, Any]:
        """Its gradients are written out, since autograd would double a small network's step."""
        options, layers = self.options, list(self.layers)
        gamma_in = options.kl_weight / (size * options.prior_variance)
        weights = [layer.draw_weights(options.samples, noise) for layer in layers]
        inputs, links, h = [], [], batch.x
        for depth, weight in enumerate(weights):
            if depth:
                h = self.activation(h)
                bend = h.sign() if self.network.activation == "relu" else 1 - h * h
                links.append((weight[:, :-1].mT, bend))
            inputs.append(with_bias(h))
            h = torch.bmm(inputs[-1].expand(options.samples, -1, -1), weight)

        if step % options.factor_interval == 0:
            scores = _pulled_back(self._imagined_slopes(h, noise), links)
            for layer, layer_input, g in zip(layers, inputs, scores, strict=True):
                layer.update_factors(layer_input, g, options.factor_rate)

        nll, to_outputs = self._observe(h, batch.y, size, rate)
        slopes, share = _pulled_back(to_outputs, links), -1 / h.shape[:2].numel()
        to_x = share * (slopes[0] @ weights[0][:, :-1].mT).sum(0) if needs_to_x else None
        # All draws share the first layer's input.
        slopes[0] = slopes[0].sum(0)
        gradients = [
            weight.sum(0).addmm_(
                rows.flatten(0, -2).T, g.flatten(0, -2), beta=gamma_in / len(weight), alpha=share
            )
            for weight, rows, g in zip(weights, inputs, slopes, strict=True)
        ]
        self._move(gradients, rate, options.kl_clip * KAPPA_DECAY ** (step // KAPPA_DECAY_STEPS))
        if (step + 1) % options.inverse_interval == 0:
            self._invert(size)
        return nll, to_x

    def _imagined_slopes(self, outputs: Tensor, noise: Noise) -> Tensor:
        """Of log p(y), for the Fisher matrix. It takes y from the model, not from the data."""
        if isinstance(likelihood := self.likelihood, Gaussian):
            return noise.normal(*outputs.shape).div_(likelihood.log_std.exp())
        return _class_slopes(outputs, likelihood.sample(outputs, noise))

    def _observe(self, outputs: Tensor, y: Tensor, size: int, rate: float) -> tuple[Tensor, Tensor]:
        """The mean NLL and the slopes of log p(y).

        A learned noise precision's posterior, Gamma(alpha, beta), takes a natural-gradient step.
        alpha is constant, so the step moves beta / alpha, which serves as the noise variance.
        """
        if not isinstance(likelihood := self.likelihood, Gaussian):
            return -likelihood.log_prob(outputs, y).mean(), _class_slopes(outputs, y)
        log_std, errors = likelihood.log_std, likelihood.scaled(y).unsqueeze(-1) - outputs
        variance, square_error = (log_std + log_std).exp_(), (errors * errors).mean()
        nll = likelihood.scale.log().add_(log_std).addcdiv_(square_error, variance, value=0.5)
        slopes = errors.div_(variance)
        if likelihood.observation.variance == "learned":
            alpha = self.options.precision_prior + size / 2
            best = torch.add(
                self.options.precision_prior / alpha, square_error, alpha=size / 2 / alpha
            )
            torch.log(variance.lerp_(best, min(rate, 1.0)).sqrt_(), out=log_std)
        return nll + LOG_SQRT_2PI, slopes

    def _invert(self, size: int) -> None:
        options = self.options
        gamma_in = options.kl_weight / (size * options.prior_variance)
        for layer in self.layers:
            layer.invert(options.damping or gamma_in, gamma_in, options.kl_weight / size)

    def _move(self, gradients: list[Tensor], rate: float, kappa: float) -> None:
        pairs = zip(self.layers, gradients, strict=True)
        steps = [layer.a_inverse.mm(gradient).mm(layer.g_inverse) for layer, gradient in pairs]
        lengths = [g.flatten().dot(p.flatten()) for g, p in zip(gradients, steps, strict=True)]
        nu = torch.stack(lengths).sum().mul_(rate**2 / kappa).rsqrt_().clamp_max_(1)
        for layer, p in zip(self.layers, steps, strict=True):
            layer.velocity.mul_(self.options.momentum).addcmul_(nu, p)
            layer.mean.sub_(layer.velocity, alpha=rate)
