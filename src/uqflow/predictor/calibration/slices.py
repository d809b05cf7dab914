"""Dividing rows by one column: by its labels, its few numbers, or ranges of its many numbers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.spelling import setting
from uqflow.data.columns.concealing import CROWD, coarse_quantiles
from uqflow.data.columns.schema import Frozen, Schema
from uqflow.data.reading.table import match_name

FEW_NUMBERS = 12
QUARTILES = (0.25, 0.5, 0.75)


class Slicing(Frozen):
    """After its own slices come one for gaps, and one for rare values and new ones."""

    column: str
    values: list[str] | list[float] = []  # noqa: RUF012
    edges: list[float] = []  # noqa: RUF012
    """In place of `values`: where each range but the last one ends."""

    @classmethod
    def fit(cls, values: pd.Series, cuts: Sequence[float] = QUARTILES) -> Self:
        filled = values.dropna()
        distinct = sorted(filled.unique().tolist())
        if values.dtype.kind != "f" or len(distinct) <= FEW_NUMBERS:
            # A saved model names its slices, so the rarest share one that has no name.
            counts = filled.value_counts()
            return cls(column=str(values.name), values=[v for v in distinct if counts[v] >= CROWD])
        numbers = filled.to_numpy()
        # An edge at the largest value would leave the last range empty.
        edges = coarse_quantiles(numbers, np.minimum(cuts, np.mean(numbers < distinct[-1])))
        edges = edges[edges < distinct[-1]] if edges[0] < distinct[-1] else edges
        return cls(column=str(values.name), edges=edges.tolist())

    @property
    def names(self) -> list[str]:
        own = [f"is {v}" if isinstance(v, str) else f"is {v:.10g}" for v in self.values]
        if edges := [f"{edge:.10g}" for edge in self.edges]:
            between = (f"is over {low}, up to {high}" for low, high in pairwise(edges))
            own = [f"is up to {edges[0]}", *between, f"is over {edges[-1]}"]
        return [f"{self.column} {name}" for name in (*own, "is missing", "has a rare or new value")]

    def codes(self, features: pd.DataFrame) -> np.ndarray:
        """Each row's place in `names`."""
        values = features[self.column]
        if self.edges:
            numbers = onto(values.to_numpy(), np.array(self.edges))
            codes, count = np.searchsorted(self.edges, numbers), len(self.edges) + 1
        else:
            count = len(self.values)
            if values.dtype.kind == "f" and count:
                values = pd.Series(onto(values.to_numpy(), np.array(self.values)))
            codes = pd.Index(self.values, dtype=object).get_indexer(values.astype(object))
        return np.where(values.isna(), count, np.where(codes < 0, count + 1, codes))


def onto(values: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """With a value that is one of the rising `marks` but for single precision set to that one."""
    nearest = marks[np.searchsorted((marks[1:] + marks[:-1]) / 2, values)]
    # Near 1e9, single precision cannot tell values apart that truly differ.
    room = np.diff(marks).min() / 4 if len(marks) > 1 else np.inf
    is_same = np.abs(values - nearest) <= np.minimum(
        np.finfo(np.float32).eps * np.abs(nearest), room
    )
    return np.where(is_same, nearest, values)


def searchable(features: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The columns in which to look for a badly covered slice."""
    names = [each.name for each in schema.inputs if each.kind != "text"]
    return features[[] if schema.images else names]


def slicing_column(wanted: str, schema: Schema) -> str:
    """The name of the column that `coverage_by` asks for."""
    columns = {column.name: column for column in schema.columns}
    if schema.images:
        raise UqflowError(f"Images have no columns. Leave out {setting('coverage_by', wanted)}.")
    if (name := match_name(wanted, list(columns))) is None:
        raise UqflowError(
            f"There is no column {wanted!r} to give coverage by. "
            + suggest(wanted, [column.name for column in schema.features])
        )
    column = columns[name]
    if column.role == "target":
        problem = f"it is the target. For each class, predict with {setting('per_class', True)}"
    elif column.kind == "ignored" or column.for_pipelines:
        problem = f"the model does not read it: {column.reason}. Choose one that it does"
    elif column.kind == "text":
        problem = "it holds free text. Add a column of labels, such as the topic, and name that"
    elif column.kind == "date":
        problem = "it holds dates. Add a column of labels, such as the weekday, and name that"
    else:
        return name
    raise UqflowError(f"Coverage cannot be given by {name!r}, because {problem}.")
