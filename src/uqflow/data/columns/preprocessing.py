"""All that stands between a user's columns and a network, fitted on training rows alone."""

from typing import Self

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.data.columns.concealing import CROWD
from uqflow.data.columns.encoder import Encoder
from uqflow.data.columns.schema import Column, Frozen, Schema
from uqflow.data.columns.wild_cells import WildCells
from uqflow.data.columns.words import Terms

TARGET_SPREADS = (1e-12, 1e12)
"""Outside this range a target's squares do not fit single precision."""


class Preprocessing(Frozen):
    table: Schema
    encoder: Encoder
    offset: float
    """It is taken off a regression target first, or single precision would round 1e9 + 1 away."""

    @classmethod
    def fit(cls, schema: Schema, features: pd.DataFrame, targets: np.ndarray) -> Self:
        offset, wild = 0.0, WildCells.find(features, targets, schema)
        if schema.task == "regression":
            targets = targets[~wild.mistyped]
            offset, spread = float(targets.mean()) if schema.scaled else 0.0, float(np.ptp(targets))
            if spread and not TARGET_SPREADS[0] <= spread <= TARGET_SPREADS[1]:
                raise UqflowError(
                    f"The target spans {spread:.3g}, and spans from {TARGET_SPREADS[0]:g} to "
                    f"{TARGET_SPREADS[1]:g} can be fitted. Give it in other units."
                )
        encoder = Encoder.fit(features, schema, wild.fences)
        return cls(table=_concealed(schema, features), encoder=encoder, offset=offset)

    def terms(self, features: pd.DataFrame) -> Terms:
        return Terms.of(features, self._with_terms)

    def beside_terms(self, x: np.ndarray) -> np.ndarray:
        """The inputs of the columns that have no terms."""
        names = [each.name for each in self._with_terms.values()]
        return x[:, ~np.isin(self.encoder.owners, names)] if names else x

    @property
    def _with_terms(self) -> dict[str, Column]:
        """By their places. Beside a text, many labels count too, as authors do beside titles."""
        if not any(each.words for each in self.table.columns):
            return {}
        columns, many = self.table.features, self.encoder.of_many_labels
        return {str(i): each for i, each in enumerate(columns) if each.words or i in many}

    def targets(self, values: np.ndarray) -> np.ndarray:
        return values - self.offset if self.table.task == "regression" else values


def _concealed(schema: Schema, features: pd.DataFrame) -> Schema:
    """Without rare labels, whose other spellings the encoder knows, or the mean of a few cells."""
    columns = []
    for column in schema.columns:
        labels = column.labels
        if labels and column.kind == "categorical" and column.name in features:
            counts = features[column.name].value_counts()
            labels = tuple(label for label in labels if counts.get(label, 0) >= CROWD)
        columns.append(column.model_copy(update={"labels": labels, "mean": None}))
    return schema.model_copy(update={"columns": columns})
