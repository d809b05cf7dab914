"""Turn parsed features into a network's inputs, with statistics from the training rows only."""

from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from uqflow.data.columns.concealing import hashed, places_among
from uqflow.data.columns.kinds import respellable
from uqflow.data.columns.schema import Column, Frozen, Schema
from uqflow.data.columns.wild_cells import Fence, is_past

MAX_CATEGORIES, COMMON_SHARE = 50, 0.01
# In standard deviations. It keeps float32, and a network's activations, finite.
_FARTHEST = 1e3
_ROUNDING = 1e-13
_DAY, _WEEK, _YEAR = 1.0, 7.0, 365.2425


class Scaling(NamedTuple):
    input: int
    mean: float
    scale: float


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
    fence: Fence = (None, None)

    @classmethod
    def fit(cls, values: pd.Series, fence: Fence) -> Self:
        numbers = np.where(is_past(numbers := as_numbers(values), fence), np.nan, numbers)
        filled = numbers[~np.isnan(numbers)]
        varies = len(filled) > 0 and np.ptp(filled) > _ROUNDING * np.abs(filled).max()
        periods = []
        if values.dtype.kind == "M" and varies:
            # A cycle that training never completes would only repeat the trend.
            periods = [period for period in (_WEEK, _YEAR) if np.ptp(filled) >= period]
            periods += [_DAY] if np.ptp(filled % 1) > 1e-6 else []
        return cls(
            name=str(values.name),
            mean=filled.mean() if varies else 0.0,
            scale=(filled.std() if varies else 0.0) or 1.0,
            marks_gaps=0 < len(filled) < len(numbers),
            ignored=not varies,
            periods=periods,
            fence=fence,
        )

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.periods) + self.marks_gaps

    def write(self, values: pd.Series, out: np.ndarray) -> None:
        numbers = np.where(is_past(numbers := as_numbers(values), self.fence), np.nan, numbers)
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
    # Commonest first. They are kept as hashes, since format 3.
    categories: list[str]
    marks_gaps: bool
    by_meaning: bool = False
    # So many have an input of their own, and the rest share one.
    common: int = MAX_CATEGORIES

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        counts = values.value_counts()
        by_meaning = bool(respellable(counts.index))
        counts.index = hashed(counts.index, by_meaning)
        counts = counts.sort_index().sort_values(ascending=False, kind="stable")
        common = MAX_CATEGORIES
        if len(counts) > MAX_CATEGORIES:
            common = min(common, int(np.sum(counts >= COMMON_SHARE * len(values))))
        return cls(
            name=str(values.name),
            categories=counts.index.tolist(),
            marks_gaps=bool(values.isna().any()),
            by_meaning=by_meaning,
            common=common,
        )

    @property
    def width(self) -> int:
        return min(len(self.categories), self.common + 1) + self.marks_gaps

    def codes(self, values: pd.Series) -> np.ndarray:
        """Each value's place in `categories`, or -1."""
        return places_among(self.categories, values, self.by_meaning)

    def write(self, values: pd.Series, out: np.ndarray) -> None:
        codes = self.codes(values)
        seen = np.flatnonzero(codes >= 0)
        out[seen, np.minimum(codes[seen], self.common)] = 1
        # With no common label, that input would only tell the unseen ones, which no fit has met.
        if self.categories and not self.common:
            out[:, 0] = 0
        if self.marks_gaps:
            out[:, -1] = values.isna()


class _Unread(Frozen):
    """A column for a user's pipeline alone. Its input is 0, so that every table has one."""

    kind: Literal["unread"] = "unread"
    name: str
    ignored: ClassVar[bool] = True
    marks_gaps: ClassVar[bool] = False
    width: ClassVar[int] = 1

    def write(self, values: pd.Series, out: np.ndarray) -> None:
        out[:] = 0


_Encoded = _Numeric | _Categorical | _Unread


class Encoder(Frozen):
    columns: list[Annotated[_Encoded, Field(discriminator="kind")]]
    # Pixels share one scale already, so they pass through and `columns` is empty.
    pixels: int = 0
    # A backbone's features do too. They are centred, and scaled as one, which keeps distances.
    centre: tuple[float, ...] = ()
    spread: float = 1.0

    @classmethod
    def fit(
        cls, features: pd.DataFrame, schema: Schema, fences: dict[str, Fence] | None = None
    ) -> Self:
        if schema.backbone:
            values = features.to_numpy(np.float64)
            centre, spread = values.mean(0).tolist(), np.sqrt(values.var(0).mean()) or 1.0
            return cls(columns=[], pixels=len(centre), centre=centre, spread=spread)
        if schema.images:
            return cls(columns=[], pixels=len(schema.features))

        def encoded(column: Column) -> _Encoded:
            if column.for_pipelines:
                return _Unread(name=column.name)
            if column.kind == "categorical":
                return _Categorical.fit(features[column.name])
            return _Numeric.fit(
                features[column.name], (fences or {}).get(column.name, (None, None))
            )

        return cls(columns=list(map(encoded, schema.features)))

    @property
    def width(self) -> int:
        return self.pixels + sum(column.width for column in self.columns)

    @property
    def owners(self) -> np.ndarray:
        """The column that each input comes from."""
        return np.array([each.name for each in self.columns for _ in range(each.width)], object)

    @property
    def numbers(self) -> dict[str, Scaling]:
        """The columns of numbers or dates that varied in training."""
        starts = np.cumsum([0, *(each.width for each in self.columns)]).tolist()
        return {
            each.name: Scaling(start, each.mean, each.scale)
            for each, start in zip(self.columns, starts, strict=False)
            if isinstance(each, _Numeric) and not each.ignored
        }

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

    def many_labels(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        """The codes of each column whose labels do not all have an input, by its place."""
        return {
            str(place): each.codes(features[each.name])
            for place, each in enumerate(self.columns)
            if isinstance(each, _Categorical) and len(each.categories) > each.common
        }

    def past_fences(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        """The cells that are taken for mistakes, in the columns that had some in training."""
        fenced = (c for c in self.columns if isinstance(c, _Numeric) and c.fence != (None, None))
        return {each.name: is_past(as_numbers(features[each.name]), each.fence) for each in fenced}

    def mended(self, features: pd.DataFrame) -> pd.DataFrame:
        """With the column's mean in place of each mistake."""
        if not (mistakes := self.past_fences(features)):
            return features
        means = {each.name: each.mean for each in self.columns if isinstance(each, _Numeric)}
        mended = features.copy(deep=False)
        for name, cells in mistakes.items():
            mended[name] = features[name].mask(cells, means[name])
        return mended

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


def as_numbers(values: pd.Series) -> np.ndarray:
    """Dates become days since 1970."""
    if values.dtype.kind == "M":
        return (values.to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return values.to_numpy(dtype=np.float64)
