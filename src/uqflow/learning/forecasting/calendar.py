"""Dividing time into equal steps, and finding the cycles that may recur in them."""

from typing import Self

import numpy as np
import pandas as pd

from uqflow.data.columns.encoder import as_numbers
from uqflow.data.columns.schema import Frozen

MAX_STEPS, IRREGULAR_STEPS = 6000, 1000
DAY, WEEK, YEAR, SHORTEST_MONTH = 1.0, 7.0, 365.2425, 28
UNITS = (*np.divide([1, 10, 60, 300, 900, 3600], 86400), DAY, WEEK)
"""In days: the steps into which dates are gathered if they have none of their own."""
CYCLES_SEEN, LONGEST_SOUGHT = 1.25, 60


class Calendar(Frozen):
    start: float
    step: float
    by_month: bool = False
    """If so, `start` and `step` count months. Otherwise they count days, or the column's units."""
    cycles: tuple[float, ...] = ()
    """Their lengths in steps."""

    @classmethod
    def fit(cls, times: pd.Series, y: np.ndarray, most_steps: int = MAX_STEPS) -> Self:
        distinct, is_dated = np.unique(as_numbers(times)), times.dtype.kind == "M"
        if len(distinct) < 2:
            return cls(start=distinct[0], step=1)
        gaps, span = np.diff(distinct), np.ptp(distinct)
        step = float(np.median(gaps))
        is_regular = np.mean(np.abs(gaps / step - 1) < 0.03) >= 0.5
        if is_regular and not is_dated:  # Fractions of a year are rounded.
            step = span / np.rint(gaps / step).sum()
        least = max(step, span / (most_steps if is_regular else min(most_steps, IRREGULAR_STEPS)))
        if is_dated and least > (SHORTEST_MONTH - 0.5 if is_regular and least == step else WEEK):
            months = max(1, round(least * 12 / YEAR))
            found = cls(start=_months(times).min(), step=months, by_month=True)
        elif is_regular and least == step:
            found = cls(start=distinct[0] - step / 2, step=step)
        else:
            step = min(unit for unit in UNITS if unit >= least) if is_dated else least
            found = cls(start=distinct[0] // step * step, step=step)
        steps = found.steps(times)
        periods = np.divide([12] if found.by_month else [DAY, WEEK, YEAR], found.step)
        if not is_dated:
            periods = np.array(_recurring(steps, y), float)
        is_seen = (periods > 1.99) & (CYCLES_SEEN * periods <= steps.max())
        return found.model_copy(update={"cycles": tuple(periods[is_seen].round(6).tolist())})

    def steps(self, times: pd.Series) -> np.ndarray:
        """Counted from the first training row's."""
        numbers = _months(times) if self.by_month else as_numbers(times)
        return np.floor((numbers - self.start) / self.step + 1e-6).clip(-1e9, 1e9).astype(int)


def _months(times: pd.Series) -> np.ndarray:
    return times.to_numpy().astype("datetime64[M]").astype(float)


def _recurring(steps: np.ndarray, y: np.ndarray) -> list[int]:
    """Plain numbers have no calendar. A season shows as values that differ less a cycle apart."""
    means = pd.Series(y).groupby(steps).mean().reindex(range(steps.max() + 1))
    lags = np.arange(1, min(LONGEST_SOUGHT, len(means) // 3) + 2)
    gaps = np.nan_to_num([means.diff(lag).var() for lag in lags], nan=np.inf)
    dips = gaps / np.maximum.accumulate(
        np.maximum(gaps, np.finfo(float).tiny) * np.isfinite(gaps) + 1e-300
    )
    is_dip = np.r_[False, (gaps[1:-1] <= gaps[:-2]) & (gaps[1:-1] <= gaps[2:]), False][: len(lags)]
    is_dip &= dips < 1 - 4 / np.sqrt(means.count())
    if not is_dip.any():
        return []
    deepest = lags[is_dip][dips[is_dip].argmin()]
    # Every multiple of a cycle dips too.
    is_dip &= (deepest % lags == 0) & (dips < (1 + 2 * dips[deepest - 1]) / 3)
    return [int(lags[is_dip][0])]
