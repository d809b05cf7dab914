"""Telling rows that are unlike the training data, whatever the method makes of them."""

import warnings
from typing import Self

import numpy as np

from uqflow.core.threads import one_blas_thread
from uqflow.data.columns.schema import Frozen
from uqflow.metrics.conformal import rank

MAX_CENTRES, ROWS_PER_CENTRE, MAX_ROWS = 64, 10, 5000
FAMILIAR_SHARE = 0.99


class Familiarity(Frozen):
    """A row is unfamiliar if it is further from every cluster than 99% of held-out rows are."""

    centres: list[list[float]]
    radius: float

    @classmethod
    def fit(cls, train: np.ndarray, held_out: np.ndarray) -> Self:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        sample = train[np.random.default_rng(0).permutation(len(train))[:MAX_ROWS]].astype(float)
        count = max(1, min(MAX_CENTRES, len(sample) // ROWS_PER_CENTRE))
        with one_blas_thread(), warnings.catch_warnings():
            # Repeated rows may leave fewer clusters than were asked for, which does no harm.
            warnings.simplefilter("ignore", ConvergenceWarning)
            centres = KMeans(count, random_state=0).fit(sample).cluster_centers_.round(6)
        distances = np.sort(_distances(held_out, centres))
        place = min(rank(len(distances), FAMILIAR_SHARE), len(distances))
        return cls(centres=centres.tolist(), radius=distances[place - 1])

    def is_unfamiliar(self, x: np.ndarray) -> np.ndarray:
        return _distances(x, np.array(self.centres)) > self.radius + 1e-6


def _distances(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    from sklearn.metrics import pairwise_distances_argmin_min

    # scikit-learn limits BLAS here by itself, and in threads may leave it so.
    with one_blas_thread():
        return pairwise_distances_argmin_min(x.astype(float), centres)[1]
