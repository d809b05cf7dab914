"""Lengths of time as people and programs write them, read as seconds."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqflow.core.errors import UqflowError
from uqflow.data.reading.cells import as_missing, lacks_number, locate, matches
from uqflow.data.reading.numbers import Numbers

Colon = Literal["h:mm", "m:ss", "unknown"]
"""What 3:45 means in a column."""

_DAY = 86_400
_UNITS = {
    "y|yrs?|years?": 365.25 * _DAY,
    "mos?|months?": 365.25 * _DAY / 12,
    "w|wks?|weeks?": 7 * _DAY,
    "d|days?": _DAY,
    "h|hrs?|hours?|std": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms|msecs?|milliseconds?": 1e-3,
    "[uµμ]s|microseconds?": 1e-6,
}
# 1,500 could be either of two numbers.
_AMOUNT = r"\d+(?:\.\d+|,\d\d?)?"
_IN_UNITS = "".join(
    rf"(?:(?P<unit{place}>{_AMOUNT}) ?(?:{names})\.?[,:]? *(?:and )?)?"
    for place, names in enumerate(_UNITS)
)
_FRACTION = r"(?:[.,]\d+)?"
_PARTS = (
    rf"(?P<sign>[-+])?{_IN_UNITS}(?:(?P<own_sign>[-+])?"
    r"(?:(?:(?P<days>\d{1,3})[-.: ])?"
    rf"(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d{_FRACTION})"
    rf"|(?P<left>\d+):(?P<right>[0-5]\d{_FRACTION})))?"
)
_WITH_SECONDS = r".*\d:\d\d(?::\d\d|[.,]\d).*"
TWO_FIELDS = r"[-+]?\d+:[0-5]\d"
ONLY_FIELDS = r"\d+(?::[0-5]\d){1,2}|\d+:[0-5]\d:[0-5]\d[.,]\d+|\d+h(?:[0-5]\d)?"
"""These can be times of day as well."""


def _plain(text: pd.Series) -> pd.Series:
    """ISO 8601's PT1H30M, and 1h30, in the units above."""
    if not matches(text, r"-?P[\dT].*|\d+ ?h ?\d\d|0").any():
        return text
    for old, new in [
        (r"^(-?P[^T]*\d)M", r"\1mo"),
        (r"^(-?)P([\d.,YmoWD]*)T?", r"\1\2"),
        (r"^(\d+ ?h ?\d\d)$", r"\1min"),
        (r"^0$", "0s"),
    ]:
        text = text.str.replace(old, new, regex=True)
    return text


def is_duration(text: pd.Series) -> np.ndarray:
    return matches(text := _plain(text), _PARTS) & matches(text, r".*\d.*")


def are_surely_units(text: pd.Series) -> bool:
    """Whether letters can only be units of time: 3D is a code, and 5m may be metres or months."""
    is_code = text.str.fullmatch(r"P?\d+[A-Z]").to_numpy(dtype=bool)
    has_bare_m = matches(text, r".*\d ?m(?:[^a-z].*)?").any()
    return not is_code.all() and bool(not has_bare_m or matches(text, r".*\d ?[hs].*|-?P.*").any())


def shows_seconds(text: pd.Series) -> bool:
    """Beside 1:02:03 or 3:44.9, 59:12 is minutes and seconds."""
    return bool(matches(text, _WITH_SECONDS).any())


def read_durations(text: pd.Series, colon: Colon) -> Numbers:
    """Read clean text. A month is a twelfth of a year of 365.25 days."""
    fits = is_duration(text) & ~(matches(text, TWO_FIELDS) & (colon == "unknown"))
    found = pc.extract_regex(pa.array(_plain(text[fits]).array), f"(?i)^{_PARTS}$")

    def has(name: str, pattern: str = ".") -> np.ndarray:
        return np.array(pc.match_substring_regex(pc.struct_field(found, name), pattern), bool)

    def amount(name: str) -> np.ndarray:
        digits = pc.replace_substring(pc.struct_field(found, name), ",", ".")
        return np.array(pc.utf8_lpad(digits, 1, "0").cast(pa.float64()))

    in_units = sum(amount(f"unit{place}") * size for place, size in enumerate(_UNITS.values()))
    has_days = has("unit3")
    is_in_hours = (has_days | (colon == "h:mm")) & ~has("right", "[.,]")
    fields = (60 * amount("left") + amount("right")) * np.where(is_in_hours, 60, 1)
    fields += _DAY * amount("days") + 3600 * amount("hours") + 60 * amount("minutes")
    fields += amount("seconds")
    sign, own_sign = (np.where(has(name, "-"), -1, 1) for name in ("sign", "own_sign"))
    values = np.full(len(text), np.nan)
    # Python and pandas write an hour less than nothing as -1 day, 23:00:00.
    values[fits] = sign * in_units + np.where(has_days, 1, sign) * own_sign * fields
    return Numbers(values, ~fits & ~lacks_number(text))


def require_durations(source: pd.Series, durations: Numbers) -> np.ndarray:
    if durations.stray.any():
        raise UqflowError(
            f"{locate(source, durations.stray)}, where a duration is expected. Write it as in "
            f"1:30:00 or 1h 30min, or {as_missing(source, durations.stray)}."
        )
    return durations.values
