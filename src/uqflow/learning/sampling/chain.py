"""What every sampling engine takes and returns, and how well a chain has mixed.

The estimates are Stan's, as Pyro computes them. Pyro's own code takes time and memory that grow
with the square of a chain's length.
"""

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from uqflow.learning.sampling.last_layer import LastLayer, Whitening

TARGET_ACCEPTANCE = 0.8
MAX_TREE_DEPTH = 10
MAX_R_HAT = 1.1
MIN_ESS_SHARE = 0.1
COLUMNS_AT_ONCE = 1024


class Chain(NamedTuple):
    draws: Tensor
    """Along the first axis."""
    divergences: int


class Engine(Protocol):
    def __call__(
        self,
        layer: LastLayer,
        whitening: Whitening,
        warmup: int,
        draws: int,
        seed: int,
        max_depth: int = MAX_TREE_DEPTH,
    ) -> Chain: ...


def effective_sizes(*chains: Tensor) -> Tensor:
    """Each weight's effective sample size. A weight that never moved counts as one draw."""
    draws = _stacked(chains)
    count = draws.shape[1:].numel()
    time = torch.cat([_autocorrelation_times(part) for part in draws.split(COLUMNS_AT_ONCE)])
    # An antithetic chain can drive the estimated autocorrelation time to zero or below.
    return (count / time.clamp_min(1 / math.log10(count))).nan_to_num(1.0)


def split_r_hats(*chains: Tensor) -> Tensor:
    """Each weight's R-hat, across the halves of all chains."""
    draws = _stacked(chains)
    half = draws.shape[-1] // 2
    halves = torch.cat([draws[..., :half], draws[..., -half:]], 1)
    within, between = halves.var(-1).mean(1), halves.mean(-1).var(1)
    return ((half - 1) / half + between / within).sqrt()


def _stacked(chains: tuple[Tensor, ...]) -> Tensor:
    """(weights, chains, draws)"""
    return torch.stack([chain.flatten(1).T for chain in chains], 1).cpu().double()


def _autocorrelation_times(draws: Tensor) -> Tensor:
    """Geyer's initial monotone sequence estimate."""
    _, chains, length = draws.shape
    means = draws.mean(-1, keepdim=True)
    spectrum = torch.fft.rfft(draws - means, 2 * length)
    products = torch.fft.irfft(spectrum * spectrum.conj())[..., :length].mean(1)
    covariances = products / torch.arange(length, 0, -1)
    variance = within = covariances[:, :1]
    if chains > 1:
        variance, within = variance + means.var(1), within * length / (length - 1)
    correlations = 1 - (within - covariances) / variance
    correlations[:, 0] = 1
    pairs = correlations[:, : length - length % 2].unflatten(1, (-1, 2)).sum(-1)
    return 2 * (pairs[:, 0] + pairs[:, 1:].clamp_min(0).cummin(1).values.sum(1)) - 1


def diagnose(*chains: Chain) -> dict[str, float]:
    draws = [chain.draws for chain in chains]
    return {
        "divergences": sum(chain.divergences for chain in chains),
        "min_ess": effective_sizes(*draws).min().item(),
        # A stuck chain has no R-hat. It must read as bad, and stay a number.
        "max_r_hat": split_r_hats(*draws).nan_to_num(1e9, 1e9).max().item(),
    }


def faults(diagnostics: dict[str, float], draws: int) -> list[str]:
    """What is wrong with a chain, in words."""
    found = []
    if diagnostics["divergences"]:
        found.append(f"{diagnostics['divergences']:.0f} of {draws} transitions diverged")
    if diagnostics["min_ess"] < MIN_ESS_SHARE * draws:
        found.append(f"the smallest ESS is {diagnostics['min_ess']:.0f} of {draws}")
    if diagnostics["max_r_hat"] > MAX_R_HAT:
        found.append(f"split R-hat reaches {diagnostics['max_r_hat']:.2f}")
    return found
