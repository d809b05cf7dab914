"""Turn parsed features into a network's inputs, with statistics from the training rows only."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from uqflow.data.columns.schema import Frozen, Schema

MAX_CATEGORIES = 50
# In standard deviations. It keeps float32, and a network's activations, finite.
_FARTHEST = 1e3
_ROUNDING = 1e-13
_DAY, _WEEK, _YEAR = 1.0, 7.0, 365.2425


class _Numeric(Frozen):
    kind: Literal["numeric"] = "numeric"
    name: str
    mean: float
    scale: float = Field(gt=0)
    marks_gaps: bool
    # It was empty or constant in training, so a model cannot know what another value means.
    ignored: bool = False
    # In days. A date is a number, plus its place in each of these cycles.
    periods: list[float] = Field(default_factory=list)

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        numbers = _as_numbers(values)
        filled = numbers[~np.isnan(numbers)]
        varies = len(filled) > 0 and np.ptp(filled) > _ROUNDING * np.abs(filled).max()
        periods = []
        if values.dtype.kind == "M" and varies:
            # A cycle that training never completes would only repeat the trend.
            periods = [period for period in (_WEEK, _YEAR) if np.ptp(filled) >= period]
            periods += [_DAY] if np.ptp(filled % 1) > 1e-6 else []
        return cls(
            name=str(values.name),
            mean=filled.mean() if len(filled) else 0.0,
            scale=(filled.std() if varies else 0.0) or 1.0,
            marks_gaps=0 < len(filled) < len(numbers),
            ignored=not varies,
            periods=periods,
        )

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.periods) + self.marks_gaps

    def write(self, values: pd.Series, out: np.ndarray) -> None:
        numbers = _as_numbers(values)
        parts = [np.clip((numbers - self.mean) / self.scale, -_FARTHEST, _FARTHEST)]
        if self.ignored:
            parts = [np.zeros(len(numbers))]
        for period in self.periods:
            angle = 2 * np.pi * numbers / period
            parts += [np.sin(angle), np.cos(angle)]
        if self.marks_gaps:
            parts.append(np.isnan(numbers))
        out[:] = np.nan_to_num(np.column_stack(parts))


class _Categorical(Frozen):
    kind: Literal["categorical"] = "categorical"
    name: str
    # Commonest first. Those past MAX_CATEGORIES share one input.
    categories: list[str]
    marks_gaps: bool

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        gaps = bool(values.isna().any())
        return cls(name=str(values.name), categories=counts.index.tolist(), marks_gaps=gaps)

    @property
    def width(self) -> int:
        return min(len(self.categories), MAX_CATEGORIES + 1) + self.marks_gaps

    def codes(self, values: pd.Series) -> np.ndarray:
        """Each value's place in `categories`, or -1."""
        return pd.Index(self.categories, dtype=object).get_indexer(values.astype(object))

    def write(self, values: pd.Series, out: np.ndarray) -> None:
        codes = self.codes(values)
        seen = np.flatnonzero(codes >= 0)
        out[seen, np.minimum(codes[seen], MAX_CATEGORIES)] = 1
        if self.marks_gaps:
            out[:, -1] = values.isna()


class Encoder(Frozen):
    columns: list[Annotated[_Numeric | _Categorical, Field(discriminator="kind")]]
    # Pixels share one scale already, so they pass through and `columns` is empty.
    pixels: int = 0
    # A backbone's features do too. They are centred, and scaled as one, which keeps distances.
    centre: tuple[float, ...] = ()
    spread: float = 1.0

    @classmethod
    def fit(cls, features: pd.DataFrame, schema: Schema) -> Self:
        if schema.backbone:
            values = features.to_numpy(np.float64)
            centre, spread = values.mean(0).tolist(), np.sqrt(values.var(0).mean()) or 1.0
            return cls(columns=[], pixels=len(centre), centre=centre, spread=spread)
        if schema.images:
            return cls(columns=[], pixels=len(schema.features))
        return cls(
            columns=[
                (_Categorical if each.kind == "categorical" else _Numeric).fit(features[each.name])
                for each in schema.features
            ]
        )

    @property
    def width(self) -> int:
        return self.pixels + sum(column.width for column in self.columns)

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        """Finite float32 inputs. A gap becomes the mean, and an unseen category all zeros."""
        if self.centre:
            return np.array(
                (features.to_numpy() - self.centre) / self.spread, np.float32, order="C"
            )
        if self.pixels:
            return np.array(features, dtype=np.float32, order="C")
        inputs = np.zeros((len(features), self.width), dtype=np.float32)
        start = 0
        for column in self.columns:
            column.write(features[column.name], inputs[:, start : start + column.width])
            start += column.width
        return inputs

    def new_gaps(self, features: pd.DataFrame) -> pd.DataFrame:
        """Which cells are empty in a column that had no gap in training."""
        used = (each for each in self.columns if not getattr(each, "ignored", False))
        return features[[each.name for each in used if not each.marks_gaps]].isna()

    def new_categories(self, features: pd.DataFrame) -> pd.DataFrame:
        """Which cells have a category that no training row had. A gap is not one."""
        labelled = (each for each in self.columns if isinstance(each, _Categorical))
        return pd.DataFrame(
            {c.name: (c.codes(features[c.name]) < 0) & features[c.name].notna() for c in labelled}
        )


def _as_numbers(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        return (values.to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return values.to_numpy(dtype=np.float64)
