"""The code that uqflow writes by hand for the CPU, against the library call that it replaces."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch

from bench_cdn import BATCH, HIDDEN, STEP, build, stepper
from harness import Comparison, race
from uqflow.learning.kernels import random
from uqflow.learning.kernels.products import product
from uqflow.learning.recipe import Training
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.session import Session
from uqflow.methods.cdn import CompoundDensityNetwork
from workloads import CPU, IMAGES, images

NUMBERS, ROUNDS = 200_000, 3


def measure() -> Iterator[Comparison]:
    generator = torch.Generator()
    ours, theirs = race(
        lambda: random.normal(generator, NUMBERS),
        lambda: torch.randn(NUMBERS, generator=generator),
        rounds=ROUNDS,
    )
    millions = NUMBERS / 1e6
    yield Comparison(
        "Normal numbers", "torch.randn", "millions/s", ours * millions, theirs * millions, 2
    )

    session = Session(images(CPU), Training(batch_size=BATCH), seed=0)
    x, weight = session.batch(0).x.numpy(), np.ones((IMAGES.inputs, HIDDEN), np.float32)
    rates = race(lambda: product(x, weight), lambda: x @ weight, rounds=ROUNDS)
    yield Comparison(f"{BATCH} digits times a weight matrix", "NumPy", "products/s", *rates)

    model, steps = build(CompoundDensityNetwork, CPU), itertools.count()
    optimizer = Adam(model.parameters(), session.budget.learning_rate, clip=model.options.clip)
    rates = race(
        stepper(build(CompoundDensityNetwork, CPU), CPU),
        lambda: optimizer.step(model.loss(session.batch(next(steps)), session.noise)),
        rounds=ROUNDS,
    )
    yield Comparison(STEP, "Autograd and torch's Adam", "steps/s", *rates, 1.5)
