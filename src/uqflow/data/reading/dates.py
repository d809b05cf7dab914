"""Dates and times as people and spreadsheets write them. An offset moves them to UTC."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.data.reading.cells import as_missing, lacks_number, locate, matches
from uqflow.data.reading.date_spellings import could_be_respelt, respelt

_ZONE = r"Z|UTC|[+-]\d\d:?(?:\d\d)?"
_HOURS = r"\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?|\.\d\d\.\d\d)"
_TIME = rf"(?:(?:T|,? ){_HOURS}(?: ?[AP]M)?(?: ?(?:{_ZONE}))?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
# With points, a short form such as 1.2.10 is more likely a version than a date.
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d){_TIME}"
_NAMED_MONTH = rf"(?:\d\d?[- ]{_MONTH}[- ](?:\d\d)?\d\d|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}"
_WEEK = r"\d{4}-W\d\d-\d"
DOTTED = r"\d\d?\..*"
# Hours may pass 24, as in a duration. 9.07 and 9h are numbers, and 1.10.12 is a version.
CLOCK = (
    r"\d{1,3}[:h][0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?|(?:[01]\d|2[0-4])\.[0-5]\d\.[0-5]\d"
    r"|(?:0?\d|1[0-2])(?:[:.][0-5]\d){0,2} ?[ap]\.?m\.?"
)

STAMP = "datetime64[us]"
_SPREADSHEET_EPOCH = "1899-12-30"
_SERIALS = (20_000, 60_000)  # 1954 to 2064
_UNIX_SECONDS = (3e8, 4e9)  # 1979 to 2096
_SAMPLE = 200


@dataclass
class Dates:
    """A column read as dates."""

    values: np.ndarray  # NaT where a cell is missing or stray
    stray: np.ndarray  # cells that are neither a date nor missing
    day_first: bool | None = None  # None unless the year is written last
    # A cell such as 01/02/2024, if nothing in the column settles the order.
    ambiguous: str = ""


def is_date(text: pd.Series) -> np.ndarray:
    """Which cells are written as dates, whether or not the calendar has them."""
    return matches(_usual(text), f"{DATE}|{_WEEK}")


def looks_like_dates(text: pd.Series) -> bool:
    """Whether nine in ten are written as dates. A sample spares other text the long way."""
    filled = text[~lacks_number(text)]
    if filled.empty or _are_seasons(filled):
        return False
    sample = filled.iloc[:: max(len(filled) // _SAMPLE, 1)]
    if is_date(sample).mean() < 0.8:
        return False
    # Few codes such as 20-45-67 are days of the calendar.
    is_valid = read_dates(sample).stray.mean() <= 0.5
    return bool(is_valid and is_date(filled).mean() >= 0.9)


def _are_seasons(cells: pd.Series) -> bool:
    """As 2009/10 and 2010/11 are."""
    if not matches(cells, r"\d{4}[-/]\d\d").all():
        return False
    return all(int(cell[2:4]) + 1 == int(cell[5:]) for cell in cells.unique())


def looks_like_times(text: pd.Series) -> bool:
    """10.05.21 can be a time or a date. It is a date if its column is one of valid dates."""
    filled = text[~lacks_number(text)]
    is_clock = len(filled) > 0 and matches(filled, CLOCK).mean() >= 0.9
    return bool(is_clock and read_dates(filled).stray.mean() > 0.1)


def _usual(text: pd.Series) -> pd.Series:
    """With each date in a spelling that is parsed."""
    others = ~matches(text, f"{_YEAR_FIRST}|{_YEAR_LAST}")
    if others.any() and (others := others & could_be_respelt(text)).any():
        text = text.copy()
        text[others] = respelt(text[others]).array
    return text


def read_times(text: pd.Series) -> Dates:
    """Times of day, as moments of 1 January 1970."""
    is_time = matches(text, CLOCK)
    parts = text[is_time].str.extract(r"(\d+)(?:\D(\d\d))?(?:\D(\d\d(?:[.,]\d+)?))?")
    hours, minutes, seconds = (
        part.fillna("0").str.replace(",", ".").to_numpy(dtype=float) for _, part in parts.items()
    )
    am, pm = (matches(text[is_time], rf".*{half}\.?m\.?") for half in "ap")
    hours = np.where(am | pm, hours % 12 + 12 * pm, hours)
    values = np.full(len(text), np.datetime64("NaT", "s"), dtype=STAMP)
    values[is_time] = np.rint(1e6 * (3600 * hours + 60 * minutes + seconds)).astype(np.int64)
    return Dates(values, ~is_time & ~lacks_number(text))


def read_dates(text: pd.Series, day_first: bool | None = None, settled: bool = False) -> Dates:
    """Read clean text. `day_first` settles 01/02/2024 where the column itself does not.

    If the order is `settled`, no cell has a say in how another is read.
    """
    values = np.full(len(text), np.datetime64("NaT", "s"), dtype=STAMP)
    gaps, text = lacks_number(text), _usual(text)
    plain = matches(text, f"{_YEAR_FIRST}|{_NAMED_MONTH}")
    values[plain] = _stamps(text[plain])
    if (weeks := matches(text, _WEEK)).any():
        values[weeks] = from_typed(pd.to_datetime(text[weeks], format="%G-W%V-%u", errors="coerce"))

    year_last, ambiguous = matches(text, _YEAR_LAST), ""
    if year_last.any():
        values[year_last], day_first, ambiguous = _year_last(text[year_last], day_first, settled)
    else:
        day_first = None
    return Dates(values, np.isnat(values) & ~gaps, day_first, ambiguous)


def _year_last(
    cells: pd.Series, day_first: bool | None, settled: bool
) -> tuple[np.ndarray, bool, str]:
    parts = cells.str.extract(r"^(\d+)(\D)(\d+)\D(\d+),?(.*)$").fillna("")
    first, mark, second, year, time = (part for _, part in parts.items())
    year = year.where(year.str.len() == 4, ("20" + year).where(year < "69", "19" + year))
    left, right = first.to_numpy(dtype=int), second.to_numpy(dtype=int)
    ambiguous = next(iter(cells[(left != right) & (left <= 12) & (right <= 12)]), "")
    order = np.full(len(cells), bool(day_first))
    if settled:
        own = np.where((left > 12) | (right > 12), left > 12, order)
        ambiguous, order = ambiguous if (own != order).any() else "", own
    elif lead := (left > 12).sum() - (right > 12).sum():
        order[:], ambiguous = lead > 0, ""
    elif (mark == ".").all():
        order[:], ambiguous = True, ""  # no locale writes the month first with points
    day, month = first.where(order, second), second.where(order, first)
    stamps = _stamps(year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + time)
    # The lenient parser would swap an impossible month with the day.
    stamps[np.where(order, right, left) > 12] = np.datetime64("NaT", "s")
    return stamps, bool(day_first if settled else order[0]), ambiguous


def _stamps(cells: pd.Series) -> np.ndarray:
    cells = cells.str.replace(r"([ T]\d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3", regex=True)
    stamps = from_typed(pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True))
    # The slow, lenient parser gets only what it alone can read: month names, AM and PM.
    rest = np.isnat(stamps) & matches(cells, rf".*(?:{_MONTH}|[AP]M|UTC).*")
    if rest.any():
        lenient = pd.to_datetime(cells[rest], format="mixed", errors="coerce", utc=True)
        stamps[rest] = from_typed(lenient)
    return stamps


def from_typed(values: pd.Series) -> np.ndarray:
    if values.dt.tz is not None:
        values = values.dt.tz_convert(None)
    return values.to_numpy(dtype=STAMP, copy=True)


def from_numbers(numbers: np.ndarray) -> np.ndarray | None:
    """Dates, if all are a spreadsheet's serial days, Unix time, or digits such as 20240131."""
    filled = numbers[~np.isnan(numbers)]
    if ((filled >= _SERIALS[0]) & (filled <= _SERIALS[1])).all():
        stamps = pd.to_datetime(pd.Series(numbers), unit="D", origin=_SPREADSHEET_EPOCH)
        return from_typed(stamps.dt.round("s"))
    for digits, form in [(8, "%Y%m%d"), (10, "%Y%m%d%H"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")]:
        years = filled // 10 ** (digits - 4)
        if ((years >= 1900) & (years <= 2100) & (filled % 1 == 0)).all():
            text = pd.Series(numbers).astype("Int64").astype("string")
            dates = from_typed(pd.to_datetime(text, format=form, errors="coerce"))
            return dates if np.array_equal(np.isnat(dates), np.isnan(numbers)) else None
    for per_second in (1, 1000):
        seconds = filled / per_second
        if ((seconds >= _UNIX_SECONDS[0]) & (seconds <= _UNIX_SECONDS[1])).all():
            return from_typed(pd.to_datetime(pd.Series(numbers / per_second), unit="s"))
    return None


def require_dates(source: pd.Series, dates: Dates) -> np.ndarray:
    if dates.stray.any():
        raise UqflowError(
            f"{locate(source, dates.stray)}, which is not a valid date or time in this column's "
            f"style. Correct the cell, or {as_missing(source, dates.stray)}."
        )
    return dates.values
