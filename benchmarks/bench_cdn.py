"""The CDN at the paper's MNIST size, against its matrix products alone and its explicit twin."""

import itertools
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch

from cdn_explicit import ExplicitCompoundDensityNetwork
from harness import Comparison, Work, race, rate
from uqflow.learning.contract import Model
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Network, Observation, Training
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.chain import suits_chain
from uqflow.learning.training.noise import seeded
from uqflow.learning.training.session import Session
from uqflow.methods.cdn import CdnOptions, CompoundDensityNetwork
from workloads import CPU, IMAGES, PLACES, Place, images

Method = type[CompoundDensityNetwork]
HIDDEN, BATCH, PREDICTED_ROWS, DRAWS = 100, 200, 20, 100
STEP = f"CDN step, {IMAGES.inputs}-{HIDDEN}-{IMAGES.classes}, batch {BATCH}"
TWIN = "Explicit weights"
SETTLING_STEPS, SQUARE = 100, 768


def build(
    method: Method, place: Place, hidden: int = HIDDEN, samples: int = 1
) -> CompoundDensityNetwork:
    with seeded(0):
        model = method(
            IMAGES, Network(hidden=(hidden,)), Observation(), CdnOptions(samples=samples)
        )
    return model.to(place.device)


def stepper(
    model: CompoundDensityNetwork, place: Place, batch: int = BATCH, background: float = 0.0
) -> Work:
    """One whole step: batch, loss, gradient, clipping and Adam."""
    session = Session(images(place, background), Training(batch_size=batch), seed=0)
    optimizer = Adam(model.parameters(), session.budget.learning_rate, clip=model.options.clip)
    steps = itertools.count()
    if not suits_chain(model, CompoundDensityNetwork):
        return lambda: optimizer.step(model.loss(session.batch(next(steps)), session.noise))
    chain, weight = model.chain(session.noise), model.options.kl_weight
    return lambda: optimizer.apply(chain.loss(session.batch(next(steps)), weight).gradients)


def predictor(model: Model, place: Place, rows: int) -> Work:
    return lambda: predict(model, images(place).train.x[:rows], None, DRAWS, seed=0)


def multiplications() -> int:
    """Of each matrix of the model, forwards and in both gradients, counting zeros too."""
    hyper, total = CdnOptions().hyper_hidden, 0
    for depth, (n, c) in enumerate(pairwise((IMAGES.inputs, HIDDEN, IMAGES.classes))):
        # The images need no gradient.
        total += (2 + depth) * n * hyper + 3 * hyper * (2 * (n + 1) + c) + 3 * (n + 1) * c
    return BATCH * total


def fastest_product() -> tuple[str, Work]:
    """Of two large square matrices, on which each library reaches its best rate."""
    square = torch.ones(SQUARE, SQUARE)
    array, blocked = (
        square.numpy(),
        square.to_mkldnn() if torch.backends.mkldnn.is_available() else None,
    )
    other = array.copy()
    products = {"NumPy": lambda: array @ other, "torch": lambda: square @ square}
    if blocked is not None:
        products["oneDNN"] = lambda: torch.nn.functional.linear(blocked, blocked)
    rates = [{name: rate(work) for name, work in products.items()} for _ in range(3)]
    fastest = max(products, key=lambda name: sorted(each[name] for each in rates)[1])
    return fastest, products[fastest]


def against_products() -> Iterator[Comparison]:
    library, square_product = fastest_product()
    baseline = f"Its matrix products at the fastest rate, {library}'s"
    for subject, background, required in (", no pixel zero", 0.1, None), ("", 0.0, 1 / 1.6):
        step = stepper(build(CompoundDensityNetwork, CPU), CPU, background=background)
        for _ in range(SETTLING_STEPS):
            step()
        steps, squares = race(step, square_product)
        floor = squares * SQUARE**3 / multiplications()
        yield Comparison(STEP + subject, baseline, "steps/s", steps, floor, required)
    for growth, hidden, batch in ("rows", HIDDEN, 10 * BATCH), ("weights", 10 * HIDDEN, BATCH):
        larger = stepper(build(CompoundDensityNetwork, CPU, hidden), CPU, batch)
        subject = f"CDN step, ten times the {growth}"
        yield Comparison(subject, "The step above", "steps/s", *race(larger, step, rounds=3))


def measure() -> Iterator[Comparison]:
    if CPU in PLACES:
        yield from against_products()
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
