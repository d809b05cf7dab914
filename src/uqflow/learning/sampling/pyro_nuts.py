"""Pyro's NUTS on any differentiable potential. Importing this file imports Pyro."""

from collections.abc import Callable

import pyro
import torch
from pyro.infer import NUTS
from torch import Tensor

from uqflow.learning.sampling.chain import TARGET_ACCEPTANCE, Chain
from uqflow.learning.training.noise import seeded


def sample(
    potential: Callable[[Tensor], Tensor],
    start: Tensor,
    warmup: int,
    draws: int,
    seed: int,
    max_depth: int,
) -> Chain:
    """Draws from exp(-potential). The metric is the identity, so warm-up adapts only the step."""
    kernel = NUTS(
        potential_fn=lambda sites: potential(sites["z"]),
        adapt_mass_matrix=False,
        target_accept_prob=TARGET_ACCEPTANCE,
        max_tree_depth=max_depth,
    )
    kernel.initial_params = sites = {"z": start.clone()}
    chain = start.new_empty(draws, len(start))
    # Pyro's MCMC class reports divergences only with diagnostics that take draws^2 of memory.
    with seeded(seed, start.device), torch.enable_grad(), pyro.validation_enabled(False):
        kernel.setup(warmup)
        for index in range(-warmup, draws):
            sites = kernel.sample(sites)
            if index >= 0:
                chain[index] = sites["z"].detach()
    return Chain(chain, kernel.diagnostics()["divergences"])
