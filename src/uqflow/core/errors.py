"""Errors that a user can fix, and the wording that messages share."""

import difflib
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
