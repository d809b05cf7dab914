"""Errors that a user can fix. Entry points print them without a traceback."""

import difflib
from collections.abc import Iterable


class UqflowError(ValueError):
    """A problem with input or settings. The message names the cause and the fix."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid choice nearest to a misspelt one."""
    by_folded = {choice.casefold(): choice for choice in valid}
    nearest = difflib.get_close_matches(wrong.casefold(), by_folded, n=1, cutoff=0)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else "There is no valid choice."
