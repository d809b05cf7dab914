"""Telling in-distribution examples, the positives, from OOD ones by a confidence score.

scikit-learn is imported on use, so that jobs which only read scores start without it.
"""

import numpy as np
from numpy.typing import ArrayLike

from uqflow.metrics.checks import checked_scores


def ood_auroc(in_confidence: ArrayLike, out_confidence: ArrayLike) -> float:
    """The chance that an in-distribution example scores above an OOD one; a tie counts half.

    Args:
        in_confidence: One score for each in-distribution example; higher is more confident.
        out_confidence: The same for each out-of-distribution example.

    Example:
        >>> ood_auroc([0.9, 0.8], [0.85, 0.3])
        0.75
    """
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(*_labelled(in_confidence, out_confidence)))


def ood_aupr(in_confidence: ArrayLike, out_confidence: ArrayLike) -> float:
    """Average precision."""
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(*_labelled(in_confidence, out_confidence)))


def fpr95(in_confidence: ArrayLike, out_confidence: ArrayLike) -> float:
    """The share of OOD examples accepted at the highest threshold that keeps 95% of the others."""
    from sklearn.metrics import roc_curve

    accepted, kept, _ = roc_curve(
        *_labelled(in_confidence, out_confidence), drop_intermediate=False
    )
    return float(accepted[np.argmax(kept >= 0.95)])


def _labelled(in_confidence: ArrayLike, out_confidence: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    inside = checked_scores(in_confidence, "in_confidence")
    scores = np.r_[inside, checked_scores(out_confidence, "out_confidence")]
    return np.arange(len(scores)) < len(inside), scores
