"""Telling rows that are unlike the training data, whatever the method makes of them, and why."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from uqflow.predictor.familiarity import OFTEN_NEW
from uqflow.predictor.members import Inputs
from uqflow.predictor.saved.manifest import Manifest


def unfamiliar_rows(manifest: Manifest, features: pd.DataFrame) -> pd.DataFrame:
    """Whether each row is `unfamiliar`, with the `column` and the `reason`."""
    column, reason = unfamiliar_inputs(manifest, Inputs.of(manifest.preprocessing, features))
    return pd.DataFrame({"unfamiliar": reason != "", "column": column, "reason": reason})


def unfamiliar_inputs(manifest: Manifest, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """The column that is most to blame for each row, and the reason. Both are "" if it is usual."""
    familiarity, encoder = manifest.familiarity, manifest.preprocessing.encoder
    column, reason = np.full((2, len(inputs.x)), "", dtype=object)
    for rows, name, why in _by_single_columns(manifest, inputs):
        if np.count_nonzero(rows):
            rows = rows & (reason == "")
            column[rows], reason[rows] = name, why
    far = np.flatnonzero((familiarity.apart(inputs.x) > 0) & (reason == ""))
    reason[far] = "far from the training rows"
    if len(far) and encoder.columns:
        names, owners = np.unique(encoder.owners, return_inverse=True)
        squares = np.zeros((len(names), len(far)))
        np.add.at(squares, owners, familiarity.offsets(inputs.x[far]).T ** 2)
        column[far] = names[squares.argmax(0)]
    return column, reason


def _by_single_columns(manifest: Manifest, inputs: Inputs) -> Iterator[tuple[np.ndarray, str, str]]:
    """The plainest reasons first."""
    usual, encoder = manifest.familiarity.columns, manifest.preprocessing.encoder
    cells = inputs.cells
    if len(used := encoder.used) > 1:
        most = usual.most_gaps if usual else len(used) - 1
        gaps = np.isnan([cells[name] for name in used]).sum(0)
        yield gaps > most, "", "most or all values are missing"
    for name, (floor, low, high, ceiling) in usual.ranges.items() if usual else ():
        span = f"the usual range, {low:g} to {high:g}"
        yield cells[name] < floor, name, f"far below {span}"
        yield cells[name] > ceiling, name, f"far above {span}"
    for name, is_mistake in encoder.past_fences(cells).items():
        yield is_mistake, name, "like the mistakes in training, and taken as missing"
    for name, is_new in encoder.new_categories(cells).items():
        if not (usual and name in usual.open):
            yield is_new, name, "a category that no training row had"
    for name, wording in manifest.profile.wordings.items() if manifest.profile else ():
        if wording.strange[0] <= OFTEN_NEW * wording.strange[1]:
            yield (
                wording.are_strange(inputs.features[name]),
                name,
                "a text with few of the usual words",
            )
    for name in encoder.gapless if manifest.flags_new_gaps else ():
        yield np.isnan(cells[name]), name, "missing, which it never was in training"
