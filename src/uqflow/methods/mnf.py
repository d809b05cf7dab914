"""Multiplicative normalising flows (Louizos and Welling 2017).

    z0 ~ N(m, diag v);  z = flow_q(z0);  W_ij | z ~ N(z_i mu_ij, sigma_ij^2)
    penalty = KL(q(W | z) || N(0, 1)) + KL(bias) + log q(z) - log r(z | W)
    loss = mean NLL + lambda beta penalty / N

r is the auxiliary posterior. beta is 0 for an epoch and then rises to 1 over half the training.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import MnfOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import gaussian_kl, run_stacked
from uqflow.learning.training.backprop import Backprop, Differentiated, suits_backprop
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session
from uqflow.methods.flows import Flow, glorot_start

LOG_2PI = math.log(2 * math.pi)


class FlowLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, options: MnfOptions) -> None:
        super().__init__()
        self.max_std = options.max_std
        self.mu = nn.Parameter(glorot_start(inputs, outputs))
        self.log_sigma = nn.Parameter(torch.full((inputs, outputs), -9.0))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.bias_log_variance = nn.Parameter(torch.full((outputs,), -9.0))
        self.m = nn.Parameter(glorot_start(inputs))
        self.log_v = nn.Parameter(torch.full((inputs,), math.log(0.1)))
        self.c = nn.Parameter(glorot_start(inputs))
        self.b1 = nn.Parameter(glorot_start(inputs))
        self.b2 = nn.Parameter(glorot_start(inputs))
        self.flow_q = Flow(inputs, options.q_hidden, options.flow_steps)
        self.flow_r = Flow(inputs, options.r_hidden, options.flow_steps)

    def _z0(self, noise: Noise, *shape: int) -> Tensor:
        return torch.addcmul(self.m, (self.log_v / 2).exp(), noise.normal(*shape, len(self.m)))

    def _capped_log_stds(self) -> tuple[Tensor, Tensor]:
        cap = math.log(self.max_std)
        return self.log_sigma.clamp_max(cap), (self.bias_log_variance / 2).clamp_max(cap)

    def draw_with_penalty(self, h: Tensor, samples: int, noise: Noise) -> tuple[Tensor, Tensor]:
        """Outputs drawn directly, with a z for every example, and the penalty from one more z."""
        z, log_det_q = self.flow_q(self._z0(noise, samples * h.shape[-2] + 1), noise)
        log_sigma, bias_log_std = self._capped_log_stds()
        mean = (h * z[:-1].unflatten(0, (samples, -1))) @ self.mu + self.bias
        variance = h.square() @ (2 * log_sigma).exp() + (2 * bias_log_std).exp()
        outputs = torch.addcmul(mean, variance.sqrt(), noise.normal(*mean.shape))
        return outputs, self._penalty(z[-1], log_det_q[-1], noise)

    def draw_weights(self, samples: int, noise: Noise) -> Tensor:
        """Weights with their bias row. An example's law is the same, at a flow for each draw."""
        z = self.flow_q.transform(self._z0(noise, samples), noise)
        log_sigma, bias_log_std = self._capped_log_stds()
        mean = torch.cat([z.unsqueeze(-1) * self.mu, self.bias.expand(samples, 1, -1)], 1)
        std = torch.cat([log_sigma, bias_log_std.unsqueeze(0)]).exp()
        return torch.addcmul(mean, std, noise.normal(*mean.shape))

    def _penalty(self, z: Tensor, log_det_q: Tensor, noise: Noise) -> Tensor:
        log_q = -(LOG_2PI + self.log_v + 1).sum() / 2 - log_det_q
        variance = (2 * self.log_sigma).exp()
        mean_square = z.square() @ self.mu.square().sum(1)
        kl_weights = (variance.sum() + mean_square - self.mu.numel()) / 2 - self.log_sigma.sum()
        kl_bias = gaussian_kl(self.bias, self.bias_log_variance / 2)

        projected_std = (self.c.square() @ variance).sqrt()
        projected = (self.c * z) @ self.mu + projected_std * noise.normal(len(self.bias))
        e = projected.tanh().mean()
        z_r, log_det_r = self.flow_r(z, noise)
        log_precision = self.b2 * e
        misfit = log_precision.exp() * (z_r - self.b1 * e).square()
        log_r = (log_precision - misfit - LOG_2PI).sum() / 2 + log_det_r
        return kl_weights + kl_bias + log_q - log_r


def annealing(step: int, steps: int, steps_per_epoch: int) -> float:
    return min(1.0, max(0.0, (step - steps_per_epoch) / (steps / 2)))


class MultiplicativeFlows(Model):
    Options = MnfOptions

    def build(self) -> None:
        self.layers: Any = nn.ModuleList(
            FlowLayer(inputs, outputs, self.options) for inputs, outputs in pairwise(self.widths)
        )

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        weights = [layer.draw_weights(samples, noise) for layer in self.layers]
        return run_stacked(x, weights, self.activation)

    def loss(self, batch: Batch, penalty_weight: float, noise: Noise) -> Tensor:
        h, penalty = batch.x, batch.x.new_zeros(())
        for depth, layer in enumerate(self.layers):
            inputs = self.activation(h) if depth else h
            h, layer_penalty = layer.draw_with_penalty(inputs, self.options.samples, noise)
            penalty = penalty + layer_penalty
        return penalty_weight * penalty - self.likelihood.log_prob(h, batch.y).mean()

    def backprop(self, noise: Noise) -> Backprop:
        """`loss` with its gradients written out."""
        from uqflow.methods.kernels.flow_layer import draw_with_penalty

        kernel = partial(draw_with_penalty, self.options.samples, noise, self.options.max_std)
        return Backprop(self, [(kernel, layer.parameters()) for layer in self.layers])

    def fit(self, session: Session) -> None:
        backprop = (
            self.backprop(session.noise) if suits_backprop(self, MultiplicativeFlows) else None
        )

        def loss(step: int) -> Tensor | Differentiated:
            beta = annealing(step, session.budget.steps, session.steps_per_epoch)
            batch, weight = session.batch(step), self.options.kl_weight * beta / session.size
            return (
                backprop.loss(batch, weight)
                if backprop
                else self.loss(batch, weight, session.noise)
            )

        minimize(self, session, loss)
