"""Whether a batch's columns still look like those that a model was calibrated on.

A change is reported if it is large enough to matter, and if chance would give it in fewer than
FALSE_ALARMS of batches, over all columns and tests together (Bonferroni's bound).
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from uqflow.core.errors import plain
from uqflow.data.columns.concealing import (
    CROWD,
    coarse_quantiles,
    coarse_range,
    hashed,
    is_hash,
    places_among,
)
from uqflow.data.columns.kinds import respellable
from uqflow.data.columns.schema import Frozen, Schema
from uqflow.data.copies import find_copies
from uqflow.data.reading.cells import listed
from uqflow.predictor.calibration.guarantees import HOW_TO_UPDATE
from uqflow.predictor.calibration.slices import onto

FALSE_ALARMS, TESTS_PER_COLUMN = 0.03, 3
MOVED, APPEARED = 0.1, 0.05
"""The least share of rows that must have moved, or have newly become gaps or unknown values."""
CUTS, SHUFFLES, FEWEST_ROWS = 50, 200, 5
SHOWN_COLUMNS, SHOWN_BINS = 3, 5
NO_PROFILE = (
    "Drift was not checked, because this model was saved without a record of its columns. "
    + HOW_TO_UPDATE
)


class Change(NamedTuple):
    name: str
    kind: str
    size: float
    """The share of rows that it affects."""
    detail: str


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
        filled = _comparable(values).dropna()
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
            ranks = _comparable(values).rank().to_numpy(float, na_value=np.nan)
            facts["clumping"] = max(_clumping(each, groups) for each in (ranks, np.isnan(ranks)))
        return cls(name=str(values.name), rows=len(values), filled=len(filled), **facts)

    @property
    def median(self) -> float:
        return self.cuts[np.searchsorted(self.up_to, self.filled / 2)]

    def changes(self, values: pd.Series, chance: float, repeats: float) -> Iterator[Change]:
        """The batch has each distinct row so many `repeats` times."""
        filled = _comparable(values).dropna()
        test = _Test(chance, self.clumping, max(repeats, min(self.clumping, len(values))))
        old, new = (self.rows - self.filled, self.rows), (len(values) - len(filled), len(values))
        if size := test.rise(old, new, APPEARED):
            detail = f"is missing in {new[0] / new[1]:.0%} of rows, up from {old[0] / old[1]:.0%}"
            yield Change(self.name, "gaps", size, detail)
        if len(filled) and self.cuts:
            yield from self._of_numbers(onto(np.sort(filled), np.array(self.cuts)), test)
        elif len(filled) and self.labels:
            yield from self._of_labels(filled, test)

    def _of_numbers(self, ordered: np.ndarray, test: "_Test") -> Iterator[Change]:
        count = len(ordered)
        below, up_to = (ordered.searchsorted(self.cuts, side) for side in ("left", "right"))
        gaps = np.r_[below, up_to] / count - np.r_[self.below, self.up_to] / self.filled
        if test.is_far(size := np.abs(gaps).max(), self.filled, count):
            old, new = map(self._shown, (self.median, ordered[(count - 1) // 2]))
            detail = f"has moved: its median went from about {old} to {new}"
            if old == new:
                cut = self.cuts[np.abs(gaps).argmax() % len(self.cuts)]
                side = "below" if gaps[np.abs(gaps).argmax()] > 0 else "above"
                detail = f"has moved: {size:.0%} of its rows went {side} about {self._shown(cut)}"
            yield Change(self.name, "moved", float(size), detail)
        # New units in a column that is mostly zeros move few rows, but far.
        outside = int(below[0] + count - up_to[-1])
        if size := test.rise((2, self.filled + 1), (outside, count), APPEARED):
            low, high = map(self._shown, (self.cuts[0], self.cuts[-1]))
            detail = f"lies outside its range, {low} to {high}, in {outside / count:.0%} of rows"
            yield Change(self.name, "moved", size, detail)

    def _of_labels(self, filled: pd.Series, test: "_Test") -> Iterator[Change]:
        old, count = np.array([*self.labels.values()]), len(filled)
        places = places_among(list(self.labels), filled, self.by_meaning)
        new = filled[places < 0]
        # A label is new about as often as a label of the old rows was the only one of its kind.
        expected = int(old[old <= np.ceil(self.clumping - 0.1)].sum()), self.filled
        if size := test.rise(expected, (len(new), count), APPEARED):
            names = listed(new.value_counts().index, 3)
            detail = f"has new values in {len(new) / count:.0%} of rows: {names}"
            yield Change(self.name, "new_categories", size, detail)
        now = np.bincount(places[places >= 0], minlength=len(old))
        gaps = now / count - old / self.filled
        if (size := (np.abs(gaps).sum() + abs(gaps.sum())) / 2) < MOVED:
            return
        each = test._replace(chance=test.chance / (3 * len(old)))
        spelt = dict(enumerate(self.labels)) | dict(zip(places, filled, strict=True))
        for place in np.argsort(-np.abs(gaps))[: round(1 / APPEARED)]:
            was, has = (old[place], self.filled), (now[place], count)
            if each.rise(was, has, APPEARED) or each.reversed().rise(has, was, APPEARED):
                label = "a rare label" if is_hash(spelt[place]) else repr(spelt[place][:60])
                detail = f"is {label} in {has[0] / count:.0%} of rows, not {was[0] / was[1]:.0%}"
                yield Change(self.name, "moved", float(size), detail)
                return
        if now.any() and (size := test._replace(chance=test.chance / 3).mixed(old, now)):
            detail = f"has other shares of its labels: {size:.0%} of rows more than by chance"
            yield Change(self.name, "moved", size, detail)

    def shares(self, values: pd.Series) -> list[dict[str, Any]]:
        """A small histogram: the share of rows in each bin, `before` and `now`."""
        filled, bins = _comparable(values).dropna(), []
        if self.cuts:
            steps = np.linspace(0, self.filled, SHOWN_BINS + 1)[1:]
            places = np.unique(np.searchsorted(self.up_to, steps))
            edges = np.take(self.cuts, places)
            shown = list(map(self._shown, edges))
            names = [f"up to {shown[0]}", *map(" to ".join, pairwise(shown)), f"over {shown[-1]}"]
            before = np.diff([0, *np.take(self.up_to, places), self.filled])
            now = np.bincount(
                edges.searchsorted(onto(filled.to_numpy(), edges)), minlength=len(names)
            )
            bins = list(zip(names, before, now, strict=True))
        elif self.labels:
            common = [name for name in self.labels if not is_hash(name)][:SHOWN_BINS]
            bins = [(repr(name), self.labels[name], (filled == name).sum()) for name in common]
        rest = self.filled - sum(b[1] for b in bins), len(filled) - sum(b[2] for b in bins)
        bins += [("other", *rest), ("missing", self.rows - self.filled, len(values) - len(filled))]
        return [
            {"name": name, "before": float(old / self.rows), "now": float(new / len(values))}
            for name, old, new in bins
            if old or new
        ]

    def _shown(self, value: float) -> str:
        if self.is_clock:
            return "{:02}:{:02}".format(*divmod(int(value * 60), 60))
        width = self.cuts[-1] - self.cuts[0] or 1
        return plain(value, 3 + int(np.log10(max(1, abs(value) / width))))


class _Test(NamedTuple):
    chance: float
    old_clumping: float
    new_clumping: float

    def reversed(self) -> "_Test":
        return _Test(self.chance, self.new_clumping, self.old_clumping)

    def rise(self, old: tuple[int, int], new: tuple[int, int], least: float) -> float:
        """How far a share, given as (some, all), has risen, or 0. It is Fisher's exact test."""
        if (size := new[0] / new[1] - old[0] / old[1]) <= least:
            return 0.0
        from scipy.stats import hypergeom

        was, of_old = (round(count / self.old_clumping) for count in old)
        has, of_new = (round(count / self.new_clumping) for count in new)
        is_clear = hypergeom.sf(has - 1, of_old + of_new, was + has, of_new) < self.chance
        return float(size) if is_clear else 0.0

    def mixed(self, old: np.ndarray, new: np.ndarray) -> float:
        """The share of rows that have changed label, less what chance gives, or 0.

        Chance is measured by dealing all rows into the two batches anew.
        """
        from scipy.special import ndtri

        rng = np.random.default_rng(0)
        # Thinned at random to independent rows, since rounding would lose the rare labels.
        old, new = (
            rng.binomial(old, 1 / self.old_clumping),
            rng.binomial(new, 1 / self.new_clumping),
        )
        if not (old.sum() and new.sum()):
            return 0.0
        dealt = np.r_[[new], rng.multivariate_hypergeometric(old + new, new.sum(), SHUFFLES)]
        found, *by_chance = np.abs(dealt / new.sum() - (old + new - dealt) / old.sum()).sum(1) / 2
        size = found - np.mean(by_chance)
        # With few labels its tail is longer than a Gaussian's.
        is_clear = size > -1.5 * ndtri(self.chance) * np.std(by_chance)
        return float(size) if is_clear and size >= MOVED else 0.0

    def is_far(self, distance: float, old: int, new: int) -> bool:
        """Kolmogorov and Smirnov's test, on the largest gap between two CDFs."""
        rows = 1 / (self.old_clumping / old + self.new_clumping / new)
        return distance >= MOVED and 2 * np.exp(-2 * rows * distance**2) < self.chance


class Profile(Frozen):
    columns: list[ColumnProfile]

    @classmethod
    def fit(cls, features: pd.DataFrame, schema: Schema, groups: np.ndarray | None) -> Self:
        columns = watched(features, schema)
        return cls(columns=[ColumnProfile.fit(values, groups) for _, values in columns.items()])

    def drift(self, features: pd.DataFrame, schema: Schema) -> list[Change]:
        """Each column's largest change, the largest first."""
        if len(features) < FEWEST_ROWS:
            return []
        columns, chance = watched(features, schema), FALSE_ALARMS / TESTS_PER_COLUMN
        chance /= max(1, len(self.columns))
        suspects = [c for c in self.columns if any(c.changes(columns[c.name], chance, 1))]
        if not suspects:
            return []
        # Copies add no evidence. They are sought only now, because that takes longer.
        copies = find_copies(features, np.empty(0))
        repeats = 1 if copies is None else np.bincount(copies)[copies].mean()
        found = (list(each.changes(columns[each.name], chance, repeats)) for each in suspects)
        largest = (max(changes, key=lambda change: change.size) for changes in found if changes)
        return sorted(largest, key=lambda change: -change.size)

    def described(self, features: pd.DataFrame, schema: Schema) -> list[dict[str, Any]]:
        """The drift as JSON can hold it, with each column's histogram."""
        columns, profiles = watched(features, schema), {each.name: each for each in self.columns}
        return [
            change._asdict() | {"shares": profiles[change.name].shares(columns[change.name])}
            for change in self.drift(features, schema)
        ]


def watched(features: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """One pixel says little, so images are judged by two summaries."""
    if not schema.images:
        # Time is bound to move on.
        used = (each for each in schema.inputs if each.role != "time" or each.kind == "date")
        return features[[each.name for each in used]]
    pixels = features.to_numpy()
    summaries = {"brightness": pixels.mean(1), "contrast": pixels.std(1)}
    return pd.DataFrame(summaries, dtype=float)


def drift_warning(changes: list[Change]) -> str:
    shown = "; ".join(f"{each.name!r} {each.detail}" for each in changes[:SHOWN_COLUMNS])
    rest = [each.name for each in changes[SHOWN_COLUMNS:]]
    return (
        f"These rows have drifted: {shown}{f'; and so have {listed(rest)}' if rest else ''}. "
        "The promised coverage may not hold."
    )


def _comparable(values: pd.Series) -> pd.Series:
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
