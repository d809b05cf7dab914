"""Finding the columns that tell a table's series apart, such as a shop and a product."""

from itertools import combinations

import numpy as np
import pandas as pd

from uqflow.data.columns.encoder import as_numbers

FEWEST_STEPS, DENSE, UNIQUE = 4, 0.5, 0.95
"""A series has so many times on average, fills this share of its span, and seldom repeats one."""
MOST_TRIED, MOST_COLUMNS, ROWS_PER_TREND = 12, 3, 10


def series_columns(features: pd.DataFrame, time: str, y: np.ndarray) -> list[str]:
    """The fewest under which no time repeats or, failing that, one whose labels trend apart."""
    times = np.unique(features[time], return_inverse=True)[1]
    others = features.drop(columns=time).select_dtypes(exclude="datetime")
    labelled = list(others.select_dtypes(exclude="number"))
    whole = [name for name, v in others.select_dtypes("number").items() if (v % 1 == 0).all()]
    codes = {n: pd.factorize(others[n], use_na_sentinel=False)[0] for n in (*labelled, *whole)}
    tried = [name for name, own in codes.items() if own.max() and _is_dense(own, times)]
    for count in range(1, MOST_COLUMNS + 1) if times.max() + 1 < UNIQUE * len(times) else ():
        for names in combinations(tried[:MOST_TRIED], count):
            key = pd.factorize(keys_of(features, list(names)))[0]
            cells = len(np.unique(key * len(times) + times))
            if cells >= UNIQUE * len(times) and _is_dense(key, times):
                return list(names)
    evidence = {name: _own_trends(codes[name], as_numbers(features[time]), y) for name in labelled}
    return [name for name in sorted(evidence, key=evidence.__getitem__)[-1:] if evidence[name] > 0]


def keys_of(features: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """A number for each row's series, which is the same in any table."""
    if not columns:
        return np.zeros(len(features), np.int64)
    hashes = pd.util.hash_pandas_object(features[columns], index=False)
    return hashes.to_numpy().view(np.int64)


def _is_dense(key: np.ndarray, times: np.ndarray) -> bool:
    own = pd.Series(times).groupby(key).agg(["min", "max", "nunique"])
    filled, spans = own["nunique"].sum(), (own["max"] - own["min"] + 1).sum()
    return bool(filled >= max(FEWEST_STEPS * len(own), DENSE * spans))


def _own_trends(codes: np.ndarray, times: np.ndarray, y: np.ndarray) -> float:
    """By how much a line for each label beats parallel lines, under Schwarz's criterion."""
    labels, rows = codes.max() + 1, len(y)
    if not 1 < labels <= rows / ROWS_PER_TREND:
        return 0.0
    t, y = (v - (np.bincount(codes, v) / np.bincount(codes))[codes] for v in (times, y))
    products, squares = np.bincount(codes, t * y), np.bincount(codes, t * t) + 1e-300
    parallel, own = (
        y @ y - products.sum() ** 2 / squares.sum(),
        y @ y - (products**2 / squares).sum(),
    )
    if min(parallel, own) <= 0:
        return float(parallel > 0)
    return rows * np.log(parallel / own) - (labels - 1) * np.log(rows)
