"""Telling rows that are unlike the training data, whatever the method makes of them, and why."""

import warnings
from collections.abc import Iterable, Iterator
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


class Columns(Frozen):
    """What is usual in each column, taken alone."""

    ranges: dict[str, Range]
    open: list[str]
    """Those in which a new category is no surprise."""
    most_gaps: int
    """In one row."""

    @classmethod
    def fit(cls, features: pd.DataFrame, encoder: Encoder) -> Self:
        used = features[_used(encoder)]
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
    columns: Columns | None = None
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
        distances = _nearest(held_out, centres)[1]
        for others, held in more_splits:
            if len(distances) >= ENOUGH_HELD_OUT:
                break
            distances = np.r_[distances, _nearest(held, _centres(others))[1]]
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
        columns = Columns.fit(features, encoder)
        columns.ranges.pop(str(time), None)
        unplaced = np.flatnonzero(np.isin(encoder.owners, columns.open + ([time] if time else [])))
        x = encoder.transform(features)
        x[:, unplaced] = 0
        pairs = ((x[train], x[held]) for train, held in splits)
        found = cls.fit(*next(pairs), pairs)
        return found.model_copy(update={"columns": columns, "unplaced": unplaced.tolist()})

    def is_unfamiliar(self, x: np.ndarray) -> np.ndarray:
        """By distance alone."""
        return _nearest(x, np.array(self.centres))[1] > self.radius + 1e-6

    def apart(self, x: np.ndarray) -> np.ndarray:
        """How far each row lies outside the nearest cluster, in radii."""
        x = x.copy()
        x[:, self.unplaced] = 0
        return (_nearest(x, np.array(self.centres))[1] - self.radius - 1e-6).clip(0) / max(
            self.radius, 0.5
        )

    def reasons(self, features: pd.DataFrame, encoder: Encoder, by_gaps: bool) -> pd.DataFrame:
        """Whether each row is `unfamiliar`, with the `column` and the `reason`, or else ""."""
        column, reason = np.full((2, len(features)), "", dtype=object)
        for rows, name, why in self._findings(features, encoder, by_gaps):
            rows = rows & (reason == "")
            column[rows], reason[rows] = name, why
        x = encoder.transform(features)
        x[:, self.unplaced] = 0
        far = np.flatnonzero(self.is_unfamiliar(x) & (reason == ""))
        reason[far] = "far from the training rows"
        if len(far) and encoder.columns:
            centres = np.array(self.centres)
            squares = pd.DataFrame((x[far] - centres[_nearest(x[far], centres)[0]]).T ** 2)
            column[far] = squares.groupby(encoder.owners).sum().idxmax()
        return pd.DataFrame({"unfamiliar": reason != "", "column": column, "reason": reason})

    def _findings(
        self, features: pd.DataFrame, encoder: Encoder, by_gaps: bool
    ) -> Iterator[tuple[np.ndarray, str, str]]:
        """The plainest reasons first."""
        used, usual = features[_used(encoder)], self.columns
        if used.shape[1] > 1:
            most = usual.most_gaps if usual else used.shape[1] - 1
            yield used.isna().sum(axis=1).to_numpy() > most, "", "most or all values are missing"
        for name, (floor, low, high, ceiling) in usual.ranges.items() if usual else ():
            values, span = features[name].to_numpy(), f"the usual range, {low:g} to {high:g}"
            yield values < floor, name, f"far below {span}"
            yield values > ceiling, name, f"far above {span}"
        for name, is_mistake in encoder.past_fences(features).items():
            yield is_mistake, name, "like the mistakes in training, and taken as missing"
        for name, is_new in encoder.new_categories(features).items():
            if not (usual and name in usual.open):
                yield is_new.to_numpy(), name, "a category that no training row had"
        for name, is_gap in encoder.new_gaps(features).items() if by_gaps else ():
            yield is_gap.to_numpy(), name, "missing, which it never was in training"


def _used(encoder: Encoder) -> list[str]:
    return [each.name for each in encoder.columns if not getattr(each, "ignored", False)]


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


def _nearest(x: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.metrics import pairwise_distances_argmin_min

    # scikit-learn limits BLAS here by itself, and in threads may leave it so.
    with one_blas_thread():
        return pairwise_distances_argmin_min(x.astype(float), centres)
