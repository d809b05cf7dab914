"""The CDN at the paper's MNIST size, against its explicit twin and at larger sizes."""

import itertools
from collections.abc import Iterator

import numpy as np

from cdn_explicit import ExplicitCompoundDensityNetwork
from harness import Comparison, Work, race
from uqflow.learning.contract import Model
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Network, Observation, Training
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.backprop import suits_backprop
from uqflow.learning.training.noise import seeded
from uqflow.learning.training.session import Session
from uqflow.methods.cdn import CdnOptions, CompoundDensityNetwork
from workloads import CPU, IMAGES, PLACES, Place, images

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
    if not suits_backprop(model, CompoundDensityNetwork):
        return lambda: optimizer.step(model.loss(session.batch(next(steps)), session.noise))
    backprop, weight = model.backprop(session.noise), model.options.kl_weight
    return lambda: optimizer.apply(backprop.loss(session.batch(next(steps)), weight).gradients)


def predictor(model: Model, place: Place, rows: int) -> Work:
    return lambda: predict(model, images(place).train.x[:rows], None, DRAWS, seed=0)


def at_larger_sizes() -> Iterator[Comparison]:
    step = stepper(build(CompoundDensityNetwork, CPU), CPU)
    for growth, hidden, batch in ("rows", HIDDEN, 10 * BATCH), ("weights", 10 * HIDDEN, BATCH):
        larger = stepper(build(CompoundDensityNetwork, CPU, hidden), CPU, batch)
        subject = f"CDN step, ten times the {growth}"
        yield Comparison(subject, "The paper's size", "steps/s", *race(larger, step, rounds=3))


def measure() -> Iterator[Comparison]:
    if CPU in PLACES:
        yield from at_larger_sizes()
    methods = CompoundDensityNetwork, ExplicitCompoundDensityNetwork
    for place in PLACES:
        for samples, subject in (1, STEP), (10, "CDN step with 10 samples"):
            steps = [stepper(build(method, place, samples=samples), place) for method in methods]
            rates = race(*steps, clock=place.clock, rounds=3)
            yield Comparison(subject + place.suffix, TWIN, "steps/s", *rates)

        # The twin needs 30 MB for each image's draws, so it gets fewer images at a time.
        sizes = 25 * PREDICTED_ROWS, PREDICTED_ROWS
        works = [predictor(build(m, place), place, n) for m, n in zip(methods, sizes, strict=True)]
        rates = np.multiply(race(*works, clock=place.clock, rounds=3), sizes)
        subject = f"CDN prediction with {DRAWS} samples{place.suffix}"
        yield Comparison(subject, TWIN, "images/s", *rates)
