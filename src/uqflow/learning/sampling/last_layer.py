"""The posterior over an output layer's weights, and coordinates in which it is nearly N(0, I).

A softmax ignores a shift common to all C classes, so along that shift the posterior is the prior.
It is far wider there than elsewhere, which no matrix shared by the classes can whiten. So the
weights here are C - 1 orthonormal contrasts between classes, and the shift needs no chain.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

MAX_DENSE_WEIGHTS = 800
"""Larger layers are whitened by one features x features matrix shared by all outputs."""
NEWTON_STEPS = 100
SHARED_CURVATURE_STEPS = 5
"""A shared matrix is only a rough Hessian, so this many steps may as well use the same one."""
DECREMENT, ROUGH_DECREMENT = 1e-9, 1e-3
"""The squared whitened distance at which the mode counts as found."""


def contrast_mixing(classes: int) -> float:
    """b, such that the contrasts V give V + b sum(V) as each class's lead over the last."""
    return 1 / (math.sqrt(classes) + 1)


def _leads(contrasts: Tensor, axis: int = -1) -> Tensor:
    """The map is symmetric, so it also turns a gradient in the leads into one in the contrasts."""
    mixing = contrast_mixing(contrasts.shape[axis] + 1)
    return contrasts + mixing * contrasts.sum(axis, keepdim=True)


@dataclass(frozen=True)
class LastLayer:
    """p(W | data) for a linear layer with W ~ N(0, prior_std^2). All in double precision."""

    features: Tensor
    """(rows, r), with a column of ones if there is a bias."""
    targets: Tensor
    """(rows, outputs): one-hot labels, or real values."""
    noise_variance: float | None
    """None means a softmax likelihood."""
    prior_std: float

    @property
    def shape(self) -> tuple[int, int]:
        """That of W, which under a softmax has one column fewer than there are classes."""
        return self.features.shape[1], self.targets.shape[1] - self.is_softmax

    @property
    def is_softmax(self) -> bool:
        return self.noise_variance is None

    @property
    def has_rough_curvature(self) -> bool:
        r, columns = self.shape
        return self.is_softmax and columns > 1 and r * columns > MAX_DENSE_WEIGHTS

    def by_output(self, weights: Tensor) -> Tensor:
        """W with a column for each output. Under a softmax, the columns sum to zero."""
        if not self.is_softmax:
            return weights
        leads = functional.pad(_leads(weights), (0, 1))
        return leads - leads.mean(-1, keepdim=True)

    def condensed(self) -> Self:
        """The same posterior from at most r rows, which is possible under Gaussian noise."""
        if self.noise_variance is None or len(self.features) <= self.shape[0]:
            return self
        q, triangle = torch.linalg.qr(self.features)
        return replace(self, features=triangle, targets=q.T @ self.targets)

    def potential(self, weights: Tensor) -> Tensor:
        """-log p(W, data), up to a constant."""
        outputs = self.features @ self.by_output(weights)
        if self.noise_variance is None:
            misfit = -(self.targets * outputs.log_softmax(-1)).sum()
        else:
            misfit = (outputs - self.targets).square().sum() / (2 * self.noise_variance)
        return misfit + weights.square().sum() / (2 * self.prior_std**2)

    def gradient(self, weights: Tensor) -> Tensor:
        outputs = self.features @ self.by_output(weights)
        if self.noise_variance is None:
            residual = _leads((outputs.softmax(-1) - self.targets)[:, :-1])
        else:
            residual = (outputs - self.targets) / self.noise_variance
        return self.features.T @ residual + weights / self.prior_std**2

    def curvature(self, weights: Tensor) -> Tensor:
        """The Hessian over flattened weights, or the mean of its blocks for a large layer."""
        phi = self.features
        r, columns = self.shape
        if self.noise_variance is not None:
            hessian = phi.T @ phi / self.noise_variance
        else:
            p = (phi @ self.by_output(weights)).softmax(-1)
            if self.has_rough_curvature:
                hessian = phi.T @ (phi * (p * (1 - p)).sum(-1, keepdim=True) / columns)
            else:
                weighted = (phi.unsqueeze(2) * p[:, None, :-1]).flatten(1)
                blocks = (-weighted.T @ weighted).view(r, columns, r, columns)
                blocks.diagonal(dim1=1, dim2=3).add_((phi.T @ weighted).view(r, r, columns))
                hessian = _leads(_leads(blocks, 1), 3).reshape(r * columns, -1)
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
        if decrement < (ROUGH_DECREMENT if layer.has_rough_curvature else DECREMENT):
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
