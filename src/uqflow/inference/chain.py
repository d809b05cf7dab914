"""What every sampling engine takes and returns."""

import math
from typing import NamedTuple, Protocol

import torch
from pyro.ops import stats
from torch import Tensor

from uqflow.inference.last_layer import LastLayer, Whitening

TARGET_ACCEPTANCE = 0.8
MAX_TREE_DEPTH = 10
MAX_R_HAT = 1.1
MIN_ESS_SHARE = 0.1


class Chain(NamedTuple):
    draws: Tensor
    """(draws, r, outputs)"""
    divergences: int


class Engine(Protocol):
    def __call__(
        self, layer: LastLayer, whitening: Whitening, warmup: int, draws: int, seed: int
    ) -> Chain: ...


def effective_sizes(draws: Tensor) -> Tensor:
    """Each weight's effective sample size. A weight that never moved counts as one draw."""
    count = len(draws)
    # Pyro's estimate takes memory for (draws / 2)^2 numbers a weight.
    parts = draws.flatten(1).unsqueeze(0).split(64, -1)
    time = count / torch.cat([stats.effective_sample_size(part) for part in parts])
    # An antithetic chain can drive the estimated autocorrelation time to zero or below.
    return (count / time.clamp_min(1 / math.log10(count))).nan_to_num(1.0)


def diagnose(chain: Chain) -> dict[str, float]:
    r_hat = stats.split_gelman_rubin(chain.draws.flatten(1).unsqueeze(0))
    return {
        "divergences": chain.divergences,
        "min_ess": effective_sizes(chain.draws).min().item(),
        # A stuck chain has no R-hat. It must read as bad, and stay a number.
        "max_r_hat": r_hat.nan_to_num(1e9, 1e9).max().item(),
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
