"""What a sampler returns, and whether it has converged. It imports no torch.

ESS is the bulk effective sample size, and R-hat is rank-normalised (Vehtari et al. 2021).
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

TARGET_ACCEPTANCE = 0.8
MAX_TREE_DEPTH = 10
MAX_R_HAT, MIN_ESS = 1.05, 100
STUCK_R_HAT = 1e9
"""A chain that never moves has no R-hat. It must read as bad, and stay a number."""


class Effort(NamedTuple):
    """What is spent on each chain."""

    warmup: int
    draws: int
    max_depth: int
    acceptance: float = TARGET_ACCEPTANCE
    """The mean that warm-up aims for. A higher one shortens the steps."""

    def raised(self, diagnostics: Mapping[str, float]) -> "Effort":
        """What a next try needs, which is no more if these chains can be trusted."""
        draws = self.draws if has_converged(diagnostics) else 2 * self.draws
        acceptance = 1 - (1 - self.acceptance) / 5 if diagnostics["divergences"] else None
        return self._replace(draws=draws, acceptance=acceptance or self.acceptance)


class MarkovChain(NamedTuple):
    draws: "Tensor"
    """Along the first axis."""
    diverged: Sequence[int] = ()
    """The places of the draws whose transitions diverged."""
    is_independent: bool = False
    """Its draws are exact, so there is no convergence to estimate."""


def effective_sizes(*chains: "Tensor") -> np.ndarray:
    """Each column's ESS. One that never moved counts as a single draw."""
    from arviz_stats.base import array_stats

    draws = _stacked(chains)
    return np.where(np.ptp(draws, -1).any(-1), array_stats.ess(draws), 1.0)


def r_hats(*chains: "Tensor") -> np.ndarray:
    """Each column's R-hat. It takes two chains, so a single one is cut in half."""
    from arviz_stats.base import array_stats

    half = len(chains[0]) // 2
    draws = _stacked(chains if len(chains) > 1 else (chains[0][:half], chains[0][-half:]))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmin(array_stats.rhat(draws), STUCK_R_HAT)


def _stacked(chains: Sequence["Tensor"]) -> np.ndarray:
    """(columns, chains, draws)"""
    return np.stack([chain.flatten(1).T.cpu().double().numpy() for chain in chains], 1)


def diagnose(*chains: MarkovChain) -> dict[str, float]:
    draws = [chain.draws for chain in chains]
    if chains[0].is_independent:
        return {"divergences": 0, "min_ess": sum(map(len, draws)), "max_r_hat": 1.0}
    return {
        "divergences": sum(len(chain.diverged) for chain in chains),
        "min_ess": float(effective_sizes(*draws).min()),
        "max_r_hat": float(r_hats(*draws).max()),
    }


def has_converged(diagnostics: Mapping[str, float]) -> bool:
    return diagnostics["max_r_hat"] <= MAX_R_HAT and diagnostics["min_ess"] >= MIN_ESS


def sampling_warning(history: Sequence[Mapping[str, float]]) -> str | None:
    """A sentence to show beside a fitted model's numbers, if its last chains cannot be trusted.

    `history` is `Fitted.history`, which model.json holds too. A method that runs no chain has none.
    """
    if not history or "min_ess" not in (last := history[-1]):
        return None
    if not has_converged(last):
        return (
            f"The chains have not converged: R-hat is {last['max_r_hat']:.3f} and ESS is "
            f"{last['min_ess']:.1f}, where at most {MAX_R_HAT} and at least {MIN_ESS} are needed."
        )
    if diverged := int(last["divergences"]):
        return f"{diverged} of the chains' transitions diverged, so the draws may be biased."
    return None
