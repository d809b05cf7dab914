"""A predicted distribution of a number, held as each row's quantiles at fixed levels.

The levels are those of evenly spaced normal scores z. A quantile is linear in z between them and
beyond them, so a Gaussian is held exactly, and skewed or lumpy shapes closely.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from uqflow.core.errors import UqflowError

Z = np.linspace(-3.5, 3.5, 29)
LEVELS = ndtr(Z)
WEIGHTS = np.exp(-(Z**2) / 2) / np.exp(-(Z**2) / 2).sum()
"""The share of the distribution that each quantile stands for."""
MEDIAN = len(Z) // 2


def checked_levels(levels: ArrayLike) -> np.ndarray:
    values = np.ravel(np.asarray(levels, dtype=float))
    if not (len(values) and np.all((values > 0) & (values < 1))):
        raise UqflowError(
            f"Each level must lie between 0 and 1, as 0.05 does, but they are {values.tolist()}."
        )
    return values


def at(quantiles: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The quantiles at other normal scores, as (rows, len(z))."""
    return interpolate(z[None], Z[None], quantiles)


def normal_scores(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The z at which each row's quantile is its y, so that the CDF is Phi(z)."""
    return interpolate(y[:, None], quantiles, Z[None])[:, 0]


def interpolate(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.interp` for each row, continued along the end segments. A single row serves all."""
    if len(knots) == 1:
        left = knots[0, 1:-1].searchsorted(x, "right")
    else:
        left = (x[..., None] >= knots[:, None, 1:-1]).sum(-1)
    rows = [np.arange(len(each))[:, None] for each in (knots, values)]
    x0, x1 = knots[rows[0], left], knots[rows[0], left + 1]
    y0, y1 = values[rows[1], left], values[rows[1], left + 1]
    return y0 + (x - x0) / (x1 - x0) * (y1 - y0)


def between(anchors: np.ndarray, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """`np.interp` for each column of `rows`, which has a row for each anchor."""
    x = np.minimum(np.maximum(x, anchors[0]), anchors[-1])
    left = anchors[1:].searchsorted(x, "right")
    right = np.minimum(left + 1, len(anchors) - 1)
    slopes = (rows[right] - rows[left]) / (anchors[right] - anchors[left] + (left == right))[
        :, None
    ]
    return slopes * (x - anchors[left])[:, None] + rows[left]


def spread(quantiles: np.ndarray) -> np.ndarray:
    """The STD of a Gaussian with the same central 68%."""
    return at(quantiles, np.array([-1.0, 1.0])) @ [-0.5, 0.5]


def moments(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the STD."""
    mean = quantiles @ WEIGHTS
    return mean, np.sqrt((quantiles - mean[:, None]) ** 2 @ WEIGHTS / (Z**2 @ WEIGHTS))


def widened(quantiles: np.ndarray, std: np.ndarray) -> np.ndarray:
    """As if Gaussian noise were added: exactly so for a Gaussian, and keeping any skew.

    `std` has a column for both sides of the median, or one for each.
    """
    median, sides = quantiles[:, MEDIAN, None], np.where(Z < 0, std[:, :1], std[:, -1:])
    wider = median + np.sign(Z) * np.hypot(quantiles - median, sides * Z)
    return np.where(sides > 0, wider, quantiles)


def crps(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Twice the pinball loss, averaged over all levels."""
    errors = y[:, None] - quantiles
    return 2 * (errors * (LEVELS - (errors < 0))) @ WEIGHTS


def of_sample(values: np.ndarray) -> np.ndarray:
    """A sample's quantiles. Past the levels that it can show, they go on as a Gaussian's would."""
    known = np.clip(Z, *np.array([-1, 1]) * ndtri(max(0.5, 1 - 2 / (len(values) + 1))))
    return np.quantile(values, ndtr(known), method="weibull") + (Z - known) * values.std()
