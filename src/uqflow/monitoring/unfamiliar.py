"""Telling rows that are unlike the training data, whatever the method makes of them, and why."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from uqflow.predictor.familiarity import used_columns
from uqflow.predictor.saved.manifest import Manifest


def unfamiliar_rows(manifest: Manifest, features: pd.DataFrame) -> pd.DataFrame:
    """Whether each row is `unfamiliar`, with the `column` and the `reason`, or else ""."""
    familiarity, encoder = manifest.familiarity, manifest.preprocessing.encoder
    column, reason = np.full((2, len(features)), "", dtype=object)
    for rows, name, why in _by_single_columns(manifest, features):
        rows = rows & (reason == "")
        column[rows], reason[rows] = name, why
    x = encoder.transform(features)
    far = np.flatnonzero((familiarity.apart(x) > 0) & (reason == ""))
    reason[far] = "far from the training rows"
    if len(far) and encoder.columns:
        squares = pd.DataFrame(familiarity.offsets(x[far]).T ** 2)
        column[far] = squares.groupby(encoder.owners).sum().idxmax()
    return pd.DataFrame({"unfamiliar": reason != "", "column": column, "reason": reason})


def _by_single_columns(
    manifest: Manifest, features: pd.DataFrame
) -> Iterator[tuple[np.ndarray, str, str]]:
    """The plainest reasons first."""
    usual, encoder = manifest.familiarity.columns, manifest.preprocessing.encoder
    used = features[used_columns(encoder)]
    if used.shape[1] > 1:
        most = usual.most_gaps if usual else used.shape[1] - 1
        yield used.isna().sum(axis=1).to_numpy() > most, "", "most or all values are missing"
    for name, (floor, low, high, ceiling) in usual.ranges.items() if usual else ():
        values, span = features[name].to_numpy(), f"the usual range, {low:g} to {high:g}"
        yield values < floor, name, f"far below {span}"
        yield values > ceiling, name, f"far above {span}"
    for name, is_mistake in encoder.past_fences(features).items():
        yield is_mistake, name, "like the mistakes in training, and taken as missing"
    for name, is_new in encoder.new_categories(features).items():
        if not (usual and name in usual.open):
            yield is_new.to_numpy(), name, "a category that no training row had"
    for name, is_gap in encoder.new_gaps(features).items() if manifest.flags_new_gaps else ():
        yield is_gap.to_numpy(), name, "missing, which it never was in training"
