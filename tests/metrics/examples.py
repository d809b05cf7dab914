"""Predictions to score: simulated ones, and hypothesis's awkward ones."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def simulated(rows, temperature=1.0, classes=4, seed=0):
    """Probabilities, and labels for which they are calibrated once scaled by `temperature`."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.standard_normal((rows, classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    return softmax(logits * temperature, axis=1), labels


@st.composite
def predictions(draw):
    """Ratios of small counts, which often tie, hit a bin's edge, or are exactly 0 or 1."""
    rows, classes = draw(st.integers(2, 20)), draw(st.integers(2, 4))
    counts = draw(arrays(int, (rows, classes), elements=st.integers(0, 5), fill=st.nothing()))
    counts[counts.sum(1) == 0] = 1
    labels = draw(arrays(int, rows, elements=st.integers(0, classes - 1), fill=st.nothing()))
    return counts / counts.sum(1, keepdims=True), labels
