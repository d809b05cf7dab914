"""Turn parsed features into a network's inputs, with statistics from the training rows only."""

from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from uqflow.data.columns.concealing import hashed, places_among
from uqflow.data.columns.free_text import text_lengths
from uqflow.data.columns.kinds import respellable
from uqflow.data.columns.schema import Column, Frozen, Schema
from uqflow.data.columns.wild_cells import Fence, is_past

MAX_CATEGORIES, COMMON_SHARE = 50, 0.01
# In standard deviations. It keeps float32, and a network's activations, finite.
_FARTHEST = 1e3
_ROUNDING = 1e-13
_LEAST_LENGTH_SCALE = 0.5
_DAY, _WEEK, _YEAR = 1.0, 7.0, 365.2425
Cells = dict[str, np.ndarray]
"""Each column as numbers, days, lengths, or places among its labels: -1 if new. A gap is NaN."""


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

    def read(self, values: pd.Series) -> np.ndarray:
        return as_numbers(values)

    def write(self, numbers: np.ndarray, out: np.ndarray) -> None:
        if self.fence != (None, None):
            numbers = np.where(is_past(numbers, self.fence), np.nan, numbers)
        if not self.ignored:
            out[:, 0] = np.minimum(
                np.maximum((numbers - self.mean) / self.scale, -_FARTHEST), _FARTHEST
            )
        for place, period in enumerate(self.periods):
            angle = 2 * np.pi * numbers / period
            out[:, 1 + 2 * place], out[:, 2 + 2 * place] = np.sin(angle), np.cos(angle)
        if self.marks_gaps:
            out[:, -1] = np.isnan(numbers)


class _Categorical(Frozen):
    kind: Literal["categorical"] = "categorical"
    name: str
    # Commonest first. They are kept as hashes, since format 3.
    categories: list[str]
    marks_gaps: bool
    by_meaning: bool = False
    # So many have an input of their own, and the rest share one.
    common: int = MAX_CATEGORIES
    ignored: ClassVar[bool] = False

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

    def read(self, values: pd.Series) -> np.ndarray:
        places = places_among(self.categories, values, self.by_meaning)
        return np.where(pd.isna(values.array), np.nan, places)

    def write(self, codes: np.ndarray, out: np.ndarray) -> None:
        (seen,) = np.nonzero(codes >= 0)
        out[seen, np.minimum(codes[seen], self.common).astype(int)] = 1
        # With no common label, that input would only tell the unseen ones, which no fit has met.
        if self.categories and not self.common:
            out[:, 0] = 0
        if self.marks_gaps:
            out[:, -1] = np.isnan(codes)


class _Text(Frozen):
    """Its input is the log of its length. Each fit adds what its words say, in `WordEffects`."""

    kind: Literal["text"] = "text"
    name: str
    mean: float
    scale: float = Field(gt=0)
    marks_gaps: bool
    ignored: ClassVar[bool] = False

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        logs = np.log(text_lengths(values.dropna()))
        return cls(
            name=str(values.name),
            mean=round(logs.mean(), 2) if len(logs) else 0.0,
            scale=max(round(logs.std(), 2) if len(logs) else 0.0, _LEAST_LENGTH_SCALE),
            marks_gaps=len(logs) < len(values),
        )

    @property
    def width(self) -> int:
        return 1 + self.marks_gaps

    def read(self, values: pd.Series) -> np.ndarray:
        return text_lengths(values)

    def write(self, lengths: np.ndarray, out: np.ndarray) -> None:
        # No trend in the length is carried far past the training texts.
        out[:, 0] = ((np.log(lengths) - self.mean) / self.scale).clip(-3, 3)
        if self.marks_gaps:
            out[:, -1] = np.isnan(lengths)


class _Unread(Frozen):
    """A column for a user's pipeline alone. Its input is 0, so that every table has one."""

    kind: Literal["unread"] = "unread"
    name: str
    ignored: ClassVar[bool] = True
    marks_gaps: ClassVar[bool] = False
    width: ClassVar[int] = 1


_Encoded = _Numeric | _Categorical | _Text | _Unread


class Encoder(Frozen):
    columns: list[Annotated[_Encoded, Field(discriminator="kind")]]
    # Pixels share one scale already, so they pass through, as unscaled columns do.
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
        if schema.images or not schema.scaled:
            return cls(columns=[], pixels=len(schema.features))

        def encoded(column: Column) -> _Encoded:
            if column.for_pipelines:
                return _Unread(name=column.name)
            if column.kind == "text":
                return _Text.fit(features[column.name])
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
            if each.kind == "numeric" and not each.ignored
        }

    @property
    def used(self) -> list[str]:
        """The columns that can change a model's inputs."""
        return [each.name for each in self.columns if not each.ignored]

    @property
    def gapless(self) -> list[str]:
        """Those of them that had no gap in training."""
        return [each.name for each in self.columns if not (each.ignored or each.marks_gaps)]

    def cells(self, features: pd.DataFrame) -> Cells:
        # To take a column out of a DataFrame costs more than to encode a few rows of it.
        are_numbers = {each.kind for each in self.columns} == {"numeric"}
        if are_numbers and set(features.dtypes.tolist()) == {np.dtype(float)}:
            return dict(zip(features.columns.tolist(), features.to_numpy().T, strict=True))
        return {c.name: c.read(features[c.name]) for c in self.columns if c.kind != "unread"}

    def transform(self, features: pd.DataFrame, cells: Cells | None = None) -> np.ndarray:
        """Finite float32 inputs. A gap becomes the mean, and an unseen category all zeros."""
        if self.centre:
            return np.array(
                (features.to_numpy() - self.centre) / self.spread, np.float32, order="C"
            )
        if self.pixels:
            return np.array(features, dtype=np.float32, order="C")
        inputs = np.zeros((len(features), self.width), dtype=np.float32)
        start, cells = 0, cells or self.cells(features)
        for column in self.columns:
            end = start + column.width
            if column.kind != "unread":
                column.write(cells[column.name], inputs[:, start:end])
            start = end
        inputs[np.isnan(inputs)] = 0
        return inputs

    @property
    def of_many_labels(self) -> dict[int, _Categorical]:
        """The columns whose labels do not all have an input, by their places."""
        return {
            place: each
            for place, each in enumerate(self.columns)
            if each.kind == "categorical" and len(each.categories) > each.common
        }

    def many_labels(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        """The codes of each of those."""
        return {
            str(place): places_among(each.categories, features[each.name], each.by_meaning)
            for place, each in self.of_many_labels.items()
        }

    def past_fences(self, cells: Cells) -> dict[str, np.ndarray]:
        """The cells that are taken for mistakes, in the columns that had some in training."""
        fenced = (c for c in self.columns if c.kind == "numeric" and c.fence != (None, None))
        return {each.name: is_past(cells[each.name], each.fence) for each in fenced}

    def mended(self, features: pd.DataFrame, cells: Cells) -> pd.DataFrame:
        """With the column's mean in place of each mistake."""
        if not (mistakes := self.past_fences(cells)):
            return features
        means = {each.name: each.mean for each in self.columns if each.kind == "numeric"}
        mended = features.copy(deep=False)
        for name, is_mistake in mistakes.items():
            mended[name] = features[name].mask(is_mistake, means[name])
        return mended

    def new_categories(self, cells: Cells) -> dict[str, np.ndarray]:
        """Which cells have a category that no training row had. A gap is not one."""
        return {
            each.name: cells[each.name] < 0 for each in self.columns if each.kind == "categorical"
        }


def as_numbers(values: pd.Series) -> np.ndarray:
    """Dates become days since 1970."""
    if values.dtype.kind == "M":
        return (values.to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return values.to_numpy(dtype=np.float64)
