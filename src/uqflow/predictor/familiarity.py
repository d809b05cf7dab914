"""What is usual among a model's training rows: each column's values, and clusters of whole rows."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from uqflow.core.threads import one_blas_thread
from uqflow.data.columns.concealing import CROWD, coarse_range, round_step
from uqflow.data.columns.encoder import Encoder
from uqflow.data.columns.schema import Frozen
from uqflow.metrics.thresholds import threshold

MAX_CENTRES, ROWS_PER_CENTRE, MAX_ROWS = 64, 10, 5000
FAMILIAR_SHARE, ENOUGH_HELD_OUT = 0.99, 500
OUT_OF_RANGE = 0.002
"""The share of ordinary rows that may pass the fences of all columns together."""
TAIL_SHARE, TAIL_ROWS = 0.1, 10
ROWS_TO_TRUST_A_SIGN = 200
OFTEN_NEW = 0.01
"""A column that has a new category in this share of ordinary rows is open."""


class Range(NamedTuple):
    """A column's least and greatest training values, and the fences beyond them."""

    floor: float
    low: float
    high: float
    ceiling: float


class UsualValues(Frozen):
    """What is usual in each column, taken alone."""

    ranges: dict[str, Range]
    open: list[str]
    """Those in which a new category is no surprise."""
    most_gaps: int
    """In one row."""

    @classmethod
    def fit(cls, features: pd.DataFrame, encoder: Encoder) -> Self:
        used = features[encoder.used]
        numbers = {n: v.dropna().to_numpy() for n, v in used.select_dtypes("number").items()}
        chance = OUT_OF_RANGE / 2 / max(1, len(numbers))
        labels = used.select_dtypes(exclude=["number", "datetime"])
        gaps, width = used.isna().sum(axis=1).to_numpy(), used.shape[1]
        most_gaps = max(gaps.max(), width // 2)
        return cls(
            ranges={name: _range(own, chance) for name, own in numbers.items() if len(own) > 1},
            open=[n for n, v in labels.items() if sum(v.value_counts() == 1) > OFTEN_NEW * len(v)],
            most_gaps=most_gaps - (most_gaps == width and np.mean(gaps == width) < OFTEN_NEW),
        )


class Familiarity(Frozen):
    centres: list[list[float]]
    radius: float
    """99% of ordinary rows lie this near to the centre of some cluster."""
    columns: UsualValues | None = None
    unplaced: list[int] = []  # noqa: RUF012
    """The inputs of open columns and of time, which distances leave out."""

    @classmethod
    def fit(
        cls,
        train: np.ndarray,
        held_out: np.ndarray,
        more_splits: Iterable[tuple[np.ndarray, np.ndarray]] = (),
    ) -> Self:
        """`more_splits` are taken until enough rows have been held out to place the radius."""
        centres = _centres(train)
        distances = _distances(held_out, centres)
        for others, held in more_splits:
            if len(distances) >= ENOUGH_HELD_OUT:
                break
            distances = np.r_[distances, _distances(held, _centres(others))]
        radius = threshold(distances, FAMILIAR_SHARE)
        if np.isinf(radius):
            radius = max(distances.max(), _tail_end(distances, (1 - FAMILIAR_SHARE) / 2))
        return cls(centres=centres.tolist(), radius=radius)

    @classmethod
    def of_table(
        cls,
        features: pd.DataFrame,
        encoder: Encoder,
        splits: Iterable[tuple[np.ndarray, np.ndarray]],
        time: str | None = None,
    ) -> Self:
        """A later `time` is no surprise."""
        columns = UsualValues.fit(features, encoder)
        columns.ranges.pop(str(time), None)
        unplaced = np.flatnonzero(np.isin(encoder.owners, columns.open + ([time] if time else [])))
        x = encoder.transform(features)
        x[:, unplaced] = 0
        pairs = ((x[train], x[held]) for train, held in splits)
        found = cls.fit(*next(pairs), pairs)
        return found.model_copy(update={"columns": columns, "unplaced": unplaced.tolist()})

    def offsets(self, x: np.ndarray) -> np.ndarray:
        """Each row's inputs less those of the nearest centre."""
        x = x.astype(float)
        x[:, self.unplaced] = 0
        return _offsets(x, np.array(self.centres))

    def apart(self, x: np.ndarray) -> np.ndarray:
        """How far each row lies outside the nearest cluster, in radii."""
        distances = np.linalg.norm(self.offsets(x), axis=1)
        return (distances - self.radius - 1e-6).clip(0) / max(self.radius, 0.5)


def _range(values: np.ndarray, chance: float) -> Range:
    low, high = coarse_range(values)
    step = round_step((high - low or 1) / 25)
    floor, ceiling = (
        side * step * np.ceil(_fence(side * values, chance) / step) for side in (-1, 1)
    )
    is_long = len(values) >= ROWS_TO_TRUST_A_SIGN
    if values.min() >= 0 and (is_long or np.sum(values == 0) >= TAIL_ROWS):
        floor = max(floor, 0)
    return Range(floor, low, high, ceiling)


def _fence(values: np.ndarray, chance: float) -> float:
    """The further of two guesses, since amounts often have a tail that is long unless logged."""
    top, width = values.max(), np.ptp(values)
    if (end := _tail_end(values, chance)) == top:
        return top + width
    if len(positive := values[values > 0]) >= TAIL_ROWS and values.min() >= 0:
        in_logs = _tail_end(np.log(positive), chance * len(values) / len(positive))
        end = max(end, np.exp(min(in_logs, np.log(1e3 * top))))
    return max(end, top + width / 4)


def _tail_end(values: np.ndarray, chance: float) -> float:
    """What a new value passes with that chance, if the tail of these is exponential.

    With k values above u, by e on average, it passes u + t e with probability
    (k + 1) / (n + 1) (1 + t / k)^-k. That allows for how little a few values say.
    """
    tail = min(max(TAIL_ROWS, int(TAIL_SHARE * len(values))), len(values) // 2)
    start = np.sort(values)[-1 - tail]
    if not (count := len(excess := values[values > start] - start)):
        return float(start)
    times = count * (((count + 1) / (len(values) + 1) / chance) ** (1 / count) - 1)
    return float(start + times * excess.mean())


def _centres(x: np.ndarray) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    sample = x[np.random.default_rng(0).permutation(len(x))[:MAX_ROWS]].astype(float)
    count = max(1, min(MAX_CENTRES, len(sample) // ROWS_PER_CENTRE))
    # Repeated rows may leave fewer clusters than were asked for, which does no harm.
    with one_blas_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = KMeans(count, random_state=0).fit(sample)
    # The centre of a few rows would give them away.
    sizes = np.bincount(clusters.labels_, minlength=count)
    return clusters.cluster_centers_[sizes >= min(CROWD, sizes.max())].round(3)


def _offsets(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each row less the centre that is nearest to it."""
    return x - centres[(np.square(centres).sum(1) / 2 - x @ centres.T).argmin(1)]


def _distances(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_offsets(x, centres), axis=1)
