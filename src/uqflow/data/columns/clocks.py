"""Tell durations from times of day, and both from scores, ratios and codes that look like them."""

import re

import numpy as np
import pandas as pd

from uqflow.data.columns.schema import Column
from uqflow.data.reading import durations
from uqflow.data.reading.cells import as_text, lacks_number, matches
from uqflow.data.reading.durations import ONLY_FIELDS, TWO_FIELDS, Colon
from uqflow.data.reading.numbers import FEW_VALUES, read_numbers
from uqflow.data.reading.table import Remarks

_LABELS = "id uid code ref sku no nr number version ver score ratio odds scale dilution range verse"
_LENGTHS = (
    "duration dauer durée duración elapsed delay runtime uptime spent since taken pace length"
)
_MOMENTS = "start started begin end ended arrival arrived arr departure dep at clock tod day when"
_MOMENTS += " timestamp local utc sunrise sunset wake alarm bedtime opens closes uhrzeit hora heure"
_OFTEN_LENGTHS = "lap wait waiting split race net chip total travel sleep"
_IN_HOURS, _IN_MINUTES = "h hh hr hrs hours", "ss sec secs seconds min mins minutes lap pace split"
_HOUR = 3600


def words_in(name: str) -> list[str]:
    """The words of a name such as PassengerId or order_date."""
    return re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _says(text: pd.Series, words: str) -> bool:
    return not set(words.split()).isdisjoint(words_in(str(text.name)))


def only_resembles_times(text: pd.Series) -> bool:
    """Whether cells such as 21:15 or 10.11.12 are scores, ratios, codes or versions."""
    if set(words_in(str(text.name))[-1:]) & set(_LABELS.split()) and not _says(text, "date time"):
        return not matches(text, r"\d{4}-\d\d-\d\d(?:[ T].*)?").any()
    pairs = text[matches(text, TWO_FIELDS)].drop_duplicates()
    if pairs.empty or _says(text, f"{_LENGTHS} {_MOMENTS} {_OFTEN_LENGTHS} time"):
        return False
    # So many minutes would reach both ends of the hour, unless they are round.
    right = pairs.str[-2:].to_numpy(dtype=int)
    are_scores = len(pairs) >= 30 and right.min() >= 10 and right.max() < 50 and (right % 5).any()
    return bool(are_scores or matches(text[~lacks_number(text)], r"1:[1-9]\d*[05]").all())


def duration_column(
    text: pd.Series, remarks: Remarks, is_amount: bool = False
) -> tuple[Column, np.ndarray] | None:
    """The column in seconds, if it holds durations. `is_amount` rules out times of day."""
    filled = text[~lacks_number(text)]
    fits = durations.is_duration(filled)
    # In "1 year, 2 years, 10+ years" the odd one is a label, and no slip.
    if not len(filled) or fits.mean() < (1 if filled.nunique() <= FEW_VALUES else 0.9):
        return None
    cells = filled[fits]
    if not durations.are_surely_units(cells) or only_resembles_times(text):
        return None
    if matches(cells, ONLY_FIELDS).all() and not (is_amount or _are_lengths(cells)):
        return None
    colon = _colon(cells, remarks)
    seconds = durations.require_durations(text, durations.read_durations(text, colon))
    first = int(np.argmax(~np.isnan(seconds)))
    remarks.notes.append(
        f"Column {text.name!r} was read as durations, in seconds: {text.iloc[first]!r} is "
        f"{seconds[first]:,.12g}."
    )
    missing, mean = int(np.isnan(seconds).sum()), float(np.nanmean(seconds))
    column = Column(name=str(text.name), kind="numeric", missing=missing, mean=mean, duration=colon)
    return column, seconds


def as_seconds(values: pd.Series, warnings: list[str]) -> pd.Series:
    """Durations as seconds, where a number is needed. Any other column stays as it is."""
    if values.dtype.kind == "m":
        return values.dt.total_seconds()
    if values.dtype.kind != "O":
        return values
    text, remarks = as_text(values), Remarks(warnings, warnings)
    # "90 min" is a number with a unit.
    found = read_numbers(text, None, None).stray.any() and duration_column(text, remarks, True)
    return pd.Series(found[1], values.index, name=values.name) if found else values


def _are_lengths(cells: pd.Series) -> bool:
    hours = durations.read_durations(cells, "h:mm").values / _HOUR
    if _says(cells, _LENGTHS):
        return True
    # A timetable goes on past midnight, to 25:10.
    if _says(cells, _MOMENTS):
        return bool(hours.max() > 48)
    # Little starts in the small hours and is over by ten.
    is_short = hours.min() < 4 and hours.max() < 10
    return bool(hours.max() > 24 or is_short or _says(cells, _OFTEN_LENGTHS))


def _colon(cells: pd.Series, remarks: Remarks) -> Colon:
    pairs = cells[matches(cells, TWO_FIELDS)]
    if pairs.empty:
        return "m:ss" if matches(cells, r"[-+]?\d+:\d\d[.,]\d+").any() else "unknown"
    if durations.shows_seconds(cells) or _says(cells, _IN_MINUTES) > _says(cells, _IN_HOURS):
        return "m:ss"
    if _says(cells, _IN_HOURS):
        return "h:mm"
    # Minutes stop at 59, where hours would stop at 23 or go on.
    in_minutes = 24 <= pairs.str[:-3].astype(float).abs().max() < 60
    assumed, other = (
        ("minutes and seconds", "hh:mm") if in_minutes else ("hours and minutes", "mm:ss")
    )
    remarks.warnings.append(
        f"In column {cells.name!r}, durations such as {pairs.iloc[0]!r} were assumed to be "
        f"{assumed}. If they are not, add {other!r} to the column's name."
    )
    return "m:ss" if in_minutes else "h:mm"
