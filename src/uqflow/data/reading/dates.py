"""Dates as people and spreadsheets write them. Times with an offset are moved to UTC."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.data.reading.cells import MISSING_NUMBER, is_among, locate, matches

_ZONE = r"Z|UTC|[+-]\d\d:?(?:\d\d)?"
_TIME = rf"(?:(?:T|,? )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?: ?(?:{_ZONE}))?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
# With points, a short form such as 1.2.10 is more likely a version than a date.
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d){_TIME}"
_NAMED_MONTH = rf"(?:\d\d?[- ]{_MONTH}[- ](?:\d\d)?\d\d|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}"

STAMP = "datetime64[us]"
_SPREADSHEET_EPOCH = "1899-12-30"
_SERIALS = (20_000, 60_000)  # 1954 to 2064


@dataclass
class Dates:
    """A column read as dates."""

    values: np.ndarray  # NaT where a cell is missing or stray
    stray: np.ndarray  # cells that are neither a date nor missing
    day_first: bool | None = None  # None unless the year is written last
    # A cell such as 01/02/2024, if nothing in the column settles the order.
    ambiguous: str = ""


def looks_like_dates(text: pd.Series) -> bool:
    filled = text[~is_among(text, MISSING_NUMBER)]
    return len(filled) > 0 and bool(matches(filled, DATE).mean() >= 0.9)


def read_dates(text: pd.Series, day_first: bool | None = None) -> Dates:
    """Read clean text. `day_first` settles 01/02/2024 where the column itself does not."""
    values = np.full(len(text), np.datetime64("NaT"), dtype=STAMP)
    plain = matches(text, f"{_YEAR_FIRST}|{_NAMED_MONTH}")
    values[plain] = _stamps(text[plain])

    year_last, ambiguous = matches(text, _YEAR_LAST), ""
    if year_last.any():
        values[year_last], day_first, ambiguous = _read_year_last(text[year_last], day_first)
    else:
        day_first = None
    return Dates(values, np.isnat(values) & ~is_among(text, MISSING_NUMBER), day_first, ambiguous)


def _read_year_last(cells: pd.Series, day_first: bool | None) -> tuple[np.ndarray, bool, str]:
    parts = cells.str.extract(r"^(\d+)(\D)(\d+)\D(\d+),?(.*)$").fillna("")
    first, mark, second, year, time = (part for _, part in parts.items())
    year = year.where(year.str.len() == 4, ("20" + year).where(year < "69", "19" + year))
    first_is_day, second_is_day = ((part.astype(int) > 12).sum() for part in (first, second))
    ambiguous = ""
    if first_is_day != second_is_day:
        day_first = bool(first_is_day > second_is_day)
    elif (mark == ".").all():
        day_first = True  # no locale writes the month first with points
    else:
        differing = cells[first.astype(int) != second.astype(int)]
        ambiguous = differing.iloc[0] if len(differing) else ""
    day, month = (first, second) if day_first else (second, first)
    iso = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + time
    stamps = _stamps(iso)
    # The lenient parser would swap an impossible month with the day.
    stamps[np.asarray(month.astype(int) > 12)] = np.datetime64("NaT")
    return stamps, bool(day_first), ambiguous


def _stamps(cells: pd.Series) -> np.ndarray:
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
    """Dates from a spreadsheet's serial days or from 20240131, if all numbers are one of these."""
    filled = numbers[~np.isnan(numbers)]
    if ((filled >= _SERIALS[0]) & (filled <= _SERIALS[1])).all():
        stamps = pd.to_datetime(pd.Series(numbers), unit="D", origin=_SPREADSHEET_EPOCH)
        return from_typed(stamps.dt.round("s"))
    if ((filled >= 1900_01_01) & (filled <= 2100_12_31) & (filled % 1 == 0)).all():
        digits = pd.Series(numbers).astype("Int64").astype("string")
        dates = from_typed(pd.to_datetime(digits, format="%Y%m%d", errors="coerce"))
        return dates if np.array_equal(np.isnat(dates), np.isnan(numbers)) else None
    return None


def require_dates(source: pd.Series, dates: Dates) -> np.ndarray:
    if dates.stray.any():
        raise UqflowError(
            f"{locate(source, dates.stray)}, which is not a valid date in this column's style. "
            "Write dates as 2024-01-31, or leave the cell empty."
        )
    return dates.values
