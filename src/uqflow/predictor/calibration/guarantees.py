"""From held-out scores to the limits that size sets and intervals: overall, by class, by slice."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from uqflow.core.errors import UqflowError, percent
from uqflow.core.spelling import setting
from uqflow.data.columns.schema import Frozen
from uqflow.data.reading.cells import listed
from uqflow.data.splits import Labels
from uqflow.metrics.thresholds import highest_level, needed_for, require_rows, threshold
from uqflow.predictor.calibration.slices import Slicing

HOW_TO_UPDATE = "Recalibrating adds that from labelled rows, and so does fitting it again."
NOTABLE_UNSEEN = 0.02
IMBALANCE = 5
"""A class is rare if the commonest has this many times its rows."""


class Strata(Frozen):
    """Where each calibration score comes from. A list that does not apply is empty."""

    classes: list[int] = []  # noqa: RUF012
    units: list[int] = []  # noqa: RUF012
    """Scores of one group, or of copies of one row, share one vote."""
    by_group: bool = False
    by_class: bool = False
    """Whether each class has the level by default. Before format 3, only their average had."""
    slicing: Slicing | None = None
    slices: list[int] = []  # noqa: RUF012
    unseen: float = 0.0
    """The share of new rows whose class the model will not know."""
    lone_classes: list[int] = []  # noqa: RUF012
    """Those that only one unit had. They stand for the unseen ones, so their scores are unused."""

    @classmethod
    def of(cls, labels: Labels, features: pd.DataFrame, slicing: Slicing | None) -> Self:
        return cls(
            classes=[] if labels.targets.dtype.kind == "f" else labels.targets.tolist(),
            units=[] if labels.units is None else pd.factorize(labels.units)[0].tolist(),
            by_group=labels.groups is not None,
            by_class=labels.targets.dtype.kind != "f",
            slicing=slicing,
            slices=slicing.codes(features).tolist() if slicing else [],
        )

    def with_unseen_classes(self, training: Labels) -> Self:
        """A new row's class is unseen about as often as a training row's is unique (Good 1953)."""
        y = training.targets
        if y.dtype.kind == "f":
            return self
        lone = np.flatnonzero(np.bincount(np.unique([y, training.unit_of_each], axis=1)[0]) == 1)
        share = training.mean(np.isin(y, lone))
        return self.model_copy(update={"unseen": share, "lone_classes": lone.tolist()})

    @property
    def unit(self) -> str:
        return "group" if self.by_group else "distinct row" if self.units else "row"


@dataclass(frozen=True)
class Guarantee:
    level: float
    classes: list[str]
    """Their names, if each has a guarantee of its own."""
    strata: Strata
    limits: np.ndarray
    """A row for each slice and a column for each class, or just one where all share it."""
    counts: np.ndarray
    """The units behind each limit."""
    everywhere: tuple[str, ...] = ()
    """The rare classes that are too few even together, and so are in every set."""

    @classmethod
    def at(
        cls,
        level: float,
        scores: list[float],
        strata: Strata,
        classes: list[str],
        per_class: bool | None,
    ) -> Self:
        """`per_class` is None for the model's own way."""
        require_rows(len(scores), level)
        if per_class and not classes:
            raise UqflowError(
                f"This model predicts numbers, not classes. Drop {setting('per_class', True)}."
            )
        if per_class and not strata.classes:
            raise UqflowError(
                "This model was saved without the classes of its calibration rows, so it cannot "
                f"give each class a guarantee. {HOW_TO_UPDATE}"
            )
        rows = np.zeros(
            len(scores), [("score", float), ("slice", int), ("class", int), ("unit", int)]
        )
        rows["score"], rows["slice"], rows["class"] = (
            scores,
            strata.slices or 0,
            strata.classes or 0,
        )
        rows["unit"] = strata.units or np.arange(len(rows))
        rows = rows[~np.isin(rows["class"], strata.lone_classes)]
        shape = len(strata.slicing.names) if strata.slicing else 1, len(classes) if per_class else 1
        limits, worst = np.full(shape, math.inf), np.full(shape, -math.inf)
        counts = np.zeros(shape, int)
        cells = rows["slice"] * shape[1] + rows["class"] * bool(per_class)
        for place in np.unique(cells):
            cell, own = divmod(place, shape[1]), rows[cells == place]
            limits[cell] = _limit(own, level, 0 if per_class else strata.unseen)
            worst[cell], counts[cell] = own["score"].max(), len(np.unique(own["unit"]))
        if not classes:
            # A set can hold every class, but an infinite interval would be of no use.
            widest = limits[np.isfinite(limits)].max() if np.isfinite(limits).any() else worst.max()
            limits = np.where(np.isinf(limits), np.maximum(worst, widest), limits)
        if per_class is None and strata.by_class and np.isfinite(limits).any():
            own_limits = _class_limits(rows, level, strata, len(classes))
            everywhere = tuple(np.array(classes, object)[np.isinf(own_limits)])
            # The larger of a slice's limit and a class's keeps the promise to both.
            limits = np.maximum(limits if strata.slicing else -np.inf, own_limits[None])
            return cls(level, [], strata, limits, counts, everywhere)
        return cls(level, classes if per_class else [], strata, limits, counts)

    def limits_of(self, features: pd.DataFrame) -> np.ndarray:
        slicing = self.strata.slicing
        return self.limits[slicing.codes(features)] if slicing else self.limits

    def warnings(self, features: pd.DataFrame) -> list[str]:
        """Where the level is out of reach for these rows, and what is done about it."""
        return [*self._too_few(features), *self._too_rare(), *self._unseen()]

    def _too_rare(self) -> list[str]:
        if not self.everywhere:
            return []
        return [
            f"A level of {percent(self.level)} needs {needed_for(self.level)} calibration "
            f"{self.strata.unit}s of the rare classes. These have fewer even together, and so are "
            f"in every set: {listed(self.everywhere)}. Add rows of them, or predict with "
            f"{setting('per_class', False)}, which keeps the level on average alone."
        ]

    def _too_few(self, features: pd.DataFrame) -> list[str]:
        strata, needed = self.strata, needed_for(self.level)
        is_short = self.counts < needed
        if strata.slicing:
            is_short[~np.isin(np.arange(len(is_short)), strata.slicing.codes(features))] = False
        if not is_short.any():
            return []
        needs = f"A level of {percent(self.level)} needs {needed} calibration {strata.unit}s"
        action = "hold every class" if strata.classes else "are the widest that the scores give"
        regions = "sets" if strata.classes else "intervals"
        if not (self.classes or strata.slicing):
            count = int(self.counts[0, 0])
            return [
                f"{needs}, and this model has {count}, which allow a level of at most "
                f"{highest_level(count)}. Its {regions} {action}. Lower the level, or add "
                f"{strata.unit}s."
            ]
        slices = strata.slicing.names if strata.slicing else [""]
        names = listed(
            ", where ".join(filter(None, [(self.classes or [""])[label], slices[part]]))
            for part, label in np.argwhere(is_short)
        )
        if self.classes:
            return [f"{needs} of each class. These have fewer, and so are in every set: {names}."]
        return [f"{needs} in each slice. These have fewer, so their {regions} {action}: {names}."]

    def _unseen(self) -> list[str]:
        unseen, count = self.strata.unseen, int(self.counts.sum())
        most = highest_level(count, unseen)
        is_out_of_reach = most < self.level <= highest_level(count)
        if unseen < NOTABLE_UNSEEN and not is_out_of_reach:
            return []
        lone = len(self.strata.lone_classes)
        basis = f", going by the {lone:,} seen in just one {self.strata.unit}" if lone else ""
        cause = f"About {unseen:.1%} of new rows will be of classes unseen in training{basis}."
        if self.classes:
            return [f"{cause} No set holds those: the guarantee is for the known classes alone."]
        if most >= self.level:
            return [f"{cause} No set holds those, so sets are made larger to reach the level."]
        return [
            f"{cause} No set holds those, so the level can be at most {most}. At "
            f"{percent(self.level)} sets hold all known classes, and still fall short. Lower the "
            "level, or merge rare classes."
        ]


def _limit(rows: np.ndarray, level: float, unseen: float) -> float:
    return threshold(rows["score"], level, rows["unit"], unseen)


def _class_limits(rows: np.ndarray, level: float, strata: Strata, classes: int) -> np.ndarray:
    """Each class's own, if it has the rows for one. The other classes share one."""
    own = (rows[rows["class"] == label] for label in range(classes))
    limits = np.array([_limit(each, level, strata.unseen) for each in own])
    is_pooled = np.isinf(limits)
    pool, overall = rows[is_pooled[rows["class"]]], _limit(rows, level, strata.unseen)
    limits[is_pooled] = shared = _limit(pool, level, strata.unseen)
    if math.isinf(shared):
        # A small split is short of rows of ordinary classes too, and every set would hold them all.
        if IMBALANCE * len(pool) > np.bincount(rows["class"]).max():
            limits[is_pooled] = max(overall, pool["score"].max())
        limits[strata.lone_classes] = overall
    return limits


def quantile_limits(levels: np.ndarray, scores: list[float], strata: Strata) -> np.ndarray:
    """For each slice and level, the signed limit of the central interval that ends there.

    Past the levels that the scores can vouch for, it goes on as a Gaussian's quantile would.
    """
    most, limits = highest_level(len(scores)), []
    central = np.abs(2 * levels - 1).round(12)
    for level in central:
        limit = Guarantee.at(min(level, most), scores, strata, [], False).limits if level else 0
        further = ndtri((1 + max(level, most)) / 2) - ndtri((1 + most) / 2)
        limits.append(
            np.broadcast_to(
                limit + further, (len(strata.slicing.names) if strata.slicing else 1, 1)
            )
        )
    return np.sign(levels - 0.5) * np.hstack(limits)
