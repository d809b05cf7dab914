"""Synthetic out-of-distribution rows, for users who have no real ones."""

import numpy as np
import pandas as pd

from uqflow.data.settings import TABLE_SHIFTS

MOVED, SHUFFLED = TABLE_SHIFTS
MOVE_STDS = 3.0


def possible_shifts(features: pd.DataFrame) -> tuple[str, ...]:
    return (MOVED,) * bool(_numeric(features)) + (SHUFFLED,) * (features.shape[1] > 1)


def shifted(
    name: str, rows: pd.DataFrame, train: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Shuffling each column breaks their relations. Moving takes a row past their ranges."""
    if name == SHUFFLED:
        return rows.apply(
            lambda column: column.sample(frac=1, random_state=rng).set_axis(rows.index)
        )
    numeric = _numeric(rows)
    shape = len(rows), len(numeric)
    is_moved = rng.random(shape).argsort(1) < (len(numeric) + 1) // 2
    steps = is_moved * rng.choice([-MOVE_STDS, MOVE_STDS], shape)
    moved = rows.copy()
    moved[numeric] = rows[numeric] + steps * train[numeric].std().fillna(0).to_numpy()
    return moved


def _numeric(features: pd.DataFrame) -> list[str]:
    return list(features.select_dtypes("number").columns)
