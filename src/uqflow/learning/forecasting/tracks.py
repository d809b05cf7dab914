"""Series on a grid of steps, a rule's way through them, and how its forecasts would have fared."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uqflow.data.columns.schema import Frozen

ORIGINS, MOST_HARMONICS = 40, 12
FIRST_TESTED = 0.4
"""The share of the span that a forecast must have seen for its errors to count."""


@dataclass(frozen=True)
class Panel:
    values: np.ndarray
    """(series, steps): the mean of the rows at each, or 0."""
    weights: np.ndarray
    """From 0, where there is no row, to 1."""

    @property
    def length(self) -> int:
        return self.values.shape[1]

    @cached_property
    def origins(self) -> np.ndarray:
        """The steps at which a state is kept. The last is the last step."""
        return np.unique(np.linspace(self.length // 10, self.length - 1, ORIGINS).astype(int))


class Design(Frozen):
    """A forecast for a step is this step's terms, times a state."""

    length: int = 1
    cycles: tuple[float, ...] = ()
    phases: int = 0
    """If it is set, the terms only pick the step's place in a cycle of that many."""

    def harmonics(self, cycle: float) -> np.ndarray:
        return np.arange(1, min(int(cycle / 2), MOST_HARMONICS // min(len(self.cycles), 2)) + 1)

    def terms(self, steps: np.ndarray) -> np.ndarray:
        """A level, a slope, and then the sines and cosines of each cycle."""
        if self.phases:
            return np.eye(self.phases)[steps % self.phases]
        parts = [np.ones((len(steps), 1)), steps[:, None] / self.length - 1]
        for cycle in self.cycles:
            angles = 2 * np.pi * np.outer(steps, self.harmonics(cycle)) / cycle
            parts += [np.sin(angles), np.cos(angles)]
        return np.hstack(parts)


class Track(NamedTuple):
    design: Design
    states: np.ndarray
    """(origins, series, terms): each from the steps up to its origin."""
    fitted: np.ndarray
    """(series, steps): each from other steps than its own."""


def backtest(
    panel: Panel, design: Design, states: np.ndarray, share: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """From each later origin, up to that share of the span ahead: the steps, and squared errors.

    `states` may have an axis of candidates after that of the origins.
    """
    terms = design.terms(np.arange(panel.length))
    for origin, state in zip(panel.origins, states, strict=True):
        if FIRST_TESTED * panel.length <= origin + 1 < panel.length:
            steps = np.arange(origin + 1, min(panel.length, origin + 2 + int(share * panel.length)))
            has_begun = panel.weights[:, : origin + 1].any(1, keepdims=True)
            errors = panel.values[:, steps] - state @ terms[steps].T
            yield steps, np.where(has_begun & (panel.weights[:, steps] > 0), errors**2, np.nan)


def _by_distance(squares: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Totals and counts, for 1 step ahead, 2 and 3, 4 to 7 and so on, along the last axis."""
    totals, counts = np.zeros(32), np.zeros(32)
    for each in squares:
        bands = np.eye(32)[np.log2(np.arange(each.shape[-1]) + 1).astype(int)]
        totals = totals + np.nansum(each, -2) @ bands
        counts = counts + np.sum(~np.isnan(each), -2) @ bands
    is_filled = counts.reshape(-1, 32).any(0)
    return totals[..., is_filled], counts[..., is_filled]


def score(panel: Panel, design: Design, states: np.ndarray) -> np.ndarray:
    """The logarithm of the mean squared error, averaged over distances ahead."""
    totals, counts = _by_distance(each for _, each in backtest(panel, design, states, 0.2))
    if not counts.size:
        return np.zeros(states.shape[1:-2])
    return np.log(totals / counts + 1e-12).mean(-1)


def growth(panel: Panel, track: Track) -> np.ndarray:
    """a, b and c of the variance a + b h + c h^2 that h steps past the next add to `fitted`'s."""
    from scipy.optimize import nnls

    tests = list(backtest(panel, track.design, track.states, 1 / 3))
    usual = (panel.values - track.fitted) ** 2
    totals, counts = _by_distance(each for _, each in tests)
    if not counts.size:
        return np.zeros(3)
    floors = _by_distance(usual[:, steps] + 0 * each for steps, each in tests)[0]
    powers = [
        _by_distance(np.arange(len(steps)) ** power + 0 * each for steps, each in tests)[0]
        for power in range(3)
    ]
    weights = 1 / (totals + 1e-12 * counts)
    found = nnls(np.transpose(powers) * weights[:, None], (totals - floors) * weights)[0]
    # However well it has gone, the slope of a line through these steps is only so certain.
    least = 12 * np.average(usual, weights=panel.weights) / panel.length**3
    return np.maximum(found, [0, least * panel.length, least])


def repeating(panel: Panel, phases: int) -> Track:
    """Each step is forecast by the last value a whole number of cycles before, or else the last."""
    steps, rows = np.arange(panel.length), np.arange(len(panel.values))[:, None]
    seen = np.where(panel.weights > 0, steps, -1)
    latest = np.maximum(np.maximum.accumulate(seen, 1), (seen >= 0).argmax(1)[:, None])
    padded = np.pad(seen, ((0, 0), (phases, -panel.length % phases)), constant_values=-1)
    # Place p holds the last step up to p - phases that has the phase of p.
    before = np.maximum.accumulate(padded.reshape(len(seen), -1, phases), 1).reshape(len(seen), -1)

    def forecast(ahead: np.ndarray, origin: np.ndarray) -> np.ndarray:
        sources = np.where(before[:, ahead] < 0, latest[:, origin], before[:, ahead])
        return panel.values[rows, sources]

    states = [
        np.roll(forecast(origin + 1 + np.arange(phases), origin[None]), origin + 1, 1)
        for origin in panel.origins
    ]
    return Track(Design(phases=phases), np.array(states), forecast(steps, (steps - 1).clip(0)))
