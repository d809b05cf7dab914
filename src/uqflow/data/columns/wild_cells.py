"""Telling the few cells that are mistakes, such as a 99999 for "unknown", from true extremes.

A wild cell lies far from all others of its column. It is true if its row stands out in another
column too, the target included. Otherwise it would only ruin a model, and is taken for a mistake.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from uqflow.core.errors import counted
from uqflow.data.columns.concealing import round_step
from uqflow.data.columns.kinds import is_all_nines
from uqflow.data.columns.schema import Schema

FACTOR, SHARE, MIN_ROWS = 10, 0.01, 20
CHANCE = 0.005
"""How often a mistake may seem to be explained."""
MOST_WITNESSES = 200
"""The columns asked about a wild feature, after the target. A wild target asks them all."""
TAIL_VALUES = 5
"""So many different wild targets are a tail, and no slips, unless a wrong unit explains them."""

Fence = tuple[float | None, float | None]


def is_wild(values: np.ndarray, share: float = SHARE) -> np.ndarray:
    """Up to 1% of the values, if they lie ten times further from the median than any other does.

    A long tail has no such gap, and a column that is nearly all one value has no scale to go by.
    """
    filled = values[~np.isnan(values)]
    if len(filled) < MIN_ROWS:
        return np.zeros(len(values), dtype=bool)
    distances = np.abs(values - np.median(filled))
    ordered = np.sort(distances[~np.isnan(values)])[::-1]
    most = max(1, int(share * len(filled)))
    gaps = np.flatnonzero(ordered[:most] > FACTOR * ordered[1 : most + 1])
    if not len(gaps) or np.count_nonzero(ordered[gaps[-1] + 1 :]) < MIN_ROWS / 2:
        return np.zeros(len(values), dtype=bool)
    return distances >= ordered[gaps[-1]]


def mistyped_targets(features: pd.DataFrame, targets: np.ndarray) -> np.ndarray:
    """Which rows no model should be fitted on. They still count wherever one is scored."""
    mistyped = np.zeros(len(targets), dtype=bool)
    if targets.dtype.kind != "f" or not (wild := is_wild(targets)).any():
        return mistyped
    for rows in _clusters(targets, wild):
        if is_all_nines(targets[rows][0]):
            mistyped |= rows
            continue
        region = _explaining(rows, targets, [values for _, values in features.items()])
        # Where the explanation is only a tendency, it cannot single out the rows that it misses.
        strays = rows & ~region & (not region.any() or wild[region].mean() >= 0.5)
        if len(np.unique(targets[strays])) < TAIL_VALUES or _in_other_units(targets, strays, wild):
            mistyped |= strays
    return mistyped


@dataclass(frozen=True)
class WildCells:
    fences: dict[str, Fence]
    """For the features that have mistakes: past these, a model takes a value as missing."""
    mistyped: np.ndarray
    """The rows whose target is a mistake."""
    found: list[tuple[str, np.ndarray, np.ndarray, np.ndarray]]
    """For each column searched: its title, its values, and which are wild and which mistakes."""

    @classmethod
    def find(cls, features: pd.DataFrame, targets: np.ndarray, schema: Schema) -> Self:
        fences, found = {}, []
        is_searched = schema.scaled and not schema.images
        used = features[[each.name for each in schema.inputs] if is_searched else []]
        target = pd.Series(targets, dtype=float if targets.dtype.kind == "f" else object)
        for name, column in used.select_dtypes("number").items():
            if name != schema.time and (wild := is_wild(values := column.to_numpy(float))).any():
                others = [used[other] for other in used.columns[:MOST_WITNESSES] if other != name]
                if (fence := _fence(values, wild, [target, *others])) != (None, None):
                    fences[name] = fence
                found.append((f"Column {name!r}", values, wild, is_past(values, fence)))
        mistyped = mistyped_targets(used, targets)
        if targets.dtype.kind == "f":
            found.append(
                (f"The target {schema.target or 'y'!r}", targets, is_wild(targets), mistyped)
            )
        return cls(fences, mistyped, found)


def wild_warnings(
    features: pd.DataFrame, targets: np.ndarray, schema: Schema, train: np.ndarray
) -> list[str]:
    """What is done with the wild cells of the `train` rows, and which other rows seem mistyped."""
    said = []
    for what, values, wild, mistaken in WildCells.find(
        features.iloc[train], targets[train], schema
    ).found:
        action = "Taken as missing" if what.startswith("Column") else "Not fitted on"
        for cells, outcome in (
            (mistaken, f"{action}, as no other column explains it: check whether it is a mistake."),
            (wild & ~mistaken, "Kept, as such rows look like true extremes."),
        ):
            if cells.any():
                said.append(f"{_described(what, values, cells, wild, train)} {outcome}")
    rows = np.arange(len(targets))
    if (is_test := ~np.isin(rows, train)).any():
        said += [
            f"{_described(what, values, cells, wild, rows)} Test rows are scored as they are "
            "given, so correct it if it is a mistake."
            for what, values, wild, mistaken in WildCells.find(features, targets, schema).found
            if (cells := mistaken & is_test).any()
        ]
    return said


def is_past(values: np.ndarray, fence: Fence) -> np.ndarray:
    low, high = fence
    return (values < (-np.inf if low is None else low)) | (
        values > (np.inf if high is None else high)
    )


def _fence(values: np.ndarray, wild: np.ndarray, witnesses: list[pd.Series]) -> Fence:
    """On each side it shuts out the clusters that lie beyond the furthest true one."""
    trusted = ~wild & ~np.isnan(values)
    for rows in _clusters(values, wild):
        if not is_all_nines(values[rows][0]) and _explaining(rows, values, witnesses).any():
            trusted |= rows
    centre, ends = np.nanmedian(values), list[float | None]()
    for side in (-1, 1):
        distances = side * (values - centre)
        inner = max(distances[trusted].max(), np.abs(values[trusted & ~wild] - centre).max())
        beyond = distances[distances > inner]
        middle = np.sqrt(inner * beyond.min()) if len(beyond) else None
        if middle and (step := round_step(min(middle - inner, beyond.min() - middle) / 2)):
            middle = float(np.rint((centre + side * middle) / step) * step)
        ends.append(middle)
    return ends[0], ends[1]


def _clusters(values: np.ndarray, wild: np.ndarray) -> Iterator[np.ndarray]:
    """The wild rows, divided by their side, by further gaps, and by codes such as 9999."""
    offsets, distinct = values - np.nanmedian(values), np.unique(values[wild])
    codes = [value for value in distinct if is_all_nines(value)]
    yield from (values == code for code in codes)
    for side in (-1, 1):
        own = wild & (side * offsets > 0) & ~np.isin(values, codes)
        ordered = np.sort(side * offsets[own])
        for part in np.split(ordered, np.flatnonzero(ordered[1:] > FACTOR * ordered[:-1]) + 1):
            if len(part):
                yield own & (side * offsets >= part[0]) & (side * offsets <= part[-1])


def _explaining(rows: np.ndarray, values: np.ndarray, witnesses: list[pd.Series]) -> np.ndarray:
    """The rows of each label or range of another column that has more of `rows` than by chance."""
    from scipy.stats import hypergeom

    explained = np.zeros(len(rows), dtype=bool)
    for witness in witnesses:
        if witness.dtype.kind == "f":
            numbers = witness.to_numpy()
            # A logger that fails writes one code into every column.
            if np.array_equal(numbers[rows], values[rows]):
                continue
            if (far := is_wild(numbers))[rows].mean() > 0.5:
                explained |= far
        regions, looks = _regions(witness, rows)
        hits, sizes = regions[:, rows].sum(1), regions.sum(1)
        chances = hypergeom.sf(hits - 1, len(rows), sizes, rows.sum()) * looks * len(witnesses)
        explained |= regions[chances < CHANCE].any(0)
    return explained


def _regions(witness: pd.Series, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels, or tails and a span of numbers, that hold some of `rows`, and the looks each took."""
    if witness.dtype.kind not in "fM":
        codes = pd.factorize(witness, use_na_sentinel=False)[0]
        regions = codes == pd.Series(codes[rows]).value_counts().index.to_numpy()[:20, None]
        return regions, np.full(len(regions), codes.max() + 1)
    ranks = witness.rank(na_option="top").to_numpy()
    low, middle, high = np.quantile(ranks[rows], [0, 0.5, 1], method="nearest")
    span = (ranks >= low) & (ranks <= high)
    regions = np.array([ranks >= low, ranks >= middle, ranks <= middle, ranks <= high, span])
    return regions, np.array([4, 4, 4, 4, rows.sum() * len(rows) / span.sum()])


def _in_other_units(values: np.ndarray, rows: np.ndarray, wild: np.ndarray) -> bool:
    """Whether a power of ten makes these look like a sample of the ordinary values."""
    from scipy.stats import ks_2samp

    powers = (values[rows] / 10**power for power in range(1, 10))
    return any(ks_2samp(each, values[~wild], method="asymp").pvalue > 0.01 for each in powers)


def _described(
    what: str, values: np.ndarray, cells: np.ndarray, wild: np.ndarray, rows: np.ndarray
) -> str:
    first, rest = cells.argmax(), values[~wild]
    others = f" and {counted(int(cells.sum()) - 1, 'more such value')}" if cells.sum() > 1 else ""
    return (
        f"{what} has {values[first]:g} in data row {rows[first] + 1}{others}, while the rest lie "
        f"from {np.nanmin(rest):g} to {np.nanmax(rest):g}."
    )
