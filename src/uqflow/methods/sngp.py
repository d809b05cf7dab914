"""SNGP (Liu et al. 2020): a Gaussian process on hidden features that keep inputs' distances.

    h <- h + activation(W h + b),  |W|_2 <= c           one block for each hidden layer
    phi = amplitude sqrt(2 / D) cos(Omega h / length_scale + u),  Omega ~ N(0, 1), u ~ U(0, 2 pi)
    f = phi beta,  beta ~ N(0, I)                       an RBF kernel, by D random features
    f ~ N(phi beta_map, phi' (I + sum_n w_n phi_n phi_n')^-1 phi)

With c < 1, a block scales every distance by between 1 - c and 1 + c. Where the width changes, a
linear map under the same bound comes first; it cannot stretch a distance, but may shrink one.
A user's module takes the place of the blocks, with its own weights under the bound.

In regression w is 1 / noise variance. In classification it is p (1 - p) at the largest probability:
the paper has a D x D matrix for each class, and this one bounds them all.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from uqflow.learning.catalog import SngpOptions
from uqflow.learning.contract import Model
from uqflow.learning.likelihoods import Gaussian
from uqflow.learning.training.loop import find_mode
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Diverged, Session
from uqflow.learning.user_network import build_features
from uqflow.methods.spectral import BoundedLinear, BoundedNetwork, SpectralBound

ROWS_AT_ONCE = 1024


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, activation: nn.Module, bound: float) -> None:
        super().__init__()
        self.resize = nn.Identity() if inputs == width else BoundedLinear(inputs, width, bound)
        self.residual = nn.Sequential(BoundedLinear(width, width, bound), activation)

    def forward(self, h: Tensor) -> Tensor:
        h = self.resize(h)
        return h + self.residual(h)


class SpectralNormalizedGp(Model):
    Options = SngpOptions
    blocks: nn.Module
    frequencies: Tensor
    phases: Tensor
    root: Tensor
    """R such that R R' is beta's posterior covariance."""

    def build(self) -> None:
        *body, outputs = self.widths
        bound, count = self.options.spectral_bound, self.options.features
        if self.network.module:
            features, final = build_features(self.network, self.shape, outputs)
            self.blocks, width = BoundedNetwork(features, bound), final.in_features
        else:
            blocks = (Block(*widths, self.activation, bound) for widths in pairwise(body))
            self.blocks, width = nn.Sequential(*blocks), body[-1]
        self.bounded = [layer for layer in self.modules() if isinstance(layer, SpectralBound)]
        frequencies = torch.randn(width, count) / self.options.length_scale
        self.register_buffer("frequencies", frequencies)
        self.register_buffer("phases", 2 * math.pi * torch.rand(count))
        self.beta = nn.Parameter(torch.zeros(count, outputs))
        self.register_buffer("root", torch.zeros(count, count))

    def random_features(self, x: Tensor) -> Tensor:
        angles = torch.addmm(self.phases, self.blocks(x), self.frequencies)
        return angles.cos() * (self.options.amplitude * math.sqrt(2 / len(self.phases)))

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        """Each row's outputs from their marginal law, which spares a D x classes draw of beta."""
        phi = self.random_features(x)
        mean, std = phi @ self.beta, (phi @ self.root).norm(dim=-1, keepdim=True)
        eps = noise.normal(samples, noise.rows(len(x)), mean.shape[-1])
        if isinstance(self.likelihood, Gaussian):
            # The covariance is the mean's. An output that sets the noise stays at its mode.
            eps[..., 1:] = 0
        return torch.addcmul(mean, std, eps)

    def fit(self, session: Session) -> None:
        def training_outputs(x: Tensor) -> Tensor:
            for layer in self.bounded:
                layer.track()
            return self.random_features(x) @ self.beta

        find_mode(self, session, training_outputs)
        try:
            for layer in self.bounded:
                layer.settle()
            self.fit_posterior(session.data.train)
        except torch.linalg.LinAlgError:
            raise Diverged(session.budget.steps, "the posterior's covariance") from None

    @torch.no_grad()
    def fit_posterior(self, data: Batch) -> None:
        """One pass over the data, in double precision and in memory that does not grow with it."""
        likelihood, beta = self.likelihood, self.beta.double()
        identity = torch.eye(len(beta), dtype=beta.dtype, device=beta.device)
        precision, information = identity.clone(), beta.new_zeros(len(beta))
        size = self.rows_at_once(ROWS_AT_ONCE)
        for x, y in zip(data.x.split(size), data.y.split(size), strict=True):
            phi = self.random_features(x).double()
            if isinstance(likelihood, Gaussian):
                _, std = likelihood.moments(phi @ beta)
                w = (likelihood.scale / std).square()
                information += (w * likelihood.scaled(y.double())) @ phi
            else:
                p = (phi @ beta).softmax(-1).amax(-1)
                w = p * (1 - p)
            precision.addmm_(phi.T * w, phi)

        cholesky = torch.linalg.cholesky(precision)
        root = torch.linalg.solve_triangular(cholesky.T, identity, upper=True)
        self.root.copy_(root)
        if isinstance(likelihood, Gaussian):
            # Here the mode has a closed form, which Adam's last iterate only jitters around.
            self.beta[:, 0] = root @ (information @ root)
