"""Dividing a user's rows into test rows and folds. Groups, times and copies are never divided."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from uqflow.core.errors import UqflowError

TEST_SHARE = 0.1
FOLDS, FEWER_FOLDS, LARGE_TABLE = 5, 3, 10_000
NEVER_HELD_OUT = -1
ROWS_FOR_95_PERCENT = 19
"""The fewest calibration rows that allow a conformal level of 0.95."""
MAX_CALIBRATION_SHARE = 0.3
TARGET_BINS, MIN_UNITS = 10, 4


def default_folds(rows: int) -> int:
    return FOLDS if rows <= LARGE_TABLE else FEWER_FOLDS


def calibration_size(rows: int, share: float) -> int:
    return max(round(share * rows), min(ROWS_FOR_95_PERCENT, round(MAX_CALIBRATION_SHARE * rows)))


def stratified_order(targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which every stretch holds each class, or range of values, in proportion.

    One row of each class comes last, where training takes its rows.
    """
    shuffled = rng.permutation(len(targets))
    by_target = shuffled[np.argsort(targets[shuffled], kind="stable")]
    if targets.dtype.kind == "f":
        strata = np.array_split(by_target, min(TARGET_BINS, len(targets)))
    else:
        strata = np.split(by_target, np.flatnonzero(np.diff(targets[by_target])) + 1)
    places = np.empty(len(targets))
    for stratum in map(rng.permutation, strata):
        places[stratum] = (np.arange(len(stratum)) + rng.random()) / len(stratum)
        if targets.dtype.kind != "f":
            places[stratum[-1]] = 1
    return np.argsort(places, kind="stable")


@dataclass(frozen=True)
class Labels:
    """What decides how rows may be split."""

    targets: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    is_test: np.ndarray | None = None
    """Where the user has chosen the test rows."""
    copies: np.ndarray | None = None
    """Rows with the same value are copies of each other, and have the same group and time."""

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})

    @property
    def units(self) -> np.ndarray | None:
        """What is independent, unless the rows themselves are."""
        return self.copies if self.groups is None else self.groups

    @property
    def unit_of_each(self) -> np.ndarray:
        return np.arange(len(self.targets)) if self.units is None else self.units

    def mean(self, values: np.ndarray) -> float:
        """In which each unit has one vote."""
        _, unit, sizes = np.unique(self.unit_of_each, return_inverse=True, return_counts=True)
        return float(np.average(values, weights=1 / sizes[unit]))

    def _originals(self) -> tuple[Self, np.ndarray] | None:
        """The distinct rows, and which of them each row is, if copies alone tie rows together."""
        if self.copies is None or self.groups is not None or self.times is not None:
            return None
        _, first, original = np.unique(self.copies, return_index=True, return_inverse=True)
        return type(self)(self.targets[first]), original

    @property
    def is_repeat(self) -> np.ndarray:
        """Whether each row is a copy of an earlier one, with the same target."""
        repeats = np.full(len(self.targets), self.copies is not None)
        if self.copies is not None:
            repeats[np.unique([self.copies, self.targets], axis=1, return_index=True)[1]] = False
        return repeats

    def places(self, seed: int) -> np.ndarray:
        """For each row, the share of rows that would be held out before it: the latest first."""
        if originals := self._originals():
            return originals[0].places(seed)[originals[1]]
        rng = np.random.default_rng(seed)
        if (together := self.times if self.groups is None else self.groups) is None:
            return np.argsort(stratified_order(self.targets, rng)) / len(self.targets)
        units = np.unique(together, return_inverse=True)[1]
        order = rng.permutation(units.max() + 1)
        if self.times is not None:
            latest = np.full(len(order), -np.inf)
            np.maximum.at(latest, units, self.times)
            order = np.argsort(-latest, kind="stable")
        sizes = np.bincount(units)[order]
        return (sizes.cumsum() - sizes)[np.argsort(order)[units]] / len(units)

    def first(self, count: int, seed: int, spare: int = 1) -> np.ndarray:
        """Which rows to hold out: about `count`, leaving `spare` units and a row of each class."""
        if originals := self._originals():
            distinct, original = originals
            count = math.ceil(count * len(distinct.targets) / len(original))
            return distinct.first(count, seed, spare)[original]
        rows, places = len(self.targets), self.places(seed)
        if self.groups is None and self.times is None and self.targets.dtype.kind != "f":
            count = min(count, rows - len(np.unique(self.targets)))
        return places < min((count - 0.5) / rows, np.unique(places)[-spare:][0])

    def test_rows(self, seed: int) -> np.ndarray:
        if self.is_test is not None and self.is_test.any():
            return self.is_test
        is_test = self.first(round(TEST_SHARE * len(self.targets)), seed, MIN_UNITS - 1)
        if not is_test.any():
            what = "distinct times" if self.times is not None else "rows of each class"
            raise UqflowError(
                f"Too few {what if self.groups is None else 'groups'} to fill a test set and "
                f"folds: at least {MIN_UNITS} are needed. Add data, or split by another column."
            )
        return is_test

    def folds(self, count: int, seed: int) -> np.ndarray:
        """The fold that holds each row out. Few groups or times may give fewer than `count`.

        By time, the folds divide the later half of the rows, and fold 0 is the latest.
        """
        if originals := self._originals():
            return originals[0].folds(count, seed)[originals[1]]
        places = self.places(seed)
        if self.times is not None:
            is_held = places < min(0.5, places.max())
            blocks = np.unique((2 * count * places).astype(int), return_inverse=True)[1]
            return np.where(is_held, blocks, NEVER_HELD_OUT)
        if self.groups is None:
            # Dealt out like cards, so that even a class of two rows is in every training set.
            strata = self.targets
            if strata.dtype.kind == "f":
                strata = np.searchsorted(np.sort(strata), strata) * TARGET_BINS // len(strata)
            return np.argsort(np.lexsort((places, strata))) % count
        _, units, sizes = np.unique(places, return_inverse=True, return_counts=True)
        fold_of_unit, totals = np.empty(len(sizes), int), np.zeros(count, int)
        for unit in np.argsort(-sizes // max(1, len(places) // (10 * count)), kind="stable"):
            fold_of_unit[unit] = totals.argmin()
            totals[fold_of_unit[unit]] += sizes[unit]
        return fold_of_unit[units]
