"""A training step of each method at the paper's MNIST size, against its matrix products alone.

The products count every zero of the images, and every hidden unit of a hypernetwork. They are timed
in two ways: as they are, each by the faster of NumPy and torch, and at the rate of large squares.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import torch

from bench_training import BATCH, HIDDEN, MEMBERS, ours
from harness import Comparison, Work, race, timed
from workloads import CPU, IMAGES, images

STEPS, SQUARE = 200, 768
"""Noisy K-FAC inverts its factors once in that many steps."""
SPAN = 10
"""The steps whose products are listed together. Noisy K-FAC updates its factors once in them."""
LAYERS = (IMAGES.inputs, HIDDEN, False), (HIDDEN, IMAGES.classes, True)
"""Inputs, outputs, and whether the inputs need a gradient."""
HYPER_HIDDEN, Q_HIDDEN, R_HIDDEN, FLOW_STEPS = 50, 50, 100, 2

Sizes = list[tuple[int, int, int]]
"""The rows, depth and columns of each product."""


def linear(rows: int, n: int, c: int, to_inputs: bool = True) -> Sizes:
    return [(rows, n, c), (n, rows, c)] + [(rows, c, n)] * to_inputs


def network(rows: int = BATCH) -> Sizes:
    return [size for layer in LAYERS for size in linear(rows, *layer)]


def cdn(n: int, c: int, to_inputs: bool) -> Sizes:
    heads = linear(BATCH, HYPER_HIDDEN, 2 * (n + 1) + c)
    return linear(BATCH, n, HYPER_HIDDEN, to_inputs) + heads + linear(BATCH, n + 1, c)


def mnf(n: int, c: int, to_inputs: bool) -> Sizes:
    sizes = linear(BATCH, n, c) + linear(BATCH, n, c, to_inputs)
    for rows, hidden in (BATCH + 1, Q_HIDDEN), (1, R_HIDDEN):
        sizes += FLOW_STEPS * (linear(rows, n, hidden) + 2 * linear(rows, hidden, n))
    return sizes


def kfac(n: int, c: int, to_inputs: bool) -> Sizes:
    """Over SPAN steps. A product with a triangular factor counts half."""
    r, factors = n + 1, [(n + 1, BATCH, n + 1), (c, BATCH, c)]
    return SPAN * linear(BATCH, r, c, to_inputs) + 3 * SPAN // 2 * [(r, r, c), (r, c, c)] + factors


def summed(of_layer: Callable[[int, int, bool], Sizes]) -> Sizes:
    return [size for layer in LAYERS for size in of_layer(*layer)]


ADVERSARIAL = 2 * network() + [(BATCH, HIDDEN, IMAGES.inputs)]
METHODS = {
    "CDN": ("cdn", {}, SPAN * summed(cdn)),
    "VMG": ("vmg", {}, SPAN * network()),
    "MNF": ("mnf", {}, SPAN * summed(mnf)),
    "MC dropout": ("mcd", {"dropout": 0.5}, SPAN * network()),
    "Ensemble": ("ensemble", {}, SPAN * MEMBERS * ADVERSARIAL),
    "Plain ensemble": ("ensemble", {"adversarial": 0}, SPAN * MEMBERS * network()),
    "Noisy K-FAC": ("kfac", {}, summed(kfac)),
    "Dirichlet prior network": ("dpn", {}, SPAN * network(2 * BATCH)),
    "Mean-field VI": ("vi", {}, SPAN * 2 * network()),
}


@cache
def fastest_product(rows: int, depth: int, columns: int) -> Work:
    left, right = torch.ones(rows, depth), torch.ones(depth, columns)
    works = partial(torch.mm, left, right), partial(np.matmul, left.numpy(), right.numpy())
    seconds = [[timed(work)[1] for work in works] for _ in range(15)]
    return works[np.median(seconds, 0).argmin()]


def multiply(sizes: Counter[tuple[int, int, int]]) -> None:
    for size in sizes.elements():
        fastest_product(*size)()


def measure() -> Iterator[Comparison]:
    square = fastest_product(SQUARE, SQUARE, SQUARE)
    for label, (method, options, sizes) in METHODS.items():
        products = partial(multiply, Counter(sizes))
        products()
        ours(method, IMAGES, images(CPU), 1, **options)()  # It loads the kernels.
        fits, spans, squares = race(
            ours(method, IMAGES, images(CPU), STEPS, **options), products, square, rounds=5
        )
        best = squares * SQUARE**3 / np.prod(sizes, 1).sum()
        for baseline, floor in ("Its products", spans), ("Its products at the best rate", best):
            yield Comparison(f"{label} step", baseline, "steps/s", STEPS * fits, SPAN * floor)
