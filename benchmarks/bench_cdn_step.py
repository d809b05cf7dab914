"""A CDN training step at the paper's MNIST size, against one that makes every weight matrix."""

import itertools
import statistics
from collections.abc import Callable

import torch
from harness import Comparison, calls_a_second

from uqflow.data.stand_ins import digits
from uqflow.methods.cdn import CompoundDensityNetwork, Options
from uqflow.methods.cdn_explicit import ExplicitCompoundDensityNetwork
from uqflow.recipe import Network, Observation, Shape, Training
from uqflow.training.adam import Adam
from uqflow.training.noise import seeded
from uqflow.training.session import Batch, Session, TrainingData

ROUNDS = 7
SECONDS_A_ROUND = 1.0


def stepper(method: type[CompoundDensityNetwork], data: TrainingData) -> Callable[[], None]:
    """One whole step: batch, loss, gradient, clipping and Adam."""
    shape = Shape(task="classification", inputs=784, classes=10)
    with seeded(0):
        model = method(shape, Network(hidden=(100,)), Observation(), Options())
    session = Session(data, Training(batch_size=200), seed=0)
    optimizer = Adam(model.parameters(), session.budget.learning_rate, clip=model.options.clip)
    steps = itertools.count()

    def step() -> None:
        optimizer.step(model.loss(session.batch(next(steps)), session.noise))

    step()  # The first step pays for allocations and lazy imports.
    return step


def measure() -> Comparison:
    images = {name: torch.from_numpy(array) for name, array in digits().items()}
    data = TrainingData(Batch(images["x/train"] / 255, images["y/train"].long()))
    direct = stepper(CompoundDensityNetwork, data)
    explicit = stepper(ExplicitCompoundDensityNetwork, data)
    # The two take turns, so that a change in the machine's load falls on both.
    rounds = [
        (calls_a_second(direct, SECONDS_A_ROUND), calls_a_second(explicit, SECONDS_A_ROUND))
        for _ in range(ROUNDS)
    ]
    rate, baseline_rate = map(statistics.median, zip(*rounds, strict=True))
    return Comparison(
        subject="CDN step, 784-100-10, batch 200",
        baseline="Explicit weights",
        unit="steps/s",
        rate=rate,
        baseline_rate=baseline_rate,
        required_ratio=50,
    )
