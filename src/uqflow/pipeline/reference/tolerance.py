"""How far a correct rebuild may lie from the reference.

Training amplifies another processor's rounding until a seed's result is, at worst, that of a fresh
seed. So the reference's seeds and the rebuild's are taken as two samples of one distribution.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean, median
from typing import NamedTuple

TYPICAL_ERRORS = 6
"""A few seeds may agree by chance, so the spread of other methods sets a least margin."""


class Tolerance(NamedTuple):
    chance: float
    """That a correct rebuild fails one t test."""
    least: float
    """The smallest margin."""


HEADLINE = Tolerance(chance=2e-3, least=0.01)
OTHER = Tolerance(chance=2e-5, least=0.05)
OTHER_OF_ONE_SEED = Tolerance(chance=2e-5, least=0.5)
"""One seed may land in a rare mode that the reference's never met."""


class Miss(NamedTuple):
    value: float
    low: float
    high: float


def typical_spread(methods: Iterable[Sequence[float]]) -> float:
    """The median over methods of one metric's STD over seeds."""
    return median(math.sqrt(_squares(_scaled(seeds)) / (len(seeds) - 1)) for seeds in methods)


def miss(
    reference: Sequence[float], rebuilt: Sequence[float], typical: float, tolerance: Tolerance
) -> Miss | None:
    """None if the rebuilt mean is within the tolerance. The reference needs two seeds."""
    old, new = _scaled(reference), _scaled(rebuilt)
    freedom = len(old) + len(new) - 2
    spread = math.sqrt((_squares(old) + _squares(new)) / freedom)
    reach = max(_quantile(freedom, tolerance.chance) * spread, TYPICAL_ERRORS * typical)
    margin = max(reach * math.sqrt(1 / len(old) + 1 / len(new)), tolerance.least)
    centre, value = fmean(old), fmean(new)
    if abs(value - centre) <= margin:
        return None
    return Miss(*map(math.sinh, (value, centre - margin, centre + margin)))


def _scaled(values: Sequence[float]) -> list[float]:
    """Small values stay nearly as they are, and large ones, with their long tails, become logs."""
    return [math.asinh(value) for value in values]


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


@cache
def _quantile(freedom: int, chance: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - chance / 2))
