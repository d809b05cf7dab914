"""A level, a slope and seasons that may each drift, followed by Kalman's filter (Harvey 1989).

What the series share is followed first, and then each one's own departure from it. How fast each
part may drift, and whether it exists at all, is chosen by how past forecasts would have fared.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from uqflow.learning.forecasting.tracks import Design, Panel, Track, score

# Variances, as multiples of the noise's.
LEVEL_DRIFTS = (0, 1e-3, 1e-2, 0.1, 1, 30)
SLOPES = ((0, 0), (1, 0), (1, 1e-3), (1, 3e-2))
"""Whether there is one, and its drift over the whole span as a share of that of the level."""
SEASONS = ((0, 0), (0.02, 0), (10, 0), (10, 0.03))
"""The prior on each term, and its drift over one cycle."""
VAGUE = 1e4
AVERAGED, TRIED_SERIES = 3, 12
WORTHWHILE = 0.01
"""The share of the squared error that must be saved to believe in any change over time."""


class Candidate(NamedTuple):
    level_drift: float
    slope: tuple[float, float]
    seasons: tuple[tuple[float, float], ...]


def tracked(panel: Panel, design: Design) -> Track:
    """Its states end with a further series, which stands for one that was never seen."""
    totals = panel.weights.sum(0)
    means = (panel.weights * panel.values).sum(0) / np.maximum(totals, 1e-12)
    shared = _chosen(
        Panel(means[None], np.minimum(totals / np.median(totals[totals > 0]), 1)[None]), design
    )
    if len(panel.values) == 1:
        return Track(design, np.repeat(shared.states, 2, 1), shared.fitted)
    own = _chosen(Panel((panel.values - means) * (panel.weights > 0), panel.weights), design)
    states = shared.states + np.pad(own.states, ((0, 0), (0, 1), (0, 0)))
    return Track(design, states, shared.fitted + own.fitted)


def _chosen(panel: Panel, design: Design) -> Track:
    some = np.random.default_rng(0).permutation(len(panel.values))[:TRIED_SERIES]
    sample, steps = Panel(panel.values[some], panel.weights[some]), np.arange(panel.length)

    def scores(candidates: list[Candidate]) -> np.ndarray:
        return score(sample, design, _filter(sample, design, candidates, steps)[0])

    seasons = ((0.0, 0.0),) * len(design.cycles)
    flat = Candidate(0, (0, 0), seasons)
    if design.cycles:
        kinds = SEASONS if len(design.cycles) < 3 else SEASONS[::2]
        trials = [Candidate(0.03, (1, 0), each) for each in product(kinds, repeat=len(seasons))]
        seasons = trials[scores(trials).argmin()].seasons
    trials = [flat, *(Candidate(*each, seasons) for each in product(LEVEL_DRIFTS, SLOPES))]
    found = scores(trials)
    best = [trials[index] for index in found.argsort()[:AVERAGED]]
    best = best if found.min() < found[0] - WORTHWHILE else [flat]

    states, ahead, variances = _filter(panel, design, best, steps)
    _, behind, other_variances = _filter(panel, design, best, steps[::-1])
    # From both sides, so that the first steps are fitted as well as the rest.
    fitted = (ahead * other_variances + behind * variances) / (variances + other_variances)
    return Track(design, states.mean(1), fitted.mean(0))


def _filter(
    panel: Panel, design: Design, candidates: list[Candidate], order: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each candidate's states at the origins, and each step's forecast and its variance."""
    terms = design.terms(np.arange(panel.length))
    priors, drifts, turns = map(
        np.array, zip(*(_variances(c, design) for c in candidates), strict=True)
    )
    # Series that have rows at the same steps have the same covariances.
    patterns, pattern = np.unique(panel.weights, axis=0, return_inverse=True)
    size, shape = terms.shape[1], (len(candidates), *panel.values.shape)
    covariance = np.repeat((priors[:, :, None] * np.eye(size))[:, None], len(patterns), 1)
    drifts, turns = (drifts[:, :, None] * np.eye(size))[:, None], turns[:, None, None, None]
    state, states, origins = np.zeros((*shape[:2], size)), [], set(panel.origins.tolist())
    forecasts, variances = np.empty(shape), np.empty(shape)
    for step in order:
        term, weights = terms[step], patterns[:, step]
        # A change of slope turns the line about this step.
        turn = np.array([-term[1], 1])
        covariance += drifts
        covariance[..., :2, :2] += turns * np.outer(turn, turn)
        link = covariance @ term
        variance = link @ term
        gain = link * (weights / (weights * variance + 1))[..., None]
        forecasts[..., step], variances[..., step] = state @ term, variance[:, pattern]
        state = state + gain[:, pattern] * (panel.values[:, step] - forecasts[..., step])[..., None]
        covariance -= gain[..., None] * link[..., None, :]
        if step in origins:
            states.append(state)
    return np.array(states), forecasts, variances.clip(1e-12)


def _variances(candidate: Candidate, design: Design) -> tuple[np.ndarray, np.ndarray, float]:
    """Each term's prior and drift in a step, and the drift of the slope, which is per span."""
    (has_slope, turning), length = candidate.slope, design.length
    priors, drifts = (
        [VAGUE + has_slope * length**2, has_slope * length**2],
        [candidate.level_drift, 0],
    )
    for cycle, (prior, drift) in zip(design.cycles, candidate.seasons, strict=True):
        count = 2 * len(design.harmonics(cycle))
        priors, drifts = priors + [prior] * count, drifts + [drift / cycle] * count
    turn = turning * max(candidate.level_drift, 1 / length) * 100
    return np.array(priors), np.array(drifts), turn
