"""What each column was like in the rows that a model was calibrated on, kept to detect drift."""

from typing import Self

import numpy as np
import pandas as pd

from uqflow.data.columns.concealing import (
    CROWD,
    coarse_quantiles,
    coarse_range,
    hashed,
)
from uqflow.data.columns.free_text import text_lengths
from uqflow.data.columns.kinds import respellable
from uqflow.data.columns.schema import Frozen, Schema
from uqflow.predictor.calibration.slices import onto
from uqflow.predictor.wording import Wording

CUTS = 50


class ColumnProfile(Frozen):
    name: str
    rows: int
    filled: int
    clumping: float = 1.0
    """So many rows say as much as one independent row would. It is above 1 for groups."""
    cuts: list[float] = []  # noqa: RUF012
    below: list[int] = []  # noqa: RUF012
    up_to: list[int] = []  # noqa: RUF012
    """For numbers: some round values, and how many rows lie below each, and up to each."""
    is_clock: bool = False
    labels: dict[str, int] = {}  # noqa: RUF012
    """For categories: the rows of each, commonest first. Rare labels are kept as hashes."""
    by_meaning: bool = False

    @classmethod
    def fit(cls, values: pd.Series, groups: np.ndarray | None) -> Self:
        filled = comparable(values).dropna()
        facts: dict[str, object] = {"is_clock": values.dtype.kind == "M"}
        units = np.arange(len(values)) if groups is None else groups
        if filled.dtype.kind != "f":
            counts = filled.value_counts()
            holders = pd.Series(units[values.notna()]).groupby(filled.to_numpy()).nunique()
            is_rare = holders[counts.index].to_numpy() < CROWD
            facts["by_meaning"] = by_meaning = bool(respellable(counts.index))
            counts.index = np.where(
                is_rare, hashed(counts.index, by_meaning), counts.index.astype(object)
            )
            facts["labels"] = (
                counts.sort_index().sort_values(ascending=False, kind="stable").to_dict()
            )
        elif len(filled) and (values.dtype.kind != "M" or filled.nunique() > 1):
            ordered = np.sort(filled)
            levels = np.linspace(0, 1, min(CUTS, len(ordered) // CROWD) + 1)[1:-1]
            cuts = np.union1d(coarse_quantiles(ordered, levels), coarse_range(ordered))
            ordered = onto(ordered, cuts)
            below, up_to = (ordered.searchsorted(cuts, side).tolist() for side in ("left", "right"))
            facts |= {"cuts": cuts.tolist(), "below": below, "up_to": up_to}
        if groups is not None:
            ranks = comparable(values).rank().to_numpy(float, na_value=np.nan)
            facts["clumping"] = max(_clumping(each, groups) for each in (ranks, np.isnan(ranks)))
        return cls(name=str(values.name), rows=len(values), filled=len(filled), **facts)


class Profile(Frozen):
    columns: list[ColumnProfile]
    wordings: dict[str, Wording] = {}  # noqa: RUF012
    """Those of the free texts, whose `columns` are about their lengths."""

    @classmethod
    def fit(cls, features: pd.DataFrame, schema: Schema, groups: np.ndarray | None) -> Self:
        columns = watched(features, schema)
        return cls(
            columns=[ColumnProfile.fit(values, groups) for _, values in columns.items()],
            wordings={name: Wording.fit(features[name], groups) for name in schema.texts},
        )


def watched(features: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """One pixel says little, so images are judged by two summaries. A text is by its length."""
    if not schema.images:
        # Time is bound to move on.
        used = (each for each in schema.inputs if each.role != "time" or each.kind == "date")
        columns = features[[each.name for each in used]]
        for name in schema.texts:
            columns[name] = text_lengths(columns[name])
        return columns
    pixels = features.to_numpy()
    summaries = {"brightness": pixels.mean(1), "contrast": pixels.std(1)}
    return pd.DataFrame(summaries, dtype=float)


def comparable(values: pd.Series) -> pd.Series:
    """Dates are bound to move on, so only their hour of the day is compared."""
    if values.dtype.kind == "M":
        return (values - values.dt.normalize()) / pd.Timedelta(hours=1)
    return values


def _clumping(values: np.ndarray, groups: np.ndarray) -> float:
    """The variance of the mean over groups, as a multiple of what independent rows would give."""
    filled = ~np.isnan(values)
    codes, values = np.unique(groups[filled], return_inverse=True)[1], values[filled].astype(float)
    if not len(values) or not np.ptp(values):
        return 1.0
    if not codes.max():
        return float(len(values))
    totals = np.bincount(codes, centred := values - values.mean())
    return max(1.0, totals @ totals / (centred @ centred) * len(totals) / (len(totals) - 1))
