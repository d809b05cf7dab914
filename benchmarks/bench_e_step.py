"""HybridBNN's last E-step on MNIST, against a plain model under NumPyro's and Pyro's default NUTS.

All times include set-up and warm-up, and leave out compilation. The smallest ESS is noisy, so a
rate is over several seeds, except for Pyro's, whose one run takes minutes.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product

import numpy as np
import pyro
import torch
from pyro.distributions import Categorical, Normal
from pyro.infer import MCMC, NUTS
from torch import Tensor

from harness import Comparison, timed
from uqflow.data.image_sets.stand_ins import digits
from uqflow.learning.catalog import BUILT_IN
from uqflow.learning.recipe import Network, Observation, Recipe, Shape, Training
from uqflow.learning.sampling.chain import effective_sizes
from uqflow.learning.sampling.engines import sample_compiled
from uqflow.learning.sampling.last_layer import LastLayer, whiten
from uqflow.learning.sampling.subspace import Subspace
from uqflow.learning.training.fit import fit
from uqflow.learning.training.noise import Noise, seeded
from uqflow.learning.training.session import Batch, TrainingData
from uqflow.methods.hybrid import HybridBnn

ROWS, FEATURES, CLASSES = 128, 21, 10
WARMUP, DRAWS = 1000, 500
SEEDS, GROWTH_SEEDS = 10, 2
SHORT_ROUNDS = {"round_warmup": 10, "round_draws": 10, "max_tree_depth": 6}
"""Training the larger layers with full E-steps would take longer than measuring them."""
Sampler = Callable[[int], Tensor]


def trained_last_layer(rows: int, features: int, **options: int) -> LastLayer:
    """The target after 30 EM rounds. Random features would be far better conditioned."""
    images = {name: torch.from_numpy(array[:rows]) for name, array in digits().items()}
    train = Batch(images["x/train"] / 255, images["y/train"].long())
    recipe = Recipe(
        method="hybrid",
        implementation=BUILT_IN["hybrid"].model,
        options={"warmup": 100} | options,
        network=Network(hidden=(200, 200, features - 1)),
        training=Training(steps=600, batch_size=32),
        observation=Observation(),
    )
    shape = Shape(task="classification", inputs=784, classes=CLASSES)
    model = fit(recipe, shape, TrainingData(train), seed=0).model
    assert isinstance(model, HybridBnn)
    return model.last_layer(train)


def our_sampler(layer: LastLayer) -> Sampler:
    def sample(seed: int) -> Tensor:
        subspace = Subspace.of_live_features(layer)
        chain = sample_compiled(subspace.layer, whiten(subspace.layer), WARMUP, DRAWS, seed)
        return subspace.weights(chain.draws, Noise(seed, dtype=torch.float64))

    return sample


def numpyro_sampler(layer: LastLayer) -> Sampler:
    """Its whole run is compiled here, in JAX's default single precision."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax
    import numpyro

    features, labels = layer.features.float().numpy(), layer.targets.argmax(-1).numpy()

    shape = features.shape[1], CLASSES

    def model() -> None:
        prior = numpyro.distributions.Normal(0, layer.prior_std).expand(shape).to_event(2)
        logits = jax.numpy.dot(features, numpyro.sample("weights", prior))
        numpyro.sample("labels", numpyro.distributions.Categorical(logits=logits), obs=labels)

    def run(key: jax.Array) -> jax.Array:
        kernel = numpyro.infer.NUTS(model)
        chain = numpyro.infer.MCMC(kernel, num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
        chain.run(key)
        return chain.get_samples()["weights"]

    compiled = jax.jit(run).lower(jax.random.PRNGKey(0)).compile()
    return lambda seed: torch.from_numpy(np.array(compiled(jax.random.PRNGKey(seed))))


def pyro_sampler(layer: LastLayer) -> Sampler:
    prior = Normal(layer.features.new_zeros(layer.shape[0], CLASSES), layer.prior_std).to_event(2)
    labels = layer.targets.argmax(-1)

    def model() -> None:
        weights = pyro.sample("weights", prior)
        with pyro.plate("rows", len(labels)):
            pyro.sample("labels", Categorical(logits=layer.features @ weights), obs=labels)

    def sample(seed: int) -> Tensor:
        run = MCMC(NUTS(model), DRAWS, WARMUP, disable_progbar=True)
        with seeded(seed):
            run.run()
        return run.get_samples()["weights"]

    return sample


def rates(seeds: int, *samplers: Sampler) -> list[float]:
    """Each one's smallest ESS a second. They take turns, so a change in load falls on all."""
    sizes, seconds = np.zeros((2, len(samplers)))
    for seed, (index, sample) in product(range(seeds), enumerate(samplers)):
        draws, spent = timed(partial(sample, seed))
        # We draw the shift common to all classes from the prior, which could hide a slow chain.
        centred = draws - draws.mean(-1, keepdim=True)
        sizes[index] += min(effective_sizes(draws).min(), effective_sizes(centred).min())
        seconds[index] += spent
    return (sizes / seconds).tolist()


def measure() -> Iterator[Comparison]:
    layer, unit = trained_last_layer(ROWS, FEATURES), "smallest ESS/s"
    subject = f"E-step, {FEATURES * CLASSES} weights, {ROWS} rows, {WARMUP:,} + {DRAWS} draws"

    if find_spec("numpyro"):
        ours, theirs = rates(SEEDS, our_sampler(layer), numpyro_sampler(layer))
        yield Comparison(subject, "NumPyro's default NUTS, compiled", unit, ours, theirs)
    else:
        print("Skipping NumPyro, which is not installed. Install uqflow[peers].", file=sys.stderr)
        (ours,) = rates(SEEDS, our_sampler(layer))

    for grown, rows, features in [("rows", 10 * ROWS, FEATURES), ("weights", ROWS, 10 * FEATURES)]:
        larger = trained_last_layer(rows, features, **SHORT_ROUNDS)
        (rate,) = rates(GROWTH_SEEDS, our_sampler(larger))
        yield Comparison(f"E-step, ten times the {grown}", "The first size", unit, rate, ours)

    (theirs,) = rates(1, pyro_sampler(layer))
    yield Comparison(subject, "Pyro's default NUTS", unit, ours, theirs)
