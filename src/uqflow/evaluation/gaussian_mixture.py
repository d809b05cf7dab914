"""A regression model's predictive distribution: an equal mixture of its draws' Gaussians."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Normal


@dataclass(frozen=True)
class GaussianMixture:
    means: Tensor
    """(draws, rows)"""
    stds: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        log_densities = Normal(self.means, self.stds, validate_args=False).log_prob(y)
        return log_densities.logsumexp(0) - math.log(len(self.means))

    def cdf(self, y: Tensor) -> Tensor:
        return torch.special.ndtr((y - self.means) / self.stds).mean(0)

    def crps(self, y: Tensor) -> Tensor:
        """E|X - y| - E|X - X'| / 2, in closed form."""
        between = sum(
            _mean_absolute(self.means[i + 1 :] - mean, self.stds[i + 1 :].hypot(std)).sum(0)
            for i, (mean, std) in enumerate(zip(self.means, self.stds, strict=True))
        )
        within = self.stds.sum(0) / math.sqrt(math.pi)
        spread = (between + within) / len(self.means) ** 2
        return _mean_absolute(self.means - y, self.stds).mean(0) - spread


def _mean_absolute(mean: Tensor, std: Tensor) -> Tensor:
    """E|X| for X ~ N(mean, std^2)."""
    z = mean / (std * math.sqrt(2))
    return std * math.sqrt(2 / math.pi) * (-z.square()).exp() + mean * z.erf()
