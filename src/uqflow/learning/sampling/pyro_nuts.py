"""Pyro's NUTS on any differentiable potential. Importing this file imports Pyro."""

from collections.abc import Callable
from functools import partial

import pyro
import torch
from pyro.infer import NUTS
from torch import Tensor

from uqflow.learning.sampling.chain import TARGET_ACCEPTANCE, MarkovChain
from uqflow.learning.training.noise import seeded


def sample(
    potential: Callable[[Tensor], Tensor],
    start: Tensor,
    warmup: int,
    draws: int,
    seed: int,
    max_depth: int,
    acceptance: float = TARGET_ACCEPTANCE,
) -> MarkovChain:
    """Draws from exp(-potential). The metric is the identity, so warm-up adapts only the step."""
    on_host = potential if start.is_cpu else partial(_from_device, potential, start.device)
    kernel = NUTS(
        potential_fn=lambda sites: on_host(sites["z"]),
        adapt_mass_matrix=False,
        target_accept_prob=acceptance,
        max_tree_depth=max_depth,
    )
    kernel.initial_params = sites = {"z": start.to("cpu", copy=True)}
    chain = sites["z"].new_empty(draws, len(start))
    # Pyro's MCMC class reports divergences only with diagnostics that take draws^2 of memory.
    with seeded(seed), torch.enable_grad(), pyro.validation_enabled(False):
        kernel.setup(warmup)
        for index in range(-warmup, draws):
            sites = kernel.sample(sites)
            if index >= 0:
                chain[index] = sites["z"].detach()
    return MarkovChain(chain.to(start.device), kernel.diagnostics()["divergences"])


def _from_device(potential: Callable[[Tensor], Tensor], device: torch.device, z: Tensor) -> Tensor:
    """The potential at a z on the CPU, with its gradient, for one copy each way.

    NUTS branches on its state many times a step, and on a GPU each branch would wait.
    """
    there = z.detach().to(device).requires_grad_()
    energy = potential(there)
    both = torch.cat([*torch.autograd.grad(energy, there), energy.detach().view(1)]).cpu()
    return both[-1] + both[:-1] @ (z - z.detach())
