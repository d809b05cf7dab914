"""The words that a column's texts have in common, by which to notice texts of another kind."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from uqflow.data.columns.concealing import CROWD
from uqflow.data.columns.schema import Frozen
from uqflow.data.columns.words import among, counts_of, spaced

MOST_WORDS, MOST_ROWS, LONGEST = 1000, 5000, 1000
STRANGE = 0.25
"""A text is strange below this part of the usual share of common words."""


class Wording(Frozen):
    common: list[int]
    """Their hashes. Each is in CROWD different texts at least, and in as many groups."""
    floor: float
    strange: tuple[int, int]
    """So many of so many ordinary texts have a share of common words below the floor."""

    @classmethod
    def fit(cls, values: pd.Series, groups: np.ndarray | None) -> Self:
        filled = np.flatnonzero(values.notna())
        rows = np.random.default_rng(0).permutation(filled)[:MOST_ROWS]
        counts = counts_of(texts := spaced(values.iloc[rows], LONGEST))
        hashes = np.unique(counts.indices)
        counts = among(counts, hashes)
        holders = _holders(counts, pd.factorize(texts)[0])
        if groups is not None:
            holders = np.minimum(holders, _holders(counts, groups[rows]))
        least = max(CROWD, np.sort(holders)[::-1][MOST_WORDS:].max(initial=0) + 1)
        # A row's own use of a word does not count, as a new row's would not.
        shares = counts @ (holders > least) / np.maximum(counts.sum(1), 1)
        floor = round(STRANGE * float(np.median(shares)), 3) if len(rows) else 0.0
        strange = int(np.sum(shares < floor)), len(rows)
        return cls(common=hashes[holders >= least].tolist(), floor=floor, strange=strange)

    def are_strange(self, values: pd.Series) -> np.ndarray:
        """A gap is not."""
        counts = counts_of(spaced(values, LONGEST))
        shares = among(counts, np.array(self.common, int)).sum(1) / np.maximum(counts.sum(1), 1)
        return (shares < self.floor) & values.notna().to_numpy()


def _holders(counts: sparse.csr_array, units: np.ndarray) -> np.ndarray:
    """How many different units have each word."""
    rows, words = counts.nonzero()
    pairs = np.unique(units[rows].astype(np.int64) * counts.shape[1] + words)
    return np.bincount(pairs % max(1, counts.shape[1]), minlength=counts.shape[1])
