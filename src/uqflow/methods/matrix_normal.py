"""A layer whose weights are W ~ MN(M, diag a, diag b), drawn anew for every example.

With u = sqrt(a) * h, the output h W has the law of h M + sqrt(b) |u| eps, so it is drawn
directly and no batch x rows x columns tensor is ever made.
"""

from typing import Any

import torch
from torch import Tensor

from uqflow.learning.training.noise import Noise

TINY = 1e-30
"""Keeps the square root's gradient finite where a variance underflows."""


def kl_to_standard(
    mean_square: Tensor, sum_a: Tensor, sum_log_a: Tensor, rows: int, log_b: Tensor
) -> Tensor:
    """KL(MN(M, diag a, diag b) || MN(0, I, I)), given |M|^2 (CDN paper, appendix A)."""
    columns = log_b.shape[-1]
    spread = sum_a * log_b.exp().sum(-1) - columns * sum_log_a - rows * log_b.sum(-1)
    return (spread + mean_square - rows * columns) / 2


def perturb(mean: Tensor, u_norm: Tensor, log_b: Tensor, samples: int, noise: Noise) -> Tensor:
    """Draw (samples, batch, columns) outputs around `mean`, given |u| for each example."""
    eps = noise.normal(samples, noise.rows(mean.shape[-2]), mean.shape[-1])
    return (u_norm.unsqueeze(-1) * (log_b * 0.5).exp_() * eps).add_(mean)


def draw_outputs(
    mean: Tensor, h: Tensor, log_a: Tensor, log_b: Tensor, samples: int, noise: Noise
) -> Tensor:
    """As `perturb`, but safe for huge inputs and with the input gradient of explicit weights."""
    u = (log_a * 0.5).exp_() * h
    u_norm = torch.linalg.vector_norm(u, dim=-1)
    if u_norm.isinf().any():
        largest = u.detach().abs().amax(-1, keepdim=True).clamp_min(TINY)
        u_norm = largest.squeeze(-1) * torch.linalg.vector_norm(u / largest, dim=-1)
    outputs = perturb(mean, u_norm, log_b, samples, noise)
    if not h.requires_grad:
        return outputs
    direction = (u / u_norm.clamp_min(TINY).unsqueeze(-1)).detach()
    return _WeightNoiseInGradient.apply(
        outputs, u, direction, (log_b.detach() / 2).exp(), noise.normal(*u.shape)
    )


class _WeightNoiseInGradient(torch.autograd.Function):
    """Adds the part of dL/du that drawing outputs directly leaves out.

    With W = M + sqrt(a) E sqrt(b) and delta = dL/d(output), dL/du = E (sqrt(b) * delta). The output
    fixes E only along n = u / |u|. The rest is |sqrt(b) * delta| (I - n n') xi, xi ~ N(0, I).
    """

    @staticmethod
    def forward(
        ctx: Any, outputs: Tensor, u: Tensor, n: Tensor, sqrt_b: Tensor, xi: Tensor
    ) -> Tensor:
        ctx.save_for_backward(n, sqrt_b, xi)
        return outputs.view_as(outputs)

    @staticmethod
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor | None, ...]:
        n, sqrt_b, xi = ctx.saved_tensors
        # Samples that share u add independent Gaussians, so their variances add.
        lengths = torch.linalg.vector_norm(sqrt_b * delta, dim=-1, dtype=torch.float64)
        std = lengths.square().sum_to_size(n.shape[:-1]).sqrt().to(xi.dtype).unsqueeze(-1)
        across = torch.addcmul(xi, n, (n * xi).sum(-1, keepdim=True), value=-1)
        return delta, across.mul_(std), None, None, None
