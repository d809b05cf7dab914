"""The two papers' synthetic data sets."""

import math
from collections.abc import Callable

import numpy as np

from uqflow.data.dataset import GRID, Dataset, Facts
from uqflow.data.settings import Synthetic

HELD_OUT = 1000
"""Rows in each of the validation and OOD sets."""
CIRCLES_BOX, CIRCLES_REACH = 1.4, 3.0
CIRCLES_INPUTS = 10
Curve = Callable[[np.ndarray], np.ndarray]


def build_synthetic(settings: Synthetic, rng: np.random.Generator) -> Dataset:
    sizes = {"train": settings.train_size, "validation": HELD_OUT, "test": settings.test_size}
    if settings.source == "circles":
        return _circles(settings, sizes, rng)
    if settings.source == "sine":
        # HybridBNN's equation 4, with sigma^2 = 0.2.
        w = rng.standard_normal()
        return _regression(
            lambda x: w * x + (x + 0.5) ** 2 * np.sin(4 * x) / 2,
            lambda x: np.full_like(x, 0.2**0.5),
            {split: rng.uniform(-1, 1, size) for split, size in sizes.items()}
            | {"ood": rng.uniform(1, 3, HELD_OUT), GRID: np.linspace(-3, 3, 241)},
            rng,
        )
    # The CDN paper's appendix D.3.
    left_std = 15.0 if settings.source == "heteroscedastic" else 3.0
    cubic = _regression(
        lambda x: x**3,
        lambda x: np.where(x < 0, left_std, 3.0),
        {split: rng.uniform(-4, 4, size) for split, size in sizes.items()}
        | {"ood": rng.uniform(4, 6, HELD_OUT) * rng.choice([-1, 1], HELD_OUT)}
        | {GRID: np.linspace(-6, 6, 241)},
        rng,
    )
    return _with_sides(cubic) if settings.source == "heteroscedastic" else cubic


def _with_sides(dataset: Dataset) -> Dataset:
    """The test set's halves become splits, since a mean over all x hides the change in noise."""
    is_noisy = dataset.arrays["x/test"][:, 0] < 0
    sides = {
        f"{part}/{split}": dataset.arrays[f"{part}/test"][rows]
        for split, rows in (("noisy_side", is_noisy), ("quiet_side", ~is_noisy))
        for part in "xy"
    }
    return Dataset(dataset.facts, {**dataset.arrays, **sides})


def _regression(
    mean: Curve, noise_std: Curve, inputs: dict[str, np.ndarray], rng: np.random.Generator
) -> Dataset:
    arrays = {"plot/mean": mean(inputs[GRID]), "plot/noise_std": noise_std(inputs[GRID])}
    for split, x in inputs.items():
        arrays[f"x/{split}"] = x[:, None]
        if split != GRID:
            arrays[f"y/{split}"] = mean(x) + noise_std(x) * rng.standard_normal(len(x))
    return Dataset(Facts("regression", ood=("ood",)), arrays)


def _circles(settings: Synthetic, sizes: dict[str, int], rng: np.random.Generator) -> Dataset:
    from sklearn.datasets import make_circles

    points, arrays = {}, {}
    for split, size in sizes.items():
        points[split], arrays[f"y/{split}"] = make_circles(
            size, noise=0.1, factor=settings.radius_ratio, random_state=int(rng.integers(2**32))
        )
    reach = settings.ood_reach
    outside_share = 1 - (CIRCLES_BOX / reach) ** 2
    around = rng.uniform(-reach, reach, (math.ceil(1.5 / outside_share) * HELD_OUT, 2))
    points["ood"] = around[np.abs(around).max(1) > CIRCLES_BOX][:HELD_OUT]
    axis = np.linspace(-CIRCLES_REACH, CIRCLES_REACH, 81)
    points[GRID] = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)

    orthogonal_map = np.linalg.qr(rng.standard_normal((CIRCLES_INPUTS, 2)))[0].T
    for split, plane in points.items():
        arrays[f"x/{split}"], arrays[f"plot/{split}"] = plane @ orthogonal_map, plane
    return Dataset(Facts("classification", classes=2, ood=("ood",)), arrays)
