"""The three ways to draw an output layer's weights. Each imports its library when it is used."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch

from uqflow.core.errors import UqflowError
from uqflow.core.seeds import derive_seed
from uqflow.learning.sampling.chain import MAX_TREE_DEPTH, TARGET_ACCEPTANCE, MarkovChain
from uqflow.learning.sampling.last_layer import LastLayer, Whitening, contrast_mixing
from uqflow.learning.training.noise import Noise

if TYPE_CHECKING:
    from uqflow.learning.sampling.nuts import Target


def nuts_target(layer: LastLayer, whitening: Whitening) -> "Target":
    from uqflow.learning.sampling.nuts import Target

    layer = layer.condensed()
    tensors = (layer.features, layer.targets[:, : layer.shape[1]], *whitening)
    features, targets, mode, root = (np.ascontiguousarray(each.cpu().numpy()) for each in tensors)
    precision = 0.0 if layer.noise_variance is None else 1 / layer.noise_variance
    mixing = contrast_mixing(layer.targets.shape[1]) if layer.is_softmax else 0.0
    return Target(features, targets, mode, root, mixing, precision, layer.prior_std**-2.0)


def sample_compiled(
    layer: LastLayer,
    whitening: Whitening,
    warmup: int,
    draws: int,
    seed: int,
    max_depth: int = MAX_TREE_DEPTH,
    acceptance: float = TARGET_ACCEPTANCE,
) -> MarkovChain:
    """Our own NUTS, with the analytic gradient, on the CPU."""
    from uqflow.learning.sampling import nuts

    target = nuts_target(layer, whitening)
    rng = np.random.default_rng(seed)
    z, diverged = nuts.sample(target, warmup, draws, acceptance, max_depth, rng)
    return MarkovChain(whitening.weights(torch.from_numpy(z).to(layer.features.device)), diverged)


def sample_pyro(
    layer: LastLayer,
    whitening: Whitening,
    warmup: int,
    draws: int,
    seed: int,
    max_depth: int = MAX_TREE_DEPTH,
    acceptance: float = TARGET_ACCEPTANCE,
) -> MarkovChain:
    """Pyro's NUTS, with autograd's gradient, on the features' device."""
    from uqflow.learning.sampling import pyro_nuts

    def potential(z: torch.Tensor) -> torch.Tensor:
        return layer.potential(whitening.weights(z))

    noise = Noise(derive_seed(seed, "start"), layer.features.device, torch.float64)
    start = noise.normal(whitening.mode.numel())
    chain = pyro_nuts.sample(potential, start, warmup, draws, seed, max_depth, acceptance)
    return chain._replace(draws=whitening.weights(chain.draws))


def sample_exact(
    layer: LastLayer,
    whitening: Whitening,
    warmup: int,
    draws: int,
    seed: int,
    max_depth: int = MAX_TREE_DEPTH,
    acceptance: float = TARGET_ACCEPTANCE,
) -> MarkovChain:
    """Independent draws. Under Gaussian noise the whitened posterior is exactly N(0, I)."""
    if layer.noise_variance is None:
        raise UqflowError("engine: exact needs a Gaussian likelihood. Use compiled or pyro.")
    noise = Noise(seed, layer.features.device, torch.float64)
    z = noise.normal(draws, whitening.mode.numel())
    return MarkovChain(whitening.weights(z), is_independent=True)


ENGINES: dict[str, Callable[..., MarkovChain]] = {
    "compiled": sample_compiled,
    "pyro": sample_pyro,
    "exact": sample_exact,
}
