"""HybridBNN's last E-step on MNIST, against a plain Pyro model under Pyro's default NUTS.

Both times include set-up and warm-up. Numba's compilation, which is cached on disk, is left out.
"""

import pyro
import torch
from harness import Comparison, timed
from pyro.distributions import Categorical, Normal
from pyro.infer import MCMC, NUTS
from torch import Tensor

from uqflow.data.stand_ins import digits
from uqflow.inference.chain import effective_sizes
from uqflow.inference.engines import sample_compiled
from uqflow.inference.last_layer import LastLayer, whiten
from uqflow.methods.hybrid import HybridBnn
from uqflow.methods.registry import BUILT_IN
from uqflow.recipe import Network, Observation, Recipe, Shape, Training
from uqflow.training.fit import fit
from uqflow.training.noise import seeded
from uqflow.training.session import Batch, TrainingData

ROWS = 128
WARMUP, DRAWS = 1000, 500


def trained_last_layer() -> LastLayer:
    """The target after 30 EM rounds. Random features would be far better conditioned."""
    images = {name: torch.from_numpy(array[:ROWS]) for name, array in digits().items()}
    train = Batch(images["x/train"] / 255, images["y/train"].long())
    recipe = Recipe(
        method="hybrid",
        implementation=BUILT_IN["hybrid"],
        options={},
        network=Network(hidden=(200, 200, 20)),
        training=Training(steps=600, batch_size=32),
        observation=Observation(),
    )
    shape = Shape(task="classification", inputs=784, classes=10)
    model = fit(recipe, shape, TrainingData(train), seed=0).model
    assert isinstance(model, HybridBnn)
    return model.last_layer(train)


def sample_ours(layer: LastLayer) -> Tensor:
    return sample_compiled(layer, whiten(layer), WARMUP, DRAWS, seed=0).draws


def sample_plain_pyro(layer: LastLayer) -> Tensor:
    prior = Normal(layer.features.new_zeros(layer.shape), layer.prior_std).to_event(2)
    labels = layer.targets.argmax(-1)

    def model() -> None:
        weights = pyro.sample("weights", prior)
        with pyro.plate("rows", len(labels)):
            pyro.sample("labels", Categorical(logits=layer.features @ weights), obs=labels)

    run = MCMC(NUTS(model), DRAWS, WARMUP, disable_progbar=True)
    with seeded(0):
        run.run()
    return run.get_samples()["weights"]


def measure() -> Comparison:
    layer = trained_last_layer()
    ours, seconds = timed(lambda: sample_ours(layer))
    theirs, baseline_seconds = timed(lambda: sample_plain_pyro(layer))
    return Comparison(
        subject=f"E-step, {ours[0].numel()} weights, {ROWS} rows, {WARMUP:,} + {DRAWS} draws",
        baseline="Pyro's default NUTS",
        unit="smallest ESS/s",
        rate=effective_sizes(ours).min().item() / seconds,
        baseline_rate=effective_sizes(theirs).min().item() / baseline_seconds,
        required_ratio=100,
    )
