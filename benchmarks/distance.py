"""Whether `hybrid_gp` is accurate on toy problems, and uncertain outside their data's box.

    python benchmarks/distance.py [--seeds 0 1 2 3 4] [--scales 1 0.01 100]

It fits with the settings that `uqflow compare` and the estimators use, and exits with an error if
any run falls short. The method was designed on seeds from 100 on.
"""

import argparse
import sys
from collections.abc import Callable
from itertools import product

import numpy as np
import torch

from uqflow.data.dataset import Dataset, Facts
from uqflow.data.settings import Synthetic
from uqflow.data.synthetic import CIRCLES_BOX, CIRCLES_REACH, HELD_OUT, build_synthetic
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Recipe, Shape
from uqflow.learning.training.fit import fit
from uqflow.learning.training.noise import CPU
from uqflow.learning.training.session import Batch, TrainingData, inputs, labelled
from uqflow.metrics import ood_auroc
from uqflow.predictor.fitting import defaults
from uqflow.predictor.fitting.entries import NetworkSettings, entry_for

METHOD = "hybrid_gp"
REQUIRED = 0.99
Points = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def blobs(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Three round clusters, seven STDs apart."""
    angles = 2 * np.pi * labels / 3
    return 4 * np.c_[np.cos(angles), np.sin(angles)] + rng.standard_normal((len(labels), 2))


def spirals(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two arms of one and a half turns, eight STDs apart, each evenly filled along its length."""
    turns = np.sqrt(rng.uniform(0.25**2, 1.75**2, len(labels)))
    angles = 2 * np.pi * turns + np.pi * labels
    arms = turns[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return arms + rng.standard_normal(arms.shape) / 16


def planar(points: Points, classes: int, train_size: int, rng: np.random.Generator) -> Dataset:
    """OOD points fill a box around the data's, as much wider as it is for the circles."""
    arrays = {}
    for split, size in {"train": train_size, "validation": HELD_OUT, "test": HELD_OUT}.items():
        arrays[f"y/{split}"] = np.arange(size) % classes
        arrays[f"x/{split}"] = points(arrays[f"y/{split}"], rng)
    seen = np.concatenate([arrays[f"x/{split}"] for split in ("train", "validation", "test")])
    around = rng.uniform(-1, 1, (2 * HELD_OUT, 2)) * CIRCLES_REACH / CIRCLES_BOX
    outside = around[np.abs(around).max(1) > 1][:HELD_OUT]
    arrays["x/ood"] = (seen.min(0) + seen.max(0) + outside * np.ptp(seen, axis=0)) / 2
    return Dataset(Facts("classification", classes, ("ood",)), arrays)


PROBLEMS: dict[str, Callable[[np.random.Generator], Dataset]] = {
    "circles": lambda rng: build_synthetic(Synthetic(source="circles", train_size=128), rng),
    "blobs": lambda rng: planar(blobs, 3, 192, rng),
    "spirals": lambda rng: planar(spirals, 2, 400, rng),
}


def recipe(rows: int) -> Recipe:
    candidate = entry_for(METHOD, METHOD, "classification", 2, rows, NetworkSettings())
    return Recipe(**candidate.settings["recipes"][0])


def score(data: Dataset, scale: float, seed: int) -> tuple[float, float]:
    """The test accuracy, and the AUROC of the probabilities' STD against the OOD points."""
    splits = (labelled(data, split, CPU) for split in ("train", "validation"))
    train, validation = (Batch(scale * x, y) for x, y in splits)
    shape = Shape(task="classification", inputs=train.x.shape[1], classes=data.facts.classes)
    model = fit(recipe(len(train.y)), shape, TrainingData(train, validation), seed).model
    test, ood = (
        predict(model, scale * inputs(data, split, CPU), None, defaults.DRAWS, seed)
        for split in ("test", "ood")
    )
    accuracy = np.mean(test["log_probs"].argmax(1) == data.y("test"))
    return float(accuracy), ood_auroc(-test["prob_std"], -ood["prob_std"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--scales", type=float, nargs="+", default=(1, 0.01, 100))
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    print("| Data | Scale | Seed | Accuracy | AUROC |\n|---|---:|---:|---:|---:|")
    misses = 0
    for name, scale, seed in product(PROBLEMS, arguments.scales, arguments.seeds):
        accuracy, auroc = score(PROBLEMS[name](np.random.default_rng(seed)), scale, seed)
        print(f"| {name} | {scale:g} | {seed} | {accuracy:.3f} | {auroc:.4f} |", flush=True)
        misses += min(accuracy, auroc) < REQUIRED
    if misses:
        sys.exit(f"{misses} runs fell short of {REQUIRED}.")


if __name__ == "__main__":
    main()
