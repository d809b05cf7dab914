"""Free text as hashed terms: its words, runs of letters and whole cells. Nothing is fitted here."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from uqflow.data.columns.concealing import hashed
from uqflow.data.columns.free_text import UNSPACED
from uqflow.data.columns.schema import Column
from uqflow.data.reading.cells import TEXT

HASHES, MOST_PAIRED = 2**31 - 1, 4
NO_CELL = 0


def spaced(texts: pd.Series, longest: int | None) -> pd.Series:
    """Lower-case words with one space between them, and "" for a gap.

    A symbol is a word, and so is each character of a script that has no spaces.
    """
    cells = pc.utf8_slice_codeunits(pa.array(texts.astype(TEXT).fillna("").array), 0, longest)
    cells = pc.replace_substring_regex(pc.utf8_lower(cells), rf"[{UNSPACED}\p{{So}}!?]", r" \0 ")
    cells = pc.replace_substring_regex(cells, r"[^\pL\pM\pN\p{So}!?]+", " ")
    return pd.Series(pd.array(pc.utf8_trim_whitespace(cells), dtype=TEXT))


def counts_of(texts: pd.Series, **how: Any) -> sparse.csr_array:
    """How often each of the `spaced` texts has each term, by its hash. By default, each word."""
    from sklearn.feature_extraction.text import HashingVectorizer

    codes, distinct = pd.factorize(texts)
    vectoriser = HashingVectorizer(
        n_features=HASHES, alternate_sign=False, norm=None, dtype=np.float32, lowercase=False
    ).set_params(**how if "analyzer" in how else how | {"token_pattern": r"\S+"})
    return sparse.csr_array(vectoriser.transform([*distinct, ""]))[codes]


def among(counts: sparse.csr_array, hashes: np.ndarray) -> sparse.csr_array:
    """With a column for each of the rising `hashes`, and none for other terms."""
    places = hashes.searchsorted(counts.indices)
    is_kept = np.r_[hashes, -1][places] == counts.indices
    starts = np.r_[0, is_kept.cumsum()][counts.indptr]
    shape = counts.shape[0], len(hashes)
    return sparse.csr_array((counts.data[is_kept], places[is_kept], starts), shape)


class Terms(NamedTuple):
    """Each part is named after its columns' places. A table without text has none."""

    words: Mapping[str, sparse.csr_array]
    cells: Mapping[str, np.ndarray]
    """The hash of each whole cell, and of two cells together, such as an author and a title."""
    of_texts: frozenset[str]
    """Those of `cells` that hold a free text, and not labels alone."""

    @classmethod
    def of(cls, features: pd.DataFrame, columns: Mapping[str, Column]) -> Self:
        words, cells = {}, {}
        for place, column in columns.items():
            texts = features[column.name]
            if column.words:
                texts = spaced(texts, column.words.longest)
                words[f"{place}/words"] = counts_of(texts, ngram_range=(1, 2))
                if column.words.letters:
                    letters = counts_of(texts, analyzer="char_wb", ngram_range=(3, 4))
                    words[f"{place}/letters"] = letters
            codes, distinct = pd.factorize(texts.mask(texts == ""))
            hashes = [int(each[1:], 16) for each in hashed(distinct, by_meaning=False)]
            cells[place] = np.array([*hashes, NO_CELL], np.int64)[codes]
        for a, b in combinations(list(cells)[:MOST_PAIRED], 2):
            is_filled = (cells[a] != NO_CELL) & (cells[b] != NO_CELL)
            cells[f"{a}+{b}"] = np.where(is_filled, cells[a] + 3 * cells[b], NO_CELL)
        free = {place for place, column in columns.items() if column.kind == "text"}
        return cls(words, cells, frozenset(name for name in cells if free & {*name.split("+")}))

    def take(self, rows: np.ndarray) -> Self:
        words = {name: each[rows] for name, each in self.words.items()}
        return self._replace(words=words, cells={n: each[rows] for n, each in self.cells.items()})
