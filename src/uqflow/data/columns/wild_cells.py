"""Finding the few cells, such as a 99999 that stands for "unknown", that would ruin a model."""

import numpy as np
import pandas as pd

from uqflow.core.errors import counted
from uqflow.data.columns.schema import Schema

FACTOR, SHARE, MIN_ROWS = 10, 0.01, 20


def is_wild(values: np.ndarray) -> np.ndarray:
    """Up to 1% of the values, if they lie ten times further from the median than any other does.

    A long tail has no such gap, and a column that is nearly all one value has no scale to go by.
    """
    filled = values[~np.isnan(values)]
    if len(filled) < MIN_ROWS:
        return np.zeros(len(values), dtype=bool)
    distances = np.abs(values - np.median(filled))
    ordered = np.sort(distances[~np.isnan(values)])[::-1]
    most = max(1, int(SHARE * len(filled)))
    gaps = np.flatnonzero(ordered[:most] > FACTOR * ordered[1 : most + 1])
    if not len(gaps) or np.count_nonzero(ordered[gaps[-1] + 1 :]) < MIN_ROWS / 2:
        return np.zeros(len(values), dtype=bool)
    return distances >= ordered[gaps[-1]]


def without_wild_cells(
    features: pd.DataFrame, targets: np.ndarray, schema: Schema
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The features with wild cells emptied, the rows whose target is not wild, and warnings."""
    warnings, features = [], features.copy(deep=False)
    for name, column in () if schema.images else features.select_dtypes("number").items():
        if (wild := is_wild(values := column.to_numpy(float))).any():
            warnings.append(_warning(f"Column {name!r}", values, wild, "Taken as missing"))
            features[name] = column.mask(wild)
    wild = np.zeros(len(targets), dtype=bool)
    if targets.dtype.kind == "f" and (wild := is_wild(targets)).any():
        warnings.append(_warning(f"The target {schema.target or 'y'!r}", targets, wild, "Left out"))
    return features, np.flatnonzero(~wild), warnings


def _warning(what: str, values: np.ndarray, wild: np.ndarray, action: str) -> str:
    first, rest = wild.argmax(), values[~wild]
    others = f" and {counted(int(wild.sum()) - 1, 'more such value')}" if wild.sum() > 1 else ""
    return (
        f"{what} has {values[first]:g} in data row {first + 1}{others}, while the rest lie from "
        f"{np.nanmin(rest):g} to {np.nanmax(rest):g}. {action}: check whether it is a mistake."
    )
