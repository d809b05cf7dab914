"""Split-conformal thresholds (Vovk et al. 2005; Lei et al. 2018).

If new rows are exchangeable with the n calibration rows, a new score is at most the
ceil((n + 1) level)-th smallest of theirs with probability at least `level`. Where groups are
exchangeable and rows are not, each group has one vote, which its rows share (Lee, Barber and
Willett 2023).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from uqflow.core.errors import UqflowError
from uqflow.metrics.checks import checked_level, checked_numbers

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
