"""Fitting a skewed target on a logarithmic scale, and giving a point prediction a distribution."""

from typing import NamedTuple, Self

import numpy as np

from uqflow.data.columns.wild_cells import is_wild
from uqflow.learning.learner import EXTREME_SHARE, Arrays
from uqflow.metrics import quantiles
from uqflow.metrics.quantiles import Z

MILD_SKEW = 0.6
SHIFTS = (3, 1, 0.3, 0.1, 0.03, 0.01, 0.003)
"""In mean distances from the target's short end."""
ROWS_PER_ANCHOR, MAX_ANCHORS, GAUSSIAN_ROWS = 150, 10, 30


class Warp(NamedTuple):
    """y -> (side log(side (y - pole)) - centre) / scale, or a plain scaling if side is 0."""

    side: float
    pole: float
    centre: float
    scale: float
    farthest: float
    """The logarithm of the furthest training target. Past it, exp would explode."""
    onward: float = 0.0
    """1 if the curve goes on from there as a straight line. Before format 3 it stopped."""

    @classmethod
    def plain(cls, y: np.ndarray) -> Self:
        return cls(0, 0, y.mean(), y.std() if np.ptp(y) else 1, 0)

    @classmethod
    def fit(cls, y: np.ndarray) -> Self:
        """The one that leaves the least skew."""
        if np.ptp(y) <= 1e-9 * np.abs(y).max() or abs(skew := _skew(y)) < MILD_SKEW:
            return cls.plain(y)
        side = np.sign(skew)
        edge = y.min() if side > 0 else y.max()
        poles = [edge + shift * (edge - y.mean()) for shift in SHIFTS]
        pole = min(poles, key=lambda pole: abs(_skew(np.log(side * (y - pole)))))
        logs = side * np.log(side * (y - pole))
        return cls(side, pole, logs.mean(), logs.std(), np.log(np.abs(y - pole).max()), 1)

    @classmethod
    def choices(cls, y: np.ndarray) -> list[Self]:
        return list(dict.fromkeys([cls.fit(y), cls.plain(y)]))

    def apply(self, y: np.ndarray) -> np.ndarray:
        warped = self.side * np.log(self.side * (y - self.pole)) if self.side else y
        return (warped - self.centre) / self.scale

    def undo(self, t: np.ndarray) -> np.ndarray:
        warped = self.centre + self.scale * t
        if not self.side:
            return warped
        logs = np.minimum(self.side * warped, self.farthest)
        return self.pole + self.side * np.exp(logs) * (
            1 + self.onward * (self.side * warped - logs)
        )


def _skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))


def fit_errors(warp: Warp, predicted: np.ndarray, errors: np.ndarray) -> Arrays:
    """The quantiles of held-out errors, on the warped scale, among rows of a similar prediction."""
    count = np.clip(len(errors) // ROWS_PER_ANCHOR, 1, MAX_ANCHORS)
    order, values = np.argsort(predicted, kind="stable"), warp.undo(predicted)
    # The few rows of an extreme kind have errors of their own size.
    sides = (is_wild(values, EXTREME_SHARE) * np.sign(values - np.median(values)))[order]
    blocks = np.array_split(order[sides == 0], count + 1)
    usual = [np.concatenate(blocks[index : index + 2]) for index in range(count)]
    below, above = ([rows] * (len(rows) > 1) for rows in (order[sides < 0], order[sides > 0]))
    anchors, offsets = [], []
    for near in (*below, *usual, *above):
        # A few errors show their size, but hardly their shape.
        trust = len(near) / (len(near) + GAUSSIAN_ROWS)
        gaussian = Z * np.sqrt(np.mean(errors[near] ** 2))
        anchors.append(predicted[near].mean())
        offsets.append(trust * quantiles.of_sample(errors[near]) + (1 - trust) * gaussian)
    return {"warp": np.array(warp), "anchors": np.array(anchors), "offsets": np.array(offsets)}


def with_errors(state: Arrays, predicted: np.ndarray, scale: np.ndarray | None = None) -> Arrays:
    """A prediction from `fit_errors`'s state. `scale` is 1 where the model itself is certain."""
    scale = np.ones(len(predicted)) if scale is None else scale
    offsets = quantiles.between(state["anchors"], state["offsets"], predicted)
    warped = predicted[:, None] + scale[:, None] * offsets
    return {"quantiles": Warp(*state["warp"]).undo(warped), "doubt": 1 - scale**-2}
