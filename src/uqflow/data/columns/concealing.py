"""Keeping a record of a column that gives away no single row's value."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from uqflow.data.columns.kinds import meaning
from uqflow.data.reading.cells import factorized

CROWD = 5
"""A value that so many rows share, or a mean of so many rows, tells of none of them."""


def hashed(labels: Iterable[str], by_meaning: bool) -> list[str]:
    """Labels are in lower case, so none can be taken for a hash. `by_meaning` joins 07 and 7."""
    keys = ((by_meaning and meaning(label)) or label for label in labels)
    encoded = (key.encode(errors="surrogatepass") for key in keys)
    return [f"H{hashlib.blake2b(key, digest_size=6).hexdigest()}" for key in encoded]


def is_hash(label: str) -> bool:
    return label.startswith("H")


def places_among(known: Sequence[str], values: pd.Series, by_meaning: bool) -> np.ndarray:
    """Each value's place among labels that are kept as text or as hashes, or -1."""
    codes, labels = factorized(values)
    place_of = dict(zip(known, range(len(known)), strict=True))
    places = [
        place_of.get(label, place_of.get(its_hash, -1))
        for label, its_hash in zip(labels, hashed(labels, by_meaning), strict=True)
    ]
    return np.array([*places, -1])[codes]


def round_step(size: float) -> float:
    """The least of 1, 2, 5, 10, 20 ... that reaches `size`, at any scale."""
    power = 10.0 ** np.floor(np.log10(size))
    return float(power * next(each for each in (1, 2, 5, 10, 20) if each * power >= size))


def coarse_range(values: np.ndarray) -> tuple[float, float]:
    """Round numbers around all values. An end that a crowd shares stays as it is."""
    low, high = float(values.min()), float(values.max())
    step = round_step(((high - low) or abs(high) or 1) / 25)
    below, above = _tidy(np.array([np.floor(low / step), np.ceil(high / step)]) * step)
    return (
        low if np.sum(values == low) >= CROWD else min(low, float(below)),
        high if np.sum(values == high) >= CROWD else max(high, float(above)),
    )


def coarse_quantiles(values: np.ndarray, levels: Sequence[float] | np.ndarray) -> np.ndarray:
    """Distinct, and rounded to about the span of the two crowds around each, unless it is tied."""
    ordered, last = np.sort(values), len(values) - 1
    found = []
    for place in np.unique((np.asarray(levels) * last).astype(int)):
        value = ordered[place]
        if ordered.searchsorted(value, "right") - ordered.searchsorted(value) < CROWD:
            span = ordered[min(place + CROWD, last)] - ordered[max(place - CROWD, 0)]
            step = round_step(max(span / 2, np.ptp(ordered[[last // 4, -1 - last // 4]]) / 50) or 1)
            value = _tidy(np.array([np.rint(value / step) * step]))[0]
        found.append(value)
    return np.unique(found)


def _tidy(values: np.ndarray) -> np.ndarray:
    """3 * 0.1 is not 0.3."""
    return np.array([float(f"{value:.15g}") + 0.0 for value in values])
