"""The readings of the HybridBNN paper's "STD", and a scale to show them on."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

from uqflow.report.results import Entry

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
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def mean_auroc(entry: Entry, std: str) -> float:
    return float(entry.score(f"auroc_{std}", entry.experiment.first_ood).mean())


def log_range(stds: Sequence[np.ndarray]) -> tuple[float, float]:
    """It reaches the largest value, and holds two powers of ten to put ticks at."""
    largest = max(float(values.max()) for values in stds) or 1.0
    # A saturated softmax has an STD of zero.
    smallest = max(min(float(values.min()) for values in stds), largest / 10**MOST_DECADES)
    top_tick = max(math.floor(math.log10(largest)), math.floor(math.log10(smallest)) + 1)
    return min(smallest, 10.0 ** (top_tick - 1)), max(largest, 10.0**top_tick)


def tick_powers_of_ten(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(numticks=4))
    axis.set_major_formatter(lambda x, _: "10" + str(round(math.log10(x))).translate(SUPERSCRIPTS))
    axis.set_minor_locator(NullLocator())
