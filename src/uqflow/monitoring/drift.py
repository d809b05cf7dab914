"""Whether a batch's columns still look like those that a model was calibrated on.

A change is reported if it is large enough to matter, and if chance would give it in fewer than
FALSE_ALARMS of batches, over all columns and tests together (Bonferroni's bound).
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uqflow.core.errors import counted, plain
from uqflow.data.columns.concealing import (
    is_hash,
    places_among,
)
from uqflow.data.columns.encoder import as_numbers
from uqflow.data.columns.free_text import text_lengths
from uqflow.data.copies import find_copies
from uqflow.data.reading.cells import listed
from uqflow.predictor.calibration.guarantees import HOW_TO_UPDATE
from uqflow.predictor.calibration.slices import onto
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.profile import ColumnProfile, comparable, watched
from uqflow.predictor.wording import Wording

FALSE_ALARMS, TESTS_PER_COLUMN = 0.03, 3
MOVED, APPEARED = 0.1, 0.05
"""The least share of rows that must have moved, or have newly become gaps or unknown values."""
SHUFFLES, FEWEST_ROWS = 200, 5
SHOWN_COLUMNS, SHOWN_BINS = 3, 5
UNTESTED = 1.25
"""A forecast draws a warning if it reaches so many times further than the test rows did."""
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


def find_drift(predictor: Predictor, features: pd.DataFrame) -> list[Change]:
    """Each column's largest change, the largest first."""
    if len(features) < FEWEST_ROWS or not (profile := predictor.manifest.profile):
        return []
    columns = watched(features, predictor.schema)
    chance = FALSE_ALARMS / TESTS_PER_COLUMN / max(1, len(profile.columns))

    def changes(column: ColumnProfile, repeats: float) -> list[Change]:
        """The batch has each distinct row so many `repeats` times."""
        clumping = max(repeats, min(column.clumping, len(features)))
        test = _Test(chance, column.clumping, clumping)
        if wording := profile.wordings.get(column.name):
            return [*_of_texts(column, wording, features[column.name], test)]
        return [*_changes(column, columns[column.name], test)]

    suspects = [each for each in profile.columns if changes(each, 1)]
    if not suspects:
        return []
    # Copies add no evidence. They are sought only now, because that takes longer.
    copies = find_copies(features, np.empty(0))
    repeats = 1 if copies is None else np.bincount(copies)[copies].mean()
    found = (changes(each, repeats) for each in suspects)
    largest = (max(own, key=lambda change: change.size) for own in found if own)
    return sorted(largest, key=lambda change: -change.size)


def described_drift(predictor: Predictor, features: pd.DataFrame) -> list[dict[str, Any]]:
    """As JSON can hold it, with each column's histogram."""
    columns, profile = watched(features, predictor.schema), predictor.manifest.profile
    profiles = {each.name: each for each in profile.columns} if profile else {}

    def shares(name: str, kind: str) -> list[dict[str, Any]]:
        if not profile or kind != "new_words":
            return _histogram(profiles[name], columns[name])
        wording, texts = profile.wordings[name], features[name].dropna()
        before, now = wording.strange[0] / wording.strange[1], wording.are_strange(texts).mean()
        return [
            {"name": "usual words", "before": 1 - before, "now": float(1 - now)},
            {"name": "other words", "before": before, "now": float(now)},
        ]

    changes = find_drift(predictor, features)
    return [change._asdict() | {"shares": shares(change.name, change.kind)} for change in changes]


def drift_warnings(predictor: Predictor, features: pd.DataFrame) -> list[str]:
    """Of drift, of gaps that are too few to count as that, and of far forecasts."""
    manifest, changes = predictor.manifest, find_drift(predictor, features)
    found = [_in_words(changes)] if changes else []
    gaps = {}
    if manifest.flags_new_gaps and (is_gap := features.isna().to_numpy()).any():
        told = {change.name for change in changes if change.kind == "gaps"}
        new, by_name = (
            manifest.preprocessing.encoder.gapless,
            dict(zip(features, is_gap.T, strict=True)),
        )
        gaps = {name: by_name[name] for name in new if by_name[name].any() and name not in told}
    if gaps:
        rows = counted(int(np.any([*gaps.values()], 0).sum()), "row")
        found.append(
            f"Values are missing in {listed(gaps)}, which had no gaps in training. That makes "
            f"{rows} unfamiliar: sets or intervals may be too narrow there."
        )
    return found + _untested_horizon(predictor, features)


def _in_words(changes: list[Change]) -> str:
    shown = "; ".join(f"{each.name!r} {each.detail}" for each in changes[:SHOWN_COLUMNS])
    rest = [each.name for each in changes[SHOWN_COLUMNS:]]
    return (
        f"These rows have drifted: {shown}{f'; and so have {listed(rest)}' if rest else ''}. "
        "The promised coverage may not hold."
    )


def _untested_horizon(predictor: Predictor, features: pd.DataFrame) -> list[str]:
    timelines = [member.timelines for own in predictor.members.values() for member in own]
    if len(both := max(timelines, key=len)) < 2 or (tested := both[1].end - both[0].end) <= 0:
        return []
    ahead = as_numbers(features[both[0].setup.column]) - both[1].end
    if not (count := int(np.sum(ahead > UNTESTED * tested))):
        return []
    return [
        f"In {counted(count, 'row')}, forecasts reach up to {np.nanmax(ahead) / tested:.1f} "
        "times as far ahead as the test rows did. The report's coverage says little of those."
    ]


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


def _of_texts(
    profile: ColumnProfile, wording: Wording, texts: pd.Series, test: _Test
) -> Iterator[Change]:
    test = test._replace(chance=test.chance * TESTS_PER_COLUMN / (TESTS_PER_COLUMN + 1))
    for change in _changes(profile, pd.Series(text_lengths(texts)), test):
        is_gaps = change.kind == "gaps"
        yield change if is_gaps else change._replace(detail=f"(its length) {change.detail}")
    old, new = wording.strange, (int(wording.are_strange(texts).sum()), int(texts.count()))
    if old[1] and new[1] and (size := test.rise(old, new, MOVED)):
        shares = f"{new[0] / new[1]:.0%} of texts, up from {old[0] / old[1]:.0%}"
        yield Change(profile.name, "new_words", size, f"has few of its usual words in {shares}")


def _changes(profile: ColumnProfile, values: pd.Series, test: _Test) -> Iterator[Change]:
    filled = comparable(values).dropna()
    old, new = (
        (profile.rows - profile.filled, profile.rows),
        (len(values) - len(filled), len(values)),
    )
    if size := test.rise(old, new, APPEARED):
        detail = f"is missing in {new[0] / new[1]:.0%} of rows, up from {old[0] / old[1]:.0%}"
        yield Change(profile.name, "gaps", size, detail)
    if len(filled) and profile.cuts:
        yield from _of_numbers(profile, onto(np.sort(filled), np.array(profile.cuts)), test)
    elif len(filled) and profile.labels:
        yield from _of_labels(profile, filled, test)


def _of_numbers(profile: ColumnProfile, ordered: np.ndarray, test: _Test) -> Iterator[Change]:
    count = len(ordered)
    below, up_to = (ordered.searchsorted(profile.cuts, side) for side in ("left", "right"))
    gaps = np.r_[below, up_to] / count - np.r_[profile.below, profile.up_to] / profile.filled
    if test.is_far(size := np.abs(gaps).max(), profile.filled, count):
        median = profile.cuts[np.searchsorted(profile.up_to, profile.filled / 2)]
        old, new = map(partial(_shown, profile), (median, ordered[(count - 1) // 2]))
        detail = f"has moved: its median went from about {old} to {new}"
        if old == new:
            cut = profile.cuts[np.abs(gaps).argmax() % len(profile.cuts)]
            side = "below" if gaps[np.abs(gaps).argmax()] > 0 else "above"
            detail = f"has moved: {size:.0%} of its rows went {side} about {_shown(profile, cut)}"
        yield Change(profile.name, "moved", float(size), detail)
    # New units in a column that is mostly zeros move few rows, but far.
    outside = int(below[0] + count - up_to[-1])
    if size := test.rise((2, profile.filled + 1), (outside, count), APPEARED):
        low, high = map(partial(_shown, profile), (profile.cuts[0], profile.cuts[-1]))
        detail = f"lies outside its range, {low} to {high}, in {outside / count:.0%} of rows"
        yield Change(profile.name, "moved", size, detail)


def _of_labels(profile: ColumnProfile, filled: pd.Series, test: _Test) -> Iterator[Change]:
    old, count = np.array([*profile.labels.values()]), len(filled)
    places = places_among(list(profile.labels), filled, profile.by_meaning)
    new = filled[places < 0]
    # A label is new about as often as a label of the old rows was the only one of its kind.
    expected = int(old[old <= np.ceil(profile.clumping - 0.1)].sum()), profile.filled
    if size := test.rise(expected, (len(new), count), APPEARED):
        names = listed(new.value_counts().index, 3)
        detail = f"has new values in {len(new) / count:.0%} of rows: {names}"
        yield Change(profile.name, "new_categories", size, detail)
    now = np.bincount(places[places >= 0], minlength=len(old))
    gaps = now / count - old / profile.filled
    if (size := (np.abs(gaps).sum() + abs(gaps.sum())) / 2) < MOVED:
        return
    each = test._replace(chance=test.chance / (3 * len(old)))
    spelt = dict(enumerate(profile.labels)) | dict(zip(places, filled, strict=True))
    for place in np.argsort(-np.abs(gaps))[: round(1 / APPEARED)]:
        was, has = (old[place], profile.filled), (now[place], count)
        if each.rise(was, has, APPEARED) or each.reversed().rise(has, was, APPEARED):
            label = "a rare label" if is_hash(spelt[place]) else repr(spelt[place][:60])
            detail = f"is {label} in {has[0] / count:.0%} of rows, not {was[0] / was[1]:.0%}"
            yield Change(profile.name, "moved", float(size), detail)
            return
    if now.any() and (size := test._replace(chance=test.chance / 3).mixed(old, now)):
        detail = f"has other shares of its labels: {size:.0%} of rows more than by chance"
        yield Change(profile.name, "moved", size, detail)


def _histogram(profile: ColumnProfile, values: pd.Series) -> list[dict[str, Any]]:
    """The share of rows in each bin, `before` and `now`."""
    filled, bins = comparable(values).dropna(), []
    if profile.cuts:
        steps = np.linspace(0, profile.filled, SHOWN_BINS + 1)[1:]
        places = np.unique(np.searchsorted(profile.up_to, steps))
        edges = np.take(profile.cuts, places)
        shown = list(map(partial(_shown, profile), edges))
        names = [f"up to {shown[0]}", *map(" to ".join, pairwise(shown)), f"over {shown[-1]}"]
        before = np.diff([0, *np.take(profile.up_to, places), profile.filled])
        now = np.bincount(edges.searchsorted(onto(filled.to_numpy(), edges)), minlength=len(names))
        bins = list(zip(names, before, now, strict=True))
    elif profile.labels:
        common = [name for name in profile.labels if not is_hash(name)][:SHOWN_BINS]
        bins = [(repr(name), profile.labels[name], (filled == name).sum()) for name in common]
    rest = profile.filled - sum(b[1] for b in bins), len(filled) - sum(b[2] for b in bins)
    bins += [
        ("other", *rest),
        ("missing", profile.rows - profile.filled, len(values) - len(filled)),
    ]
    return [
        {"name": name, "before": float(old / profile.rows), "now": float(new / len(values))}
        for name, old, new in bins
        if old or new
    ]


def _shown(profile: ColumnProfile, value: float) -> str:
    if profile.is_clock:
        return "{:02}:{:02}".format(*divmod(int(value * 60), 60))
    low, high = profile.cuts[0], profile.cuts[-1]
    width = high - low if high - low > 1e-14 * abs(high) else 1
    return plain(value, 3 + int(np.log10(max(1, abs(value) / width))))
