"""Warn of a feature that gives the target away on its own."""

import numpy as np
import pandas as pd

from uqflow.core.settings import Task
from uqflow.core.spelling import can_set, setting

_SAMPLE_ROWS = 5_000
# With fewer rows, or fewer rows a category, a perfect match happens by chance.
_FEWEST_ROWS = 20
_ROWS_PER_CATEGORY = 5
# A feature leaks if it leaves less than this share of a constant guess's error.
_ERROR_LEFT = 0.01


def leak_warnings(features: pd.DataFrame, targets: np.ndarray, task: Task) -> list[str]:
    # Shuffling also stops a file sorted by class from ordering tied values by class.
    rows = np.random.default_rng(0).permutation(len(features))[:_SAMPLE_ROWS]
    how = f" with {setting('ignore')}" if can_set("ignore") else " of X"
    return [
        f"Column {name!r} predicts the target almost perfectly, so it may leak the answer. "
        f"Leave it out{how} unless it is known before the target is."
        for name, values in features.iloc[rows].reset_index(drop=True).items()
        if _leaks(values, pd.Series(targets[rows]), task)
    ]


def _leaks(values: pd.Series, targets: pd.Series, task: Task) -> bool:
    values, targets = values.dropna(), targets[values.notna()]
    distinct = values.nunique()
    if len(values) < _FEWEST_ROWS or distinct < 2 or targets.nunique() < 2:
        return False
    repeats = distinct <= len(values) / _ROWS_PER_CATEGORY
    is_ordered = values.dtype.kind in "fM"
    if task == "regression":
        if repeats:
            within = targets - targets.groupby(values).transform("mean")
            if within.var() < _ERROR_LEFT * targets.var():
                return True
        # Ranks catch a logarithm of the target too. Their bar is higher, because an honest
        # physical law can also put rows in nearly the right order.
        return is_ordered and bool(
            _unexplained(values.rank(), targets.rank()) < _ERROR_LEFT / 10
            or (values.dtype.kind == "f" and _unexplained(values, targets) < _ERROR_LEFT)
        )

    guessing_errors = len(targets) - targets.value_counts().max()
    if guessing_errors < _ROWS_PER_CATEGORY:
        return False
    errors = guessing_errors
    if repeats:
        errors = len(targets) - targets.groupby(values).value_counts().groupby(level=0).max().sum()
    elif is_ordered:
        # Thresholds separate the classes if, in the feature's order, each class is one run.
        in_order = targets.to_numpy()[np.argsort(values.to_numpy(), kind="stable")]
        errors = (np.count_nonzero(np.diff(in_order)) + 1 - targets.nunique()) / 2
    return bool(errors < _ERROR_LEFT * guessing_errors)


def _unexplained(values: pd.Series, targets: pd.Series) -> float:
    return float(1 - values.corr(targets) ** 2)
