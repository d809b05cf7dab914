"""Warn of a feature that gives the target away on its own."""

import numpy as np
import pandas as pd

from uqflow.core.settings import Task
from uqflow.core.spelling import can_set, setting
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.words import among, counts_of, spaced

_SAMPLE_ROWS = 5_000
# With fewer rows, or fewer rows a category, a perfect match happens by chance.
_FEWEST_ROWS = 20
_ROWS_PER_CATEGORY = 5
# A feature leaks if it leaves less than this share of a constant guess's error.
_ERROR_LEFT = 0.01
_MOST_VALUES, _LONGEST_TEXT = 100, 2000
Coded = tuple[np.ndarray, np.ndarray]
"""Each value's place among the distinct ones, and the count of each of those."""


def leak_warnings(features: pd.DataFrame, targets: np.ndarray, schema: Schema) -> list[str]:
    task = schema.task
    assert task
    # Shuffling also stops a file sorted by class from ordering tied values by class.
    rows = np.random.default_rng(0).permutation(len(features))[:_SAMPLE_ROWS]
    how = f" with {setting('ignore')}" if can_set("ignore") else " of X"
    known = _coded(targets := targets[rows])
    worded = {each.name for each in schema.inputs if each.words}
    return [
        f"Column {name!r} predicts the target almost perfectly, so it may leak the answer. "
        f"Leave it out{how} unless it is known before the target is."
        for name, values in features.iloc[rows].items()
        if _leaks(values, targets, known, task)
        or (name in worded and _tells(values.dropna(), targets[values.notna()], task))
    ]


def _tells(texts: pd.Series, targets: np.ndarray, task: Task) -> bool:
    """Whether texts quote the target's number, or have a word for each of its values."""
    from sklearn.tree import DecisionTreeClassifier

    known = kinds, sizes = _coded(targets)
    if len(texts) < _FEWEST_ROWS or len(sizes) < 2:
        return False
    if task == "regression" and _quotes(texts, targets):
        return True
    if len(sizes) > min(_MOST_VALUES, len(texts) / _ROWS_PER_CATEGORY / 2):
        return False
    counts = counts_of(spaced(texts, _LONGEST_TEXT))
    hashes, uses = np.unique(counts.indices, return_counts=True)
    if not (words := among(counts, hashes[uses >= _ROWS_PER_CATEGORY]).sign()).nnz:
        return False
    words.indices, words.indptr = words.indices.astype(np.int32), words.indptr.astype(np.int32)
    tree = DecisionTreeClassifier(max_leaf_nodes=len(sizes), random_state=0).fit(words, kinds)
    return _leaks(pd.Series(tree.apply(words)), targets, known, task)


def _quotes(texts: pd.Series, targets: np.ndarray) -> bool:
    plain = texts.str[:_LONGEST_TEXT].str.replace(r"(\d),(\d\d\d)", r"\1\2", regex=True)
    found = plain.reset_index(drop=True).str.findall(r"\d+(?:\.\d+)?").explode().dropna()
    rows, numbers = found.index.to_numpy(), found.to_numpy(float)

    def share(values: np.ndarray) -> float:
        is_near = np.abs(numbers - np.abs(values[rows])) <= _ERROR_LEFT * values.std()
        return len(np.unique(rows[is_near])) / len(values)

    # A text that is full of numbers has another row's target too.
    return 1 - share(targets) < _ERROR_LEFT * (1 - share(np.roll(targets, 1)))


def _leaks(column: pd.Series, targets: np.ndarray, known: Coded, task: Task) -> bool:
    is_ordered, filled = column.dtype.kind in "fM", ~pd.isna(column.array)
    values = (column.to_numpy() if is_ordered else pd.factorize(column)[0])[filled]
    (codes, counts), targets = _coded(values), targets[filled]
    kinds, sizes = known if filled.all() else _coded(targets)
    if len(values) < _FEWEST_ROWS or len(counts) < 2 or len(sizes) < 2:
        return False
    repeats = len(counts) <= len(values) / _ROWS_PER_CATEGORY
    if task == "regression":
        if repeats:
            within = targets - (np.bincount(codes, targets) / counts)[codes]
            if within.var() < _ERROR_LEFT * targets.var():
                return True
        # Ranks catch a logarithm of the target too. Their bar is higher, because an honest
        # physical law can also put rows in nearly the right order.
        return is_ordered and bool(
            _unexplained(_ranks(codes, counts), _ranks(kinds, sizes)) < _ERROR_LEFT / 10
            or (values.dtype.kind == "f" and _unexplained(values, targets) < _ERROR_LEFT)
        )

    errors = guessing_errors = len(targets) - sizes.max()
    if guessing_errors < _ROWS_PER_CATEGORY:
        return False
    if repeats:
        cells = np.bincount(codes * len(sizes) + kinds, minlength=len(counts) * len(sizes))
        errors = len(targets) - cells.reshape(len(counts), -1).max(1).sum()
    elif is_ordered:
        # Thresholds separate the classes if, in the feature's order, each class is one run.
        in_order = kinds[np.argsort(codes, kind="stable")]
        errors = (np.count_nonzero(np.diff(in_order)) + 1 - len(sizes)) / 2
    return bool(errors < _ERROR_LEFT * guessing_errors)


def _coded(values: np.ndarray) -> Coded:
    return np.unique(values, return_inverse=True, return_counts=True)[1:]


def _ranks(codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (counts.cumsum() - counts / 2)[codes]


def _unexplained(values: np.ndarray, targets: np.ndarray) -> float:
    a, b = ((each - each.mean()) / np.ptp(each) for each in (values, targets))
    return float(1 - (a @ b) ** 2 / (a @ a) / (b @ b))
