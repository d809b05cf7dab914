"""Errors that a user can fix, kinds of warning, and the wording that messages share."""

import difflib
import inspect
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

LIKENESS, MOST_LISTED = 0.65, 30


class UqflowError(ValueError):
    """A problem with input or settings. The message names the cause and the fix."""


class UqflowWarning(UserWarning):
    """The base of uqflow's warnings. Filter it, or one of its kinds, with `warnings`."""


class DataWarning(UqflowWarning):
    """A table was read in a doubtful way, or holds something that may mislead a model."""


class FitWarning(UqflowWarning):
    """A method failed, has little skill or did not converge, or a model was saved with a caveat."""


class CoverageWarning(UqflowWarning):
    """Sets or intervals may hold the truth less often than their level says."""


class DriftWarning(UqflowWarning):
    """New rows differ from those that the model was calibrated on."""


class PrivacyWarning(UqflowWarning):
    """A saved model holds values of single training rows."""


class VersionWarning(UqflowWarning):
    """A model was saved with other versions of its libraries."""


def warn(kind: type[UqflowWarning], messages: Iterable[str | None]) -> None:
    """Each distinct message once, as from the line that called uqflow."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("uqflow", "contextlib"):
        frame, depth = frame.f_back, depth + 1
    for message in filter(None, dict.fromkeys(messages)):
        warnings.warn(message, kind, stacklevel=depth)


@contextmanager
def refusing(errors: tuple[type[Exception], ...], problem: str, fix: str) -> Iterator[None]:
    """Report a library's error as a problem, with its cause in brackets. Ours pass as they are."""
    try:
        yield
    except UqflowError:
        raise
    except errors as error:
        raise UqflowError(f"{problem} ({error}). {fix}") from error


@contextmanager
def errors_of(name: str) -> Iterator[None]:
    """The block's errors start with the name of a setting or a file."""
    try:
        yield
    except UqflowError as error:
        raise UqflowError(f"{name}: {error}") from error


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid choice nearest to a misspelt one, or all if none is near."""
    choices = list(dict.fromkeys(valid))
    if question := did_you_mean(wrong, choices):
        return question.rstrip()
    if not 0 < len(choices) <= MOST_LISTED:
        return "Nothing has a name like it." if choices else "There is no valid choice."
    return f"Choose from {', '.join(map(repr, sorted(choices)))}."


def did_you_mean(wrong: str, valid: Iterable[str]) -> str:
    """The question and a space. Empty unless `wrong` is a slip for a choice, or overlaps one."""

    def likeness(choice: str) -> tuple[float, float, str]:
        # The second ratio ignores order, so that swapped letters break a tie.
        matcher = difflib.SequenceMatcher(None, choice.casefold(), wrong.casefold())
        return matcher.ratio(), matcher.quick_ratio(), choice

    def is_near(choice: str) -> bool:
        shorter, longer = sorted((choice.casefold(), wrong.casefold()), key=len)
        ratio, of_letters, _ = likeness(choice)
        return ratio >= LIKENESS or of_letters == 1 or (len(shorter) > 2 and shorter in longer)

    nearest = max(filter(is_near, valid), key=likeness, default=None)
    return "" if nearest is None else f"Did you mean {nearest!r}? "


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
