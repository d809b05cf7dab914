"""The three ways to draw an output layer's weights. Each imports its library when it is used."""

import numpy as np
import torch

from uqflow.errors import UqflowError
from uqflow.inference.chain import MAX_TREE_DEPTH, TARGET_ACCEPTANCE, Chain, Engine
from uqflow.inference.last_layer import LastLayer, Whitening
from uqflow.training.noise import Noise, seeded


def sample_compiled(
    layer: LastLayer, whitening: Whitening, warmup: int, draws: int, seed: int
) -> Chain:
    """Our own NUTS, with the analytic gradient, on the CPU."""
    from uqflow.inference import nuts

    def array(tensor: torch.Tensor) -> np.ndarray:
        return np.ascontiguousarray(tensor.cpu().numpy())

    target = nuts.Target(
        array(layer.features),
        array(layer.targets),
        array(whitening.mode),
        array(whitening.root),
        0.0 if layer.noise_variance is None else 1 / layer.noise_variance,
        layer.prior_std**-2.0,
    )
    rng = np.random.default_rng(seed)
    z, divergences = nuts.sample(target, warmup, draws, TARGET_ACCEPTANCE, MAX_TREE_DEPTH, rng)
    return Chain(whitening.weights(torch.from_numpy(z).to(layer.features.device)), divergences)


def sample_pyro(
    layer: LastLayer, whitening: Whitening, warmup: int, draws: int, seed: int
) -> Chain:
    """Pyro's NUTS, with autograd's gradient, on the features' device."""
    from pyro.infer import MCMC, NUTS

    kernel = NUTS(
        potential_fn=lambda sites: layer.potential(whitening.weights(sites["z"])),
        adapt_mass_matrix=False,
        target_accept_prob=TARGET_ACCEPTANCE,
        max_tree_depth=MAX_TREE_DEPTH,
    )
    with seeded(seed, layer.features.device), torch.enable_grad():
        start = {"z": torch.randn_like(whitening.mode).flatten()}
        run = MCMC(kernel, draws, warmup, initial_params=start, disable_progbar=True)
        run.run()
    divergences = len(run.diagnostics()["divergences"]["chain 0"])
    return Chain(whitening.weights(run.get_samples()["z"]), divergences)


def sample_exact(
    layer: LastLayer, whitening: Whitening, warmup: int, draws: int, seed: int
) -> Chain:
    """Independent draws. Under Gaussian noise the whitened posterior is exactly N(0, I)."""
    if layer.noise_variance is None:
        raise UqflowError("engine: exact needs a Gaussian likelihood. Use compiled or pyro.")
    noise = Noise(seed, layer.features.device, torch.float64)
    return Chain(whitening.weights(noise.normal(draws, whitening.mode.numel())), 0)


ENGINES: dict[str, Engine] = {
    "compiled": sample_compiled,
    "pyro": sample_pyro,
    "exact": sample_exact,
}
