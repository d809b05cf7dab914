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
