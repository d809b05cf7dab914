"""All that stands between a user's columns and a network, fitted on training rows alone."""

from typing import Self

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.data.columns.encoder import Encoder
from uqflow.data.columns.schema import Frozen, Schema

TARGET_SPREADS = (1e-12, 1e12)
"""Outside this range a target's squares do not fit single precision."""


class Preprocessing(Frozen):
    table: Schema
    encoder: Encoder
    offset: float
    """It is taken off a regression target first, or single precision would round 1e9 + 1 away."""

    @classmethod
    def fit(cls, schema: Schema, features: pd.DataFrame, targets: np.ndarray) -> Self:
        offset = 0.0
        if schema.task == "regression":
            offset, spread = float(targets.mean()), float(np.ptp(targets))
            if spread and not TARGET_SPREADS[0] <= spread <= TARGET_SPREADS[1]:
                raise UqflowError(
                    f"The target spans {spread:.3g}, and spans from {TARGET_SPREADS[0]:g} to "
                    f"{TARGET_SPREADS[1]:g} can be fitted. Give it in other units."
                )
        return cls(table=schema, encoder=Encoder.fit(features, schema), offset=offset)

    def targets(self, values: np.ndarray) -> np.ndarray:
        return values - self.offset if self.table.task == "regression" else values
