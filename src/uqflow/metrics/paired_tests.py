"""Whether two methods differ, over the seeds or splits that they share."""

import math
from collections.abc import Sequence

import numpy as np


def paired_p(gaps: np.ndarray, overlap: float = 0.0) -> float | None:
    """Student's two-sided test of their mean. One gap gives none.

    Splits of one table share their training rows, so their gaps are not independent. `overlap`,
    the test rows over the training rows, allows for that (Nadeau and Bengio 2003).
    """
    from scipy.special import stdtr

    if (count := len(gaps)) < 2:
        return None
    # Seeds that all agree, as methods without randomness make them, are one observation.
    if np.ptp(gaps) <= 1e-6 * np.abs(gaps).max():
        return None
    error = math.sqrt(gaps.var(ddof=1) * (1 / count + overlap))
    return float(2 * stdtr(count - 1, -abs(gaps.mean()) / error))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Each adjusted so that the chance of any false finding among them is held at its level."""
    known = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(known):
        highest = adjusted[index] = min(1.0, max(highest, (len(known) - place) * p))
    return adjusted
