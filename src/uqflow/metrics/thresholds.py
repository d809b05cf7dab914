"""Split-conformal thresholds (Vovk et al. 2005; Lei et al. 2018), and what they give on arrays.

If new rows are exchangeable with the n calibration rows, a new score is at most the
ceil((n + 1) level)-th smallest of theirs with probability at least `level`. Where groups are
exchangeable and rows are not, each group has one vote, which its rows share (Lee, Barber and
Willett 2023).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from uqflow.core.errors import UqflowError
from uqflow.metrics.checks import checked_level, checked_numbers, checked_predictions

ROUNDING = 1e-9


def rank(count: int, level: float) -> int:
    # 0.56 * 25 is 14.000000000000002 in floating point, and must give 14.
    return max(1, math.ceil((count + 1) * level - ROUNDING))


def needed_for(level: float) -> int:
    """The fewest rows, or groups, that allow a level."""
    return max(1, math.ceil(level / (1 - level) - ROUNDING))


def highest_level(count: int, unseen: float = 0.0) -> float:
    """Rounded down, so that it can be asked for."""
    return math.floor(1e3 * count * (1 - unseen) / (count + 1 - unseen)) / 1e3 if count else 0.0


def require_rows(count: int, level: float) -> None:
    if rank(count, checked_level(level)) > count:
        lower = f"Use a level of at most {highest_level(count)}, or fit"
        raise UqflowError(
            f"A level of {level} needs {needed_for(level)} calibration rows, and this model has "
            f"{count}. {lower if count else 'Fit'} on more data."
        )


def threshold(
    scores: np.ndarray, level: float, groups: np.ndarray | None = None, unseen: float = 0.0
) -> float:
    """Infinite if the level is out of reach. No set holds the share `unseen` of new rows."""
    if not len(scores) or unseen >= 1:
        return math.inf
    order, votes, count = np.argsort(scores), np.ones(len(scores)), len(scores)
    if groups is not None:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        votes, count = 1 / sizes[group], len(sizes)
    place = np.searchsorted(votes[order].cumsum(), level * (count / (1 - unseen) + 1) - ROUNDING)
    return float(scores[order[place]]) if place < len(scores) else math.inf


def conformal_threshold(
    scores: ArrayLike, level: float = 0.9, groups: ArrayLike | None = None
) -> float:
    """The score that a new row stays within, with probability `level`. Infinite if too few.

    Args:
        scores: How badly each held-out row was predicted, by any measure.
        level: The probability, between 0 and 1.
        groups: Each row's group, if the new row will come from a new group.

    Example:
        >>> conformal_threshold(range(1, 20), level=0.9)
        18.0
    """
    (values,) = checked_numbers(scores=scores)
    if groups is not None and np.shape(groups) != values.shape:
        raise UqflowError(f"groups must have one value for each of the {len(values)} scores.")
    return threshold(values, checked_level(level), None if groups is None else np.asarray(groups))


def conformal_sets(
    probs: ArrayLike,
    labels: ArrayLike,
    new_probs: ArrayLike,
    level: float = 0.9,
    per_class: bool = False,
) -> np.ndarray:
    """Sets of classes for new rows, as booleans of shape (rows, classes). None is empty.

    Args:
        probs: The probabilities of held-out rows, of shape (rows, classes).
        labels: Their true classes, as column numbers of `probs`.
        new_probs: The new rows' probabilities.
        level: How often a set should hold the truth.
        per_class: Whether that holds for each class. One with too few rows is in every set.

    Example:
        >>> conformal_sets([[0.7, 0.3]] * 9, [0] * 8 + [1], [[0.6, 0.4], [0.9, 0.1]]).tolist()
        [[True, True], [True, False]]
    """
    p, y = checked_predictions(probs, labels)
    new, _ = checked_predictions(new_probs, np.zeros(np.shape(new_probs)[:1]))
    if new.shape[1] != p.shape[1]:
        raise UqflowError(f"new_probs has {new.shape[1]} classes, but probs has {p.shape[1]}.")
    scores, level = -p[np.arange(len(y)), y], checked_level(level)
    among = [y == label for label in range(p.shape[1])] if per_class else [y >= 0]
    limits = [threshold(scores[rows], level) for rows in among]
    return (-new <= limits) | (new == new.max(1, keepdims=True))


def conformal_intervals(
    y: ArrayLike,
    mean: ArrayLike,
    std: ArrayLike,
    new_mean: ArrayLike,
    new_std: ArrayLike,
    level: float = 0.9,
) -> np.ndarray:
    """Lower and upper bounds for new rows, of shape (rows, 2). Infinite if the rows are too few.

    Args:
        y: The true values of held-out rows.
        mean: Their predicted means.
        std: Their predicted STDs. Give 1 for a model that has none.
        new_mean: The new rows' means.
        new_std: Their STDs.
        level: How often an interval should hold the truth.

    Example:
        >>> conformal_intervals(range(9), 4, 1, [10], [0.5]).tolist()
        [[8.0, 12.0]]
    """
    y, mean, std = checked_numbers(y=y, mean=mean, std=std)
    new_mean, new_std = checked_numbers(new_mean=new_mean, new_std=new_std)
    limit = threshold(np.abs(y - mean) / std, checked_level(level))
    return new_mean[:, None] + limit * new_std[:, None] * [-1, 1]
