"""Temperature scaling, and the calibrated log-likelihood of Ashukha et al. (2020)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uqflow.core.errors import UqflowError
from uqflow.metrics.checks import checked_predictions

MIN_TEMPERATURE, MAX_TEMPERATURE = 0.01, 100.0
"""Data without errors would drive T to 0, and data with nothing but errors to infinity."""


class Resplit(NamedTuple):
    log_likelihood: float
    temperature: float


def fit_temperature(probs: ArrayLike, labels: ArrayLike) -> float:
    """The T in [0.01, 100] at which softmax(log p / T) gives the labels the most likelihood.

    Above 1, the probabilities were too sure of themselves.

    Args:
        probs: Probabilities of shape (rows, classes). For two classes, pass both columns.
        labels: Each row's true class, as a column number of `probs`.

    Example:
        >>> round(fit_temperature([[0.9, 0.1]] * 4, [0, 0, 0, 1]), 3)
        2.0
    """
    return best_temperature(*_checked_logs(probs, labels))


def calibrated_log_likelihood(
    probs: ArrayLike, labels: ArrayLike, repeats: int = 5, seed: int = 0
) -> float:
    """The mean log-likelihood at a temperature fitted on the other half of the rows.

    It compares models as if each had been calibrated. Higher is better.

    Args:
        probs: Probabilities of shape (rows, classes). For two classes, pass both columns.
        labels: Each row's true class, as a column number of `probs`.
        repeats: How often the rows are shuffled and halved.
        seed: Draws the shuffles.

    Example:
        >>> round(calibrated_log_likelihood([[0.5, 0.5]] * 4, [0, 1, 0, 1]), 3)
        -0.693
    """
    scores = resplits(*_checked_logs(probs, labels), repeats, seed)
    return float(np.mean([score.log_likelihood for score in scores]))


def resplits(
    log_probs: np.ndarray, labels: np.ndarray, repeats: int = 5, seed: int = 0
) -> list[Resplit]:
    """Two scores for each shuffle: fit on one half and score the other, then swap."""
    if len(labels) < 2 or repeats < 1:
        raise UqflowError("A calibrated log-likelihood needs two rows and one repeat, or more.")
    rng = np.random.default_rng(seed)
    scores = []
    for _ in range(repeats):
        halves = np.array_split(rng.permutation(len(labels)), 2)
        for fitted, scored in (halves, halves[::-1]):
            temperature = best_temperature(log_probs[fitted], labels[fitted])
            score = _log_likelihood(log_probs[scored], labels[scored], temperature)
            scores.append(Resplit(score, temperature))
    return scores


def _checked_logs(probs: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    p, y = checked_predictions(probs, labels)
    return np.log(np.maximum(p, np.finfo(float).tiny)), y


def _log_likelihood(log_probs: np.ndarray, labels: np.ndarray, temperature: float) -> float:
    scaled = (log_probs - log_probs.max(1, keepdims=True)) / temperature
    return float(np.mean(scaled[np.arange(len(labels)), labels] - np.log(np.exp(scaled).sum(1))))


def best_temperature(log_probs: np.ndarray, labels: np.ndarray) -> float:
    """Logits serve as well as log probabilities."""
    from scipy.optimize import brentq

    shifted = log_probs - log_probs.max(1, keepdims=True)
    observed = shifted[np.arange(len(labels)), labels].mean()

    def slope(log_temperature: float) -> float:
        """The log-likelihood's derivative in 1 / T, which rises with T."""
        weights = np.exp(shifted / np.exp(log_temperature))
        return observed - np.mean((weights * shifted).sum(1) / weights.sum(1))

    low, high = np.log([MIN_TEMPERATURE, MAX_TEMPERATURE])
    at_low, at_high = slope(low), slope(high)
    if at_low == at_high:
        return 1.0  # Uniform predictions: no temperature changes them.
    if at_low >= 0:
        return MIN_TEMPERATURE
    if at_high <= 0:
        return MAX_TEMPERATURE
    return float(np.exp(brentq(slope, low, high)))
