"""OOD scores that need no model. Each takes the training inputs, and gives a function of rows."""

from collections.abc import Callable

import numpy as np

from uqflow.core.progress import track
from uqflow.data.dataset import Facts

Scorer = Callable[[np.ndarray], np.ndarray]
"""One number for each row, higher if it is more unusual."""
ROWS_AT_ONCE = 256


def nearest_input(train: np.ndarray, facts: Facts) -> Scorer:
    """The Euclidean distance to the nearest training input."""
    # Pixels share one range. A table's columns need not, and the small ones would be rounded away.
    centre = train.mean(0, np.float64).astype(np.float32 if facts.image_shape else np.float64)
    centred = train - centre
    half_squares = np.einsum("ij,ij->i", centred, centred) / 2

    def distances(x: np.ndarray) -> np.ndarray:
        # The product only finds the neighbour, since its rounding would swamp small distances.
        closeness = (x - centre) @ centred.T
        closeness -= half_squares
        return np.linalg.norm(x.astype(np.float64) - train[closeness.argmax(1)], axis=1)

    def score(x: np.ndarray) -> np.ndarray:
        starts = track(range(0, len(x), ROWS_AT_ONCE), "batch")
        return np.concatenate([distances(x[start : start + ROWS_AT_ONCE]) for start in starts])

    return score


def mean_brightness(train: np.ndarray, facts: Facts) -> Scorer:
    """How far an image's mean pixel lies from the training images' median, in either direction."""
    # In double precision the sum is exact, so an image ties with its mirror image.
    typical = np.median(train.mean(1, np.float64))
    return lambda x: np.abs(x.mean(1, np.float64) - typical)
