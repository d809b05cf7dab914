"""Split-conformal sets and intervals (Vovk et al. 2005; Lei et al. 2018).

If new rows are exchangeable with the n calibration rows, a new score is at most the
ceil((n + 1) level)-th smallest of theirs with probability at least `level`.
"""

import math
from collections.abc import Sequence

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.metrics.quantiles import Support, at
from uqflow.metrics.scoring import Summaries, uncertainties

ROUNDING = 1e-9


def scores(summaries: Summaries, y: np.ndarray, support: Support | None = None) -> np.ndarray:
    """How badly each row was predicted.

    For a class it is -log p(y). For a number it is the least z at which the quantiles at -z and z
    hold y (Chernozhukov et al. 2021) or, with no `support`, the error in predictive STDs.
    """
    if "log_probs" in summaries:
        return -summaries["log_probs"][np.arange(len(y)), y]
    if support is None:
        return np.abs(y - summaries["mean"]) / uncertainties(summaries)["total_std"]
    return np.abs(np.clip(0, *support.cell(summaries["quantiles"], y))) + ROUNDING


def rank(count: int, level: float) -> int:
    # 0.56 * 25 is 14.000000000000002 in floating point, and must give 14.
    return max(1, math.ceil((count + 1) * level - ROUNDING))


def threshold(calibration: Sequence[float] | np.ndarray, level: float) -> float:
    if not 0 < level < 1:
        raise UqflowError(f"The level must lie between 0 and 1, as 0.9 does, but it is {level}.")
    count = len(calibration)
    if rank(count, level) > count:
        needed = math.ceil(level / (1 - level) - ROUNDING)
        lower = f"Use a level of at most {math.floor(1e3 * count / (count + 1)) / 1e3}, or fit"
        raise UqflowError(
            f"A level of {level} needs {needed} calibration rows, and this model has {count}. "
            f"{lower if count else 'Fit'} on more data."
        )
    return float(np.sort(calibration)[rank(count, level) - 1])


def label_sets(summaries: Summaries, limit: float) -> np.ndarray:
    """(rows, classes) of bool. The likeliest class is always in, so no set is empty."""
    log_probs = summaries["log_probs"]
    return (-log_probs <= limit) | (log_probs == log_probs.max(1, keepdims=True))


def intervals(summaries: Summaries, limit: float, support: Support | None = None) -> np.ndarray:
    if support:
        return support.snap(at(summaries["quantiles"], np.array([-limit, limit])))
    half_widths = limit * uncertainties(summaries)["total_std"]
    return summaries["mean"][:, None] + half_widths[:, None] * [-1, 1]
