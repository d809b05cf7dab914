"""Small models and easy problems, for the tests of methods, training and evaluation."""

import safetensors.torch
import torch

from uqflow.learning.catalog import NETWORKS
from uqflow.learning.contract import Model
from uqflow.learning.recipe import Network, Observation, Recipe, Shape, Training
from uqflow.learning.training.checkpoint import portable
from uqflow.learning.training.fit import build
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, TrainingData

INPUTS = CLASSES = 3
NOISE_STD = 0.5


def noise(seed=0, **settings):
    """Double precision, so that two exact computations can be held to a tight tolerance."""
    return Noise(seed, dtype=torch.float64, **settings)


def shape(task="classification"):
    return Shape(task=task, inputs=INPUTS, classes=CLASSES if task == "classification" else 0)


def recipe(
    method,
    options=None,
    hidden=(4,),
    activation="tanh",
    variance="learned",
    module=None,
    **training,
):
    return Recipe(
        method=method,
        implementation=NETWORKS[method].model if method in NETWORKS else method,
        options=options or {},
        network=Network(module=module, hidden=hidden, activation=activation),
        training=Training(**{"batch_size": 32, "learning_rate": 0.02} | training),
        observation=Observation(variance=variance),
    )


def scrambled(method, task="classification", hidden=(4,), **options):
    """A model in double precision with random parameters.

    A method's own start is too regular to test with: equal or tiny variances hide a wrong axis.
    """
    model = build(recipe(method, options, hidden), shape(task)).double()
    source = noise(100)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(source.normal(*parameter.shape) / 2)
    return model


def examples(task="classification", rows=128, seed=1, dtype=torch.float32):
    """Three well-separated blobs, or a plane whose targets are far from standardised."""
    source = Noise(seed, dtype=dtype)
    x = source.normal(rows, INPUTS)
    if task == "classification":
        y = torch.arange(rows) % CLASSES
        return Batch(0.3 * x + 2 * torch.eye(CLASSES, dtype=dtype)[y], y)
    return Batch(x, 50 + 3 * x[:, 0] - 2 * x[:, 1] + NOISE_STD * source.normal(rows))


def training_data(task="classification", rows=128, device="cpu", dtype=torch.float32):
    train, validation = (
        Batch(*(tensor.to(device) for tensor in examples(task, rows, seed, dtype)))
        for seed in (1, 2)
    )
    auxiliary = Noise(3, dtype=dtype).normal(rows, INPUTS) - 3
    return TrainingData(train, validation, auxiliary.to(device))


def fingerprint(fitted):
    """All that fitting produced, in a form that is equal only if every bit is."""
    weights, snapshots = (
        safetensors.torch.save(portable(tensors))
        for tensors in (fitted.model.state_dict(), fitted.snapshots)
    )
    return weights, snapshots, fitted.history


class Scripted(Model):
    """A model whose draws are any function that a test writes, of the form of `Model.draw`."""

    def __init__(self, draw, task="classification", variance="learned"):
        super().__init__(shape(task), Network(), Observation(variance=variance), None)
        self.script = draw

    def build(self):
        pass

    def fit(self, session):
        raise NotImplementedError

    def draw(self, x, samples, noise):
        return self.script(x, samples, noise)
