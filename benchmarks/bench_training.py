"""Training runs through `fit`, against the loops that one would write in plain PyTorch."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import nn
from torch.nn import functional

from harness import Comparison, Work, race
from uqflow.learning.catalog import BUILT_IN
from uqflow.learning.recipe import Network, Observation, Recipe, Shape, Training
from uqflow.learning.training.fit import fit
from uqflow.learning.training.session import TrainingData
from workloads import IMAGES, PLACES, TOY, cubic, images

HIDDEN, BATCH, MEMBERS, SAMPLES = 100, 200, 5, 3
DECAY, DROPOUT = 1e-4, 0.5
ENSEMBLE_STEPS, TOY_STEPS = 60, 500


def ours(method: str, shape: Shape, data: TrainingData, steps: int, **options: float) -> Work:
    recipe = Recipe(
        method=method,
        implementation=BUILT_IN[method].model,
        options=options,
        network=Network(hidden=(HIDDEN,)),
        training=Training(steps=steps, batch_size=BATCH),
        observation=Observation(),
    )
    return lambda: fit(recipe, shape, data, seed=0)


def plain_ensemble(data: TrainingData) -> None:
    x, y = data.train
    for _ in range(MEMBERS):
        layers = nn.Linear(IMAGES.inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, IMAGES.classes)
        network = nn.Sequential(*layers).to(x.device)
        optimizer = torch.optim.Adam(network.parameters(), weight_decay=DECAY)
        batches: list[torch.Tensor] = []
        for _ in range(ENSEMBLE_STEPS):
            batches = batches or list(torch.randperm(len(x), device=x.device).split(BATCH))
            rows = batches.pop(0)
            optimizer.zero_grad()
            functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimizer.step()


def plain_toy(data: TrainingData) -> None:
    x, y = data.train
    y = (y - y.mean()) / y.std()
    first, second = nn.Linear(1, HIDDEN).to(x.device), nn.Linear(HIDDEN, 1).to(x.device)
    log_std = torch.zeros((), device=x.device, requires_grad=True)
    decayed = {"params": [*first.parameters(), *second.parameters()], "weight_decay": DECAY}
    optimizer = torch.optim.Adam([decayed, {"params": [log_std]}])
    for _ in range(TOY_STEPS):
        hidden = functional.dropout(first(x).relu().expand(SAMPLES, -1, -1), DROPOUT)
        error = (second(hidden).squeeze(-1) - y) / log_std.exp()
        optimizer.zero_grad()
        (error.square().mean() / 2 + log_std).backward()
        optimizer.step()


def measure() -> Iterator[Comparison]:
    for place in PLACES:
        digits, toy = images(place), cubic(place)
        for subject, steps, run, plain in (
            (
                f"Ensemble of {MEMBERS}, {IMAGES.inputs}-{HIDDEN}-{IMAGES.classes}, batch {BATCH}",
                ENSEMBLE_STEPS,
                ours(
                    "ensemble",
                    IMAGES,
                    digits,
                    ENSEMBLE_STEPS,
                    members=MEMBERS,
                    adversarial=0,
                    weight_decay=DECAY,
                ),
                partial(plain_ensemble, digits),
            ),
            (
                "MC dropout on the cubic toy",
                TOY_STEPS,
                ours(
                    "mcd", TOY, toy, TOY_STEPS, dropout=DROPOUT, samples=SAMPLES, weight_decay=DECAY
                ),
                partial(plain_toy, toy),
            ),
        ):
            plain()  # torch.optim imports torch's compiler on first use.
            rates = (steps * rate for rate in race(run, plain, place.clock))
            baseline = "A plain PyTorch loop"
            yield Comparison(
                subject + place.suffix, baseline, "steps/s", *rates, place.required(1.5)
            )
