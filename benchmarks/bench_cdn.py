"""The CDN at the paper's MNIST size, against its matrix products alone and its explicit twin."""

import itertools
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cdn_explicit import ExplicitCompoundDensityNetwork
from harness import Comparison, Work, race
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Network, Observation, Training
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.chain import suits_chain
from uqflow.learning.training.noise import seeded
from uqflow.learning.training.session import Session
from uqflow.methods.cdn import CdnOptions, CompoundDensityNetwork
from workloads import IMAGES, PLACES, Place, images

Method = type[CompoundDensityNetwork]
HIDDEN, BATCH, PREDICTED_ROWS, DRAWS = 100, 200, 20, 100
STEP = f"CDN step, {IMAGES.inputs}-{HIDDEN}-{IMAGES.classes}, batch {BATCH}"
TWIN = "Explicit weights"


def build(
    method: Method, place: Place, hidden: int = HIDDEN, samples: int = 1
) -> CompoundDensityNetwork:
    with seeded(0):
        model = method(
            IMAGES, Network(hidden=(hidden,)), Observation(), CdnOptions(samples=samples)
        )
    return model.to(place.device)


def stepper(model: CompoundDensityNetwork, place: Place, batch: int = BATCH) -> Work:
    """One whole step: batch, loss, gradient, clipping and Adam."""
    session = Session(images(place), Training(batch_size=batch), seed=0)
    optimizer = Adam(model.parameters(), session.budget.learning_rate, clip=model.options.clip)
    steps = itertools.count()
    if not suits_chain(model, CompoundDensityNetwork):
        return lambda: optimizer.step(model.loss(session.batch(next(steps)), session.noise))
    chain, weight = model.chain(session.noise), model.options.kl_weight
    return lambda: optimizer.apply(chain.loss(session.batch(next(steps)), weight).gradients)


def predictor(model: CompoundDensityNetwork, place: Place, rows: int) -> Work:
    return lambda: predict(model, images(place).train.x[:rows], None, DRAWS, seed=0)


def products_alone() -> Work:
    """Each matrix of the model, forwards and in both gradients, on operands that stay in cache."""
    hyper, pairs = CdnOptions().hyper_hidden, []
    for depth, (n, c) in enumerate(pairwise((IMAGES.inputs, HIDDEN, IMAGES.classes))):
        # The images need no gradient.
        for inputs, outputs, to_input in (
            (n, hyper, depth),
            (hyper, 2 * (n + 1) + c, 1),
            (n + 1, c, 1),
        ):
            shapes = (BATCH, inputs), (inputs, outputs), (BATCH, outputs)
            h, weight, delta = (np.ones(shape, np.float32) for shape in shapes)
            pairs += [(h, weight), (h.T, delta), (delta, weight.T)][: 2 + to_input]
    triples = [(left, right, left @ right) for left, right in pairs]
    return lambda: [np.matmul(left, right, out=out) for left, right, out in triples]


def measure() -> Iterator[Comparison]:
    cpu = PLACES[0]
    step = stepper(build(CompoundDensityNetwork, cpu), cpu)
    step()  # The first step pays for importing and compiling.
    yield Comparison(
        STEP, "Its matrix products alone", "steps/s", *race(step, products_alone()), 0.5
    )
    for growth, hidden, batch in ("rows", HIDDEN, 10 * BATCH), ("weights", 10 * HIDDEN, BATCH):
        larger = stepper(build(CompoundDensityNetwork, cpu, hidden), cpu, batch)
        subject = f"CDN step, ten times the {growth}"
        yield Comparison(subject, "The step above", "steps/s", *race(larger, step, rounds=3))

    methods = CompoundDensityNetwork, ExplicitCompoundDensityNetwork
    for place in PLACES:
        for samples, subject, required in (1, STEP, 50), (10, "CDN step with 10 samples", 200):
            steps = [stepper(build(method, place, samples=samples), place) for method in methods]
            rates = race(*steps, place.clock, rounds=3)
            yield Comparison(
                subject + place.suffix, TWIN, "steps/s", *rates, place.required(required)
            )

        # The twin needs 30 MB for each image's draws, so it gets fewer images at a time.
        sizes = 25 * PREDICTED_ROWS, PREDICTED_ROWS
        works = [predictor(build(m, place), place, n) for m, n in zip(methods, sizes, strict=True)]
        rates = np.multiply(race(*works, place.clock, rounds=3), sizes)
        subject = f"CDN prediction with {DRAWS} samples{place.suffix}"
        yield Comparison(subject, TWIN, "images/s", *rates, place.required(200))
