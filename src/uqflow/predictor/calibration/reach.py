"""What a model may claim of rows outside its training range, whichever method it is.

Held-out rows lie inside that range, so they vouch for nothing beyond it: trees go flat there, and a
line goes on for ever. A simple stand-in, a ridge regression with one bend in each column, says how
steep the target is at each edge and how straight it ran before. A model follows its trend about as
far as that straightness warrants, and its doubt grows with all that may happen from the edge on.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from uqflow.data.columns.concealing import coarse_quantiles, coarse_range
from uqflow.data.columns.encoder import Encoder
from uqflow.data.columns.schema import Frozen
from uqflow.learning.learner import Arrays
from uqflow.metrics.quantiles import MEDIAN, spread
from uqflow.metrics.scoring import entropy
from uqflow.predictor.members import Inputs

MAX_CELLS, FEWEST_ROWS = 2_000_000, 500
"""The stand-in is fitted on a sample of so many cells, or rows."""
LEAST_REACH = 0.1
"""The share of a column's range for which a trend is followed in any case."""
STRAIGHT, STEEPER, BENT, NOISY = 0.1, 0.7, 0.8, 0.8
"""STDs, as shares of the terms in `doubts`. A trend that a model does not follow counts whole."""
FARTHEST_COLUMNS = 4
ONE_WAY, EITHER_WAY = 1.0, 0.1
"""The shares of the target's range past which those STDs grow only as a logarithm."""
HALF_LOST = 2.0
"""So many ranges away, a classifier's probabilities have gone half of their way to guessing's."""


class Edge(NamedTuple):
    at: float
    """A little past the last training value, in the column's own units."""
    reach: float
    slope: float = 0.0
    bend: float = 0.0
    """How much the slope may change. All three are per STD of the column."""


class Distances(NamedTuple):
    """How far some rows lie past the edges, in STDs: negative below, and 0 inside."""

    inputs: np.ndarray
    past: np.ndarray
    edges: np.ndarray
    """For each cell, the fields of the edge on its side."""

    @property
    def kept(self) -> np.ndarray:
        """How far a model follows its trend: all the way within a reach, and never past two."""
        distance, reach = np.abs(self.past), self.edges[..., 1]
        return np.minimum(distance, reach * (1 + np.tanh((distance / reach - 1).clip(0))))

    def moved(self, x: np.ndarray, follows: bool) -> np.ndarray:
        """`x` at the edges or, if it `follows` trends, as far past them as is kept."""
        moved, inner = x.copy(), self.edges[..., 0] + follows * np.sign(self.past) * self.kept
        moved[:, self.inputs] = np.where(self.past == 0, x[:, self.inputs], inner)
        return moved


class Reach(Frozen):
    edges: dict[str, tuple[Edge, Edge]]
    scatter: float = 0.0
    """The STD of what the stand-in leaves unexplained."""
    usual: tuple[float, float] = (0.0, 0.0)
    """The range of all but the outermost targets."""
    span: float = 1.0

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, encoder: Encoder, time: str | None) -> Self:
        """The future is always outside, and is left to the model's timeline."""
        scalings = {name: each for name, each in encoder.numbers.items() if name != time}
        inputs = np.array([place for place, _, _ in scalings.values()], int)
        low, high = x[:, inputs].min(0).astype(float), x[:, inputs].max(0).astype(float)
        slopes, bends, facts = np.zeros((2, len(inputs))), np.zeros((2, len(inputs))), {}
        if y.dtype.kind == "f":
            slopes, bends, scatter = _stand_in(x, y, inputs)
            usual = coarse_quantiles(y, [0.02, 0.98])
            span = float(np.ptp(coarse_range(y)))
            facts = {"scatter": scatter, "usual": (usual[0], usual[-1]), "span": span or 1.0}
        straightness = np.abs(slopes) / np.maximum(bends, np.finfo(float).tiny ** 0.5)
        reaches = (high - low) * (straightness / 4).clip(LEAST_REACH, 1e3)
        edges = {}
        for index, (name, (place, mean, scale)) in enumerate(scalings.items()):
            ends = _ends(mean + scale * x[:, place].astype(float))
            edges[name] = tuple(
                Edge(
                    ends[side], *(float(f"{a[side, index]:.3g}") for a in (reaches, slopes, bends))
                )
                for side in (0, 1)
            )
        return cls(edges=edges, **facts)

    def distances(self, inputs: Inputs) -> Distances:
        encoder, cells, rows = inputs.preprocessing.encoder, inputs.cells, len(inputs.x)
        scalings = encoder.numbers
        places, means, scales = np.reshape([scalings[name] for name in self.edges], (-1, 3)).T
        edges = np.reshape(list(self.edges.values()), (-1, 2, 4)).astype(float)
        edges[..., 0] = (edges[..., 0] - means[:, None]) / scales[:, None]
        values = np.reshape([cells[name] for name in self.edges], (-1, rows)).T
        values = np.nan_to_num((values - means) / scales).clip(-1e6, 1e6)
        past = values - values.clip(edges[:, 0, 0], edges[:, 1, 0])
        own = np.where(past[..., None] < 0, edges[:, 0], edges[:, 1])
        own[..., 1:2] = own[..., 1:2].clip(1e-9)
        for name, is_mistake in encoder.past_fences(cells).items():
            if name in self.edges:  # It is read as a gap, so no trend leads to it.
                own[is_mistake, list(self.edges).index(name)] = 0, 1e-9, 0, 0
        return Distances(places.astype(int), past, own)

    def doubts(
        self, distances: Distances, apart: np.ndarray, predicted: np.ndarray, at_edges: np.ndarray
    ) -> Arrays:
        """The STDs `beyond` a model's own, down and up, and whether a row `passes` usual targets.

        `apart` is how far a row lies off the clusters of training rows, in their radii.
        """
        past, (slopes, bends) = distances.past, np.moveaxis(distances.edges[..., 2:], -1, 0)
        trend, median = (slopes * past).sum(1), predicted[:, MEDIAN]
        # Spectra pass all their edges at once, and are not a hundred times as far for that.
        farthest = np.linalg.norm(np.sort(np.abs(past), 1)[:, -FARTHEST_COLUMNS:], axis=1)
        farthest = np.maximum(farthest, apart)
        followed = median - at_edges
        unfollowed = ((trend - followed)[:, None] * [-1, 1]).clip(0)
        noise = np.maximum(spread(predicted), self.scatter)
        either_way = (
            (STRAIGHT * trend) ** 2
            # A model that is steeper than the stand-in has found a curve, which may steepen yet.
            + (STEEPER * (np.abs(followed) - np.abs(trend)).clip(0)) ** 2
            + np.square(BENT * bends * past).sum(1)
            + (NOISY * noise * farthest) ** 2 / (1 + farthest)
        )
        # Neither stops growing, but both stay within a few times the target's whole range.
        std = np.hypot(
            _slowed(unfollowed, ONE_WAY * self.span),
            _slowed(np.sqrt(either_way), EITHER_WAY * self.span)[:, None],
        )
        ends = np.array([median, at_edges + trend])
        passes = 1.0 * (ends.max(0) > self.usual[1]) - (ends.min(0) < self.usual[0])
        return {"beyond": std, "passes": passes}

    def softened(self, found: Arrays, distances: Distances, encoder: Encoder) -> Arrays:
        """Up to half of a row's probability is spread evenly, and counts as epistemic."""
        scalings = encoder.numbers
        ranges = [
            (high.at - low.at) / scalings[name].scale for name, (low, high) in self.edges.items()
        ]
        squares = np.square(distances.past / ranges).max(1, initial=0)
        if not len(rows := np.flatnonzero(squares)):
            return found
        lost, old = squares[rows] / (squares[rows] + HALF_LOST**2) / 2, found["log_probs"][rows]
        parts = [old + np.log1p(-lost)[:, None], 0 * old + np.log(lost / old.shape[1])[:, None]]
        log_probs, aleatoric = found["log_probs"].copy(), found["aleatoric"].copy()
        log_probs[rows] = logsumexp(parts, 0)
        aleatoric[rows] = np.minimum(aleatoric[rows], entropy(old)) * (1 - lost)
        return found | {"log_probs": log_probs, "aleatoric": aleatoric}


def _slowed(values: np.ndarray, scale: float) -> np.ndarray:
    return scale * np.arcsinh(values / scale)


def _ends(values: np.ndarray) -> tuple[float, float]:
    """An ordinary new row may pass the last value by about the gaps between the last few."""
    ordered = np.sort(values)
    few = min(3, len(values) // 2)
    gaps = (ordered[few] - ordered[0]) / few, (ordered[-1] - ordered[-1 - few]) / few
    slack = 1e-5 * np.ptp(ordered)
    return coarse_range(np.array([ordered[0] - gaps[0] - slack, ordered[-1] + gaps[1] + slack]))


def _stand_in(
    x: np.ndarray, y: np.ndarray, inputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each input's slopes and bends, below and above its mean, and the scatter that is left."""
    rows = np.random.default_rng(0).permutation(len(y))[: max(FEWEST_ROWS, MAX_CELLS // x.shape[1])]
    x, y = x[rows].astype(float), y[rows] - y[rows].mean()
    design = np.c_[x, np.abs(x[:, inputs]) / 2]
    u, s, vt = np.linalg.svd(design - design.mean(0), full_matrices=False)
    ridges = np.logspace(0, 4, 9)
    kept = s[:, None] ** 2 / (s[:, None] ** 2 + ridges)
    errors = (y[:, None] - u @ (kept * (y @ u)[:, None])) / (1 - u**2 @ kept)
    best = np.square(errors).sum(0).argmin()
    weights = vt.T @ (s / (s**2 + ridges[best]) * (y @ u))
    # By the mean error, because a few true extremes would set the root of the mean square.
    scatter = float(np.abs(errors[:, best]).mean() * np.sqrt(np.pi / 2))
    spreads = scatter * np.sqrt(np.square(vt.T) @ (s / (s**2 + ridges[best])) ** 2)
    turns = weights[x.shape[1] :]
    bends = np.hypot(turns, spreads[x.shape[1] :])
    return weights[inputs] + np.outer([-0.5, 0.5], turns), np.array([bends, bends]), scatter
