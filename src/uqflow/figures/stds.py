"""The readings of the HybridBNN paper's "STD", and a scale to show them on."""

import math
from collections.abc import Sequence

import numpy as np

STD_NAMES = {
    "std": "STD of the mean",
    "prob_std": "STD of probabilities",
    "logit_std": "STD of logits",
}
BOTH_READINGS = (
    "The paper does not say what its STD is taken over. Panels with its labels take it over "
    "probabilities, and those with a star over logits. Both are across draws of the weights, "
    "averaged over classes."
)
MOST_DECADES = 6


def log_range(stds: Sequence[np.ndarray]) -> tuple[float, float]:
    """Whole decades that reach the largest value. A saturated softmax has an STD of zero."""
    smallest = min(float(values.min()) for values in stds)
    top = math.ceil(math.log10(max(float(values.max()) for values in stds) or 1))
    bottom = math.floor(math.log10(max(smallest, 10.0 ** (top - MOST_DECADES))))
    return 10.0 ** min(bottom, top - 1), 10.0**top
