"""Telling in-distribution examples, the positives, from OOD ones by a confidence score.

These agree with scikit-learn's, which takes 3 s to import: more than a whole scoring job.
"""

import numpy as np
from numpy.typing import ArrayLike

from uqflow.metrics.checks import checked_scores


def ood_auroc(in_confidence: ArrayLike, out_confidence: ArrayLike) -> float:
    """The chance that an in-distribution example scores above an OOD one; a tie counts half."""
    inside, outside = _counts_at_or_above(in_confidence, out_confidence)
    return float(np.trapezoid(np.r_[0, inside / inside[-1]], np.r_[0, outside / outside[-1]]))


def ood_aupr(in_confidence: ArrayLike, out_confidence: ArrayLike) -> float:
    """Average precision."""
    inside, outside = _counts_at_or_above(in_confidence, out_confidence)
    return float(np.diff(inside, prepend=0) @ (inside / (inside + outside)) / inside[-1])


def fpr95(in_confidence: ArrayLike, out_confidence: ArrayLike) -> float:
    """The share of OOD examples accepted at the highest threshold that keeps 95% of the others."""
    inside, outside = _counts_at_or_above(in_confidence, out_confidence)
    return float(outside[np.argmax(100 * inside >= 95 * inside[-1])] / outside[-1])


def _counts_at_or_above(
    in_confidence: ArrayLike, out_confidence: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """How many of each set reach each distinct score, from the highest score down."""
    inside = np.sort(checked_scores(in_confidence, "in_confidence"))
    outside = np.sort(checked_scores(out_confidence, "out_confidence"))
    thresholds = np.union1d(inside, outside)[::-1]
    return (
        len(inside) - np.searchsorted(inside, thresholds),
        len(outside) - np.searchsorted(outside, thresholds),
    )
