"""Errors that a user can fix, and the wording that messages share."""

import difflib
import math
from collections.abc import Iterable


class UqflowError(ValueError):
    """A problem with input or settings. The message names the cause and the fix."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid choice nearest to a misspelt one."""

    def likeness(choice: str) -> tuple[float, float, str]:
        # The second ratio ignores order, so that swapped letters break a tie.
        matcher = difflib.SequenceMatcher(None, choice.casefold(), wrong.casefold())
        return matcher.ratio(), matcher.quick_ratio(), choice

    nearest = max(valid, key=likeness, default=None)
    return "There is no valid choice." if nearest is None else f"Did you mean {nearest!r}?"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plain(value: float, digits: int = 3) -> str:
    """So many significant digits, as a person would write them."""
    rounded = float(f"{value:.{digits}g}")
    if not 1e-4 <= abs(rounded) < 1e12:
        return f"{rounded:.{digits}g}"
    return f"{rounded:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def percent(share: float) -> str:
    """A level, which must not be rounded: 90%, or 99.5%."""
    return f"{100 * share:g}%"
