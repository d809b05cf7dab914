"""The posterior over an output layer's weights, and coordinates in which it is nearly N(0, I)."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

MAX_DENSE_WEIGHTS = 1000
"""Larger layers are whitened by one features x features matrix shared by all outputs."""
NEWTON_STEPS = 100
SHARED_CURVATURE_STEPS = 5
"""A shared matrix is only a rough Hessian, so this many steps may as well use the same one."""


@dataclass(frozen=True)
class LastLayer:
    """p(W | data) for outputs = features @ W and W ~ N(0, prior_std^2). All in double precision."""

    features: Tensor
    """(rows, r), with a column of ones if there is a bias."""
    targets: Tensor
    """(rows, outputs): one-hot labels, or real values."""
    noise_variance: float | None
    """None means a softmax likelihood."""
    prior_std: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.features.shape[1], self.targets.shape[1]

    @property
    def has_rough_curvature(self) -> bool:
        return self.noise_variance is None and math.prod(self.shape) > MAX_DENSE_WEIGHTS

    def condensed(self) -> Self:
        """The same posterior from at most r rows, which is possible under Gaussian noise."""
        if self.noise_variance is None or len(self.features) <= self.shape[0]:
            return self
        q, triangle = torch.linalg.qr(self.features)
        return replace(self, features=triangle, targets=q.T @ self.targets)

    def potential(self, weights: Tensor) -> Tensor:
        """-log p(W, data), up to a constant."""
        outputs = self.features @ weights
        if self.noise_variance is None:
            misfit = -(self.targets * outputs.log_softmax(-1)).sum()
        else:
            misfit = (outputs - self.targets).square().sum() / (2 * self.noise_variance)
        return misfit + weights.square().sum() / (2 * self.prior_std**2)

    def gradient(self, weights: Tensor) -> Tensor:
        outputs = self.features @ weights
        if self.noise_variance is None:
            residual = outputs.softmax(-1) - self.targets
        else:
            residual = (outputs - self.targets) / self.noise_variance
        return self.features.T @ residual + weights / self.prior_std**2

    def curvature(self, weights: Tensor) -> Tensor:
        """The Hessian over flattened weights, or the mean of its blocks for a large layer."""
        phi = self.features
        r, outputs = self.shape
        if self.noise_variance is not None:
            hessian = phi.T @ phi / self.noise_variance
        else:
            p = (phi @ weights).softmax(-1)
            if self.has_rough_curvature:
                hessian = phi.T @ (phi * (p * (1 - p)).mean(-1, keepdim=True))
            else:
                weighted = (phi.unsqueeze(2) * p.unsqueeze(1)).flatten(1)
                hessian = -weighted.T @ weighted
                blocks = hessian.view(r, outputs, r, outputs).diagonal(dim1=1, dim2=3)
                blocks += (phi.T @ weighted).view(r, r, outputs)
        hessian.diagonal().add_(self.prior_std**-2)
        return hessian


class Whitening(NamedTuple):
    """W = mode + root @ z, where z is reshaped to have as many rows as `root`."""

    mode: Tensor
    root: Tensor
    """Upper triangular, which the compiled sampler relies on."""

    def weights(self, z: Tensor) -> Tensor:
        """Weights for flat `z`, which may have leading axes."""
        leading = z.shape[:-1]
        offset = self.root @ z.reshape(*leading, len(self.root), -1)
        return self.mode + offset.reshape(*leading, *self.mode.shape)


def whiten(layer: LastLayer) -> Whitening:
    """Find the mode by damped Newton steps, and whiten by the Hessian's Cholesky factor there.

    Any invertible map leaves a sampler exact, so a rough mode costs only speed.
    """
    weights = layer.features.new_zeros(layer.shape)
    potential = layer.potential(weights)
    for count in range(NEWTON_STEPS):
        if not layer.has_rough_curvature or count % SHARED_CURVATURE_STEPS == 0:
            cholesky = torch.linalg.cholesky(layer.curvature(weights))
        gradient = layer.gradient(weights)
        step = torch.cholesky_solve(gradient.reshape(len(cholesky), -1), cholesky)
        step = step.reshape(layer.shape)
        decrement = (gradient * step).sum().item()
        if decrement < 1e-9:
            break
        length = 1.0
        while length > 1e-10:
            trial = layer.potential(weights - length * step)
            if trial <= potential - length * decrement / 4:
                weights, potential = weights - length * step, trial
                break
            length /= 2
        else:
            break
    identity = torch.eye(len(cholesky), dtype=cholesky.dtype, device=cholesky.device)
    root = torch.linalg.solve_triangular(cholesky.T, identity, upper=True)
    return Whitening(weights, root.contiguous())
