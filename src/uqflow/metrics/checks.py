"""Refusing arrays that would give a wrong number rather than an error."""

import numpy as np
from numpy.typing import ArrayLike

from uqflow.core.errors import UqflowError


def checked_predictions(probs: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    p, y = np.asarray(probs, dtype=float), np.asarray(labels)
    if p.ndim != 2 or len(p) == 0 or p.shape[1] < 2 or y.shape != (len(p),):
        raise UqflowError(
            f"Expected probabilities of shape (rows, classes) and one label a row, but got shapes "
            f"{p.shape} and {y.shape}. For two classes, pass both columns."
        )
    if not (np.all(p >= 0) and np.allclose(p.sum(1), 1, atol=1e-3)):
        raise UqflowError(
            "Each row of probabilities must be finite, non-negative and sum to 1. "
            "If these are logits, apply a softmax."
        )
    if y.dtype.kind not in "biuf" or not np.isin(y, np.arange(p.shape[1])).all():
        raise UqflowError(f"Labels must be column numbers from 0 to {p.shape[1] - 1}.")
    return p, y.astype(int)


def checked_scores(scores: ArrayLike, name: str) -> np.ndarray:
    values = np.asarray(scores, dtype=float)
    if values.ndim != 1 or len(values) == 0 or not np.isfinite(values).all():
        raise UqflowError(f"{name} must hold one finite number for each of one or more examples.")
    return values


def checked_numbers(**named: ArrayLike) -> list[np.ndarray]:
    """Arrays as long as the first. A single number serves every row, and an STD is positive."""
    found: list[np.ndarray] = []
    for name, given in named.items():
        is_single = found and np.ndim(given) == 0
        found.append(checked_scores(np.full(len(found[0]), given) if is_single else given, name))
        if len(found[-1]) != len(found[0]):
            raise UqflowError(
                f"{name} has {len(found[-1])} rows, but {next(iter(named))} has {len(found[0])}."
            )
        if name.endswith("std") and found[-1].min() <= 0:
            raise UqflowError(f"{name} must be above 0 in every row.")
    return found


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise UqflowError(f"The level must lie between 0 and 1, as 0.9 does, but it is {level}.")
    return level
