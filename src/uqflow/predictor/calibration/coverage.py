"""How often the truth was held: overall, by class, and in the slice of rows that did worst."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import betainc

from uqflow.core.errors import counted, percent
from uqflow.core.spelling import setting
from uqflow.metrics.intervals import share_interval
from uqflow.predictor.calibration.guarantees import IMBALANCE, Guarantee
from uqflow.predictor.calibration.slices import Slicing

SLACK = 0.02
"""A smaller shortfall does not matter, however sure it is."""
SEARCH_CUTS, FEWEST_ROWS = (0.1, 0.3, 0.7, 0.9), 10


@dataclass(frozen=True)
class Share:
    name: str
    rows: int
    covered: int
    coverage: float
    low: float
    high: float
    error: float | None = None

    @classmethod
    def of(cls, name: str, hits: np.ndarray, units: np.ndarray, looks: int = 1) -> Self:
        """A group counts as one row in its interval, to be on the safe side."""
        interval = share_interval(hits.mean(), len(pd.unique(units)), looks)
        return cls(name, len(hits), int(hits.sum()), float(hits.mean()), *interval)

    def falls_short(self, level: float) -> bool:
        return self.high < level and self.coverage < level - SLACK

    def __str__(self) -> str:
        return f"{self.coverage:.1%} ({self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Outcomes:
    """Rows whose truth is known, each predicted by a model that had not seen it."""

    hits: np.ndarray
    y: np.ndarray
    units: np.ndarray
    features: pd.DataFrame
    """It has no columns where none can be searched."""
    level: float
    errors: np.ndarray | None = None
    """Whether each row's class is wrong, or how far its mean is off. Bounds alone give none."""

    @property
    def overall(self) -> Share:
        return self._share("all", slice(None))

    def breakdown(
        self, classes: list[str], slicing: Slicing | None, guarantee: Guarantee | None
    ) -> dict[str, Any]:
        """As JSON can hold it. Its `warnings` name only what chance does not explain.

        They advise the options that `guarantee` does not use yet. Another's model has none.
        """
        by_class = self._shares(self.y, classes)
        by_slice = self._shares(slicing.codes(self.features), slicing.names) if slicing else []
        warnings = self._short_classes(classes, guarantee) if classes else []
        worst = None
        if found := self._worst_slice():
            column, share, searched = found
            is_clear = share.falls_short(self.level)
            worst = asdict(share) | {"column": column, "searched": searched, "clear": is_clear}
            # Where all rows fall short, some slice does too, and is not to blame.
            if is_clear and share.high < self.overall.coverage:
                fix = ""
                if guarantee and getattr(guarantee.strata.slicing, "column", None) != column:
                    fix = (
                        f" Fitting or recalibrating with {setting('coverage_by', column)} gives "
                        "each of its slices a guarantee."
                    )
                warnings.append(
                    f"Where {share.name}, coverage is only {share} of {counted(share.rows, 'row')},"
                    f" allowing for a search of {searched:,} slices.{fix}"
                )
        return {
            "by_class": list(map(asdict, by_class)),
            "by_slice": list(map(asdict, by_slice)),
            "worst_slice": worst,
            "error": self.overall.error,
            "imbalance": _imbalance(by_class),
            "warnings": warnings,
        }

    def _share(self, name: str, rows: np.ndarray | slice, looks: int = 1) -> Share:
        share = Share.of(name, self.hits[rows], self.units[rows], looks)
        return (
            share if self.errors is None else replace(share, error=float(self.errors[rows].mean()))
        )

    def _shares(self, codes: np.ndarray, names: list[str], looks: int = 1) -> list[Share]:
        return [
            self._share(name, rows, looks)
            for code, name in enumerate(names)
            if (rows := codes == code).any()
        ]

    def _short_classes(self, classes: list[str], guarantee: Guarantee | None) -> list[str]:
        shares = self._shares(self.y, classes, looks=len(classes))
        short = sorted((s for s in shares if s.falls_short(self.level)), key=lambda s: s.high)
        if not short:
            return []
        worst, more = short[0], f" So it is for {len(short) - 1} more." * (len(short) > 1)
        if guarantee and guarantee.limits.shape[1] == 1:
            more += f" Predicting with {setting('per_class', True)} gives each class a guarantee."
        return [
            f"For the class {worst.name!r}, coverage is clearly below {percent(self.level)}: "
            f"{worst.coverage:.0%} of {counted(worst.rows, 'row')}.{more}"
        ]

    def _worst_slice(self) -> tuple[str, Share, int] | None:
        """The one whose misses are hardest to put down to chance, and how many were tried."""
        tried, units = [], pd.factorize(self.units)[0]
        for _, values in self.features.select_dtypes(exclude="datetime").items():
            slicing = Slicing.fit(values, SEARCH_CUTS)
            codes = slicing.codes(self.features)
            counts = sizes = np.bincount(codes)
            if units.max() < len(units) - 1:
                counts = np.bincount(pd.unique(units * len(sizes) + codes) % len(sizes))
            shares = np.bincount(codes, self.hits) / np.maximum(sizes, 1)
            for code in np.flatnonzero((sizes >= FEWEST_ROWS) & (sizes < len(codes))):
                held, missed = counts[code] * shares[code], counts[code] * (1 - shares[code])
                chance = betainc(missed, held + 1, 1 - self.level) if missed else 1.0
                tried.append((chance, shares[code], slicing, code))
        if not tried:
            return None
        _, _, slicing, code = min(tried, key=lambda each: each[:2])
        rows = slicing.codes(self.features) == code
        share = self._share(slicing.names[code], rows, len(tried))
        return slicing.column, share, len(tried)


def _imbalance(by_class: list[Share]) -> str | None:
    ordered = sorted(by_class, key=lambda share: share.rows)
    if not ordered or IMBALANCE * ordered[0].rows > ordered[-1].rows:
        return None
    total = sum(share.rows for share in ordered)
    rarest, commonest = (f"{s.name!r} has {s.rows / total:.1%}" for s in (ordered[0], ordered[-1]))
    return (
        f"The classes are imbalanced: {commonest} of the rows, and {rarest}. Overall coverage says "
        "little about a rare class."
    )
