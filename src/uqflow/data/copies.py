"""Telling copies of a row from the repeats that a table of few values has by chance."""

import hashlib
from typing import Self

import numpy as np
import pandas as pd

from uqflow.core.errors import counted
from uqflow.data.columns.schema import Frozen

CHANCE = 0.01
"""A repeat is natural if columns drawn independently would give that row again so often."""
HEAP_SHARE, HEAP_FACTOR = 0.05, 10
"""So is one that fills this share of the table, and is this many times commoner than most rows."""
FEWEST_DISTINCT = 10
KEPT_HASHES, MOSTLY_UNIQUE = 200, 0.9
HASH_BITS, SPARE_BITS = 52, 5
FEWEST_MATCHES, MATCHING_SHARE = 5, 0.3


def find_copies(
    features: pd.DataFrame, targets: np.ndarray, *splitters: np.ndarray | None
) -> np.ndarray | None:
    """For each row, the number of the first that it is a copy of, or its own. None without copies.

    Rows are copies if their features are equal, or else if features and target are. Rows of
    different groups or times, which are the `splitters`, are not.
    """
    if (features.dtypes == np.uint8).all():
        # A large set of images would take many times its size as codes.
        sums = b"".join(hashlib.sha256(row.tobytes()).digest() for row in features.to_numpy())
        features = pd.DataFrame(np.frombuffer(sums, np.int64).reshape(len(features), 4))
    given = [each for each in splitters if each is not None]
    columns = [values for _, values in features.items()] + list(map(pd.Series, given))
    # The rows of a group, or of one of many labels, may well share all their features.
    attempts = [] if len(targets) and (given or _follow_a_label(features)) else [columns]
    attempts += [[*columns, pd.Series(targets)]] if len(targets) else []
    own = firsts = np.arange(len(features))
    for attempt in attempts:
        firsts = np.minimum(firsts, _firsts(attempt))
    return None if np.array_equal(firsts, own) else firsts


def _follow_a_label(features: pd.DataFrame) -> bool:
    """Whether one column of recurring labels all but settles the others."""
    most = features.select_dtypes(exclude=["number", "datetime"]).nunique().max()
    return bool(most <= len(features) / 2 and len(np.unique(_hashes(features))) <= 2 * most)


def _firsts(columns: list[pd.Series]) -> np.ndarray:
    own = np.arange(rows := len(columns[0]))
    pattern = np.zeros(rows, np.int64)
    for values in columns:
        pattern = pd.factorize(pattern * rows + _codes(values))[0]
        if pattern.max() == rows - 1:
            return own
    _, first, counts = np.unique(pattern, return_index=True, return_counts=True)
    log_chance = np.log(len(first)) + _log_chances([_codes(each.iloc[first]) for each in columns])
    is_heap = counts >= max(HEAP_SHARE * rows, HEAP_FACTOR * np.median(counts))
    is_natural = (log_chance >= np.log(CHANCE)) | is_heap
    # Where most repeats are natural, so are the rest: real columns are not independent.
    if len(first) < FEWEST_DISTINCT or is_natural[counts > 1].mean() > 0.5:
        return own
    return np.where(is_natural[pattern], own, first[pattern])


def _log_chances(columns: list[np.ndarray]) -> np.ndarray:
    """Of drawing each distinct row. A column of many labels often settles others, as a shop does
    its town, so they are taken as independent only given that one.
    """
    rows = len(columns[0])
    recurring = [codes for codes in columns if codes.max() < rows / 2]
    anchor = max(recurring, key=np.max, default=np.arange(rows))
    others, total = np.bincount(anchor)[anchor] - 1, np.zeros(rows)
    for codes in columns:
        chance = (np.bincount(codes)[codes] - 0.5) / (rows - 0.5)
        if codes is not anchor:
            pairs = pd.factorize(anchor * rows + codes)[0]
            chance = np.maximum(chance, (np.bincount(pairs)[pairs] - 1) / (others + 1))
        total += np.log(chance)
    return total


def _codes(values: pd.Series) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def distinct_rows(copies: np.ndarray | None) -> np.ndarray | slice:
    """One row for each set of copies."""
    return slice(None) if copies is None else np.unique(copies, return_index=True)[1]


def copies_warnings(copies: np.ndarray | None, parts: np.ndarray | None = None) -> list[str]:
    """`parts` are those of a split that the user gave, which is kept as it is."""
    if copies is None:
        return []
    repeated = np.flatnonzero(copies != np.arange(len(copies)))
    effect = "Copies stay on one side of every split, and count once in sizing sets and intervals."
    if parts is not None:
        is_test = parts == "test"
        if leaked := int(np.isin(copies[is_test], copies[~is_test]).sum()):
            effect = (
                f"The given split has copies of {counted(leaked, 'test row')} outside the test "
                "set, so test scores will look too good. Remove them from one side."
            )
    return [
        f"The table has {counted(len(repeated), 'duplicate row')}, which leaves "
        f"{len(copies) - len(repeated):,} distinct ones: data row {repeated[0] + 1} repeats row "
        f"{copies[repeated[0]] + 1}. {effect}"
    ]


class Fingerprints(Frozen):
    """A few of a table's hashes, by which to notice that supposedly new rows are its own."""

    lowest: list[int] = []  # noqa: RUF012
    """The lowest hashes, which are a random sample. None where rows often repeat by chance."""
    dropped_bits: int = 0
    """So many that one row in 50 or so matches by chance, and no row can be told from its hash."""

    @classmethod
    def of(cls, features: pd.DataFrame) -> Self:
        hashes, counts = np.unique(_hashes(features), return_counts=True)
        is_telling = np.mean(counts == 1) >= MOSTLY_UNIQUE
        bits = HASH_BITS - SPARE_BITS - len(hashes).bit_length()
        lowest = (hashes[:KEPT_HASHES] >> bits).tolist()
        return cls(lowest=lowest if is_telling else [], dropped_bits=bits)

    def are_in(self, features: pd.DataFrame) -> bool:
        if not self.lowest:
            return False
        hashes = np.unique(_hashes(features)) >> self.dropped_bits
        sampled = hashes[hashes <= self.lowest[-1]]
        matches = np.isin(sampled, self.lowest).sum()
        return bool(matches >= max(FEWEST_MATCHES, MATCHING_SHARE * len(sampled)))


def _hashes(features: pd.DataFrame) -> np.ndarray:
    """Short enough for any reader of JSON to keep whole."""
    hashes = pd.util.hash_pandas_object(features, index=False).to_numpy()
    return (hashes >> (64 - HASH_BITS)).astype(np.int64)
