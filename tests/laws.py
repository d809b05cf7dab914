"""Assertions on the distribution of random draws, which lie along the first axis.

Every test is seeded. The limits are still wide enough for any seed, so that a new random
generator does not fail a right implementation.
"""

import torch
from scipy import stats

STANDARD_ERRORS = 5
MIN_P_VALUE = 1e-6


def assert_mean(draws, expected):
    error = draws.std(0) / len(draws) ** 0.5
    excess = (draws.mean(0) - expected).abs() - STANDARD_ERRORS * error
    assert excess.max() <= 1e-12, f"the mean is {draws.mean(0)}, not {expected}"


def assert_moments(draws, mean, covariance, effective_share=1.0):
    """For nearly Gaussian draws. A Markov chain is worth only a share of its length."""
    root = torch.linalg.cholesky(covariance)
    centred = draws.flatten(1) - mean.flatten()
    white = torch.linalg.solve_triangular(root, centred.T, upper=False).T
    identity = torch.eye(len(root), dtype=root.dtype)
    limit = STANDARD_ERRORS / (effective_share * len(draws)) ** 0.5
    mean_error = white.mean(0).abs().max()
    covariance_error = ((white.T @ white / len(draws) - identity) / (1 + identity).sqrt()).abs()
    assert mean_error < limit, f"the mean is off by {mean_error:.3f} STDs"
    assert covariance_error.max() < limit, f"the whitened covariance is {white.T.cov()}"


def assert_same_law(first, second):
    """Kolmogorov-Smirnov tests on each coordinate, on random mixtures of them, and on the norm."""
    first, second = first.detach().flatten(1), second.detach().flatten(1)
    size = first.shape[1]
    mixtures = torch.randn(size, 4, dtype=first.dtype, generator=torch.Generator().manual_seed(0))

    def views(draws):
        centred = draws - second.mean(0)
        return torch.cat([centred, centred @ mixtures, centred.norm(dim=1, keepdim=True)], 1)

    distance = stats.ks_2samp(views(first), views(second), method="asymp").statistic.max()
    p_value = stats.kstwobign.sf(distance / (1 / len(first) + 1 / len(second)) ** 0.5)
    assert p_value > MIN_P_VALUE, f"the distribution functions differ by {distance:.3f}"
