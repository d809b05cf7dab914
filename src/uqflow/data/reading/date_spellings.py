"""Rewrite the many spellings of a date into the few that are parsed."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqflow.data.reading.cells import TEXT, map_distinct, matches

# Whole words, in English and in the languages of western Europe.
_MONTHS = {
    "jan": "january januar januari jänner janv janvier ene enero gen gennaio janeiro",
    "feb": "february februar februari févr février febrero febbraio fev fevereiro",
    "mar": "march mär märz mrz mars marzo março maart mrt",
    "apr": "april avr avril abr abril aprile",
    "may": "mai mayo mag maggio maio mei maj",
    "jun": "june juni juin junio giu giugno junho",
    "jul": "july juli juil juillet julio lug luglio julho",
    "aug": "august augustus augusti août ago agosto",
    "sep": "sept september septembre septiembre set settembre setembro",
    "oct": "october okt oktober octobre octubre ott ottobre out outubro",
    "nov": "november novembre noviembre novembro",
    "dec": "december dez dezember déc décembre dic diciembre dicembre dezembro",
}
_ZONES = {
    "+0000": "gmt ut wet",
    "+0100": "cet mez bst west",
    "+0200": "cest mesz eet",
    "+0300": "eest msk",
    "+0900": "jst kst",
    "+1000": "aest",
    "+1100": "aedt",
    "-0400": "edt",
    "-0500": "est cdt",
    "-0600": "cst mdt",
    "-0700": "mst pdt",
    "-0800": "pst",
}
_WEEKDAYS = "mon tue tues wed thu thur thurs fri sat sun"
_WEEKDAYS += " monday tuesday wednesday thursday friday saturday sunday"
_WORDS = {word: usual for usual, words in (_MONTHS | _ZONES).items() for word in words.split()}
_WORDS |= dict.fromkeys(f"{_WEEKDAYS} st nd rd th er of de at um uhr".split(), "")

_YEAR, _NAME = r"((?:1[89]|2[01])\d\d)", f"({'|'.join(_MONTHS)})"
_MONTH, _DAY = "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_HOUR, _SIXTY = r"([01]\d|2[0-3])", r"([0-5]\d)"
_THEN = "(?:[ T:_,@-]+|$)"
# Each is applied in turn, to what those before it left.
_REWRITES = [
    (r"^[ ,.]+|[ ,]+$", ""),
    (r"(\d\d:?\d\d|Z) ?(?:\([a-z\d +-]+\)|\[[a-z/_]+\])$", r"\1"),  # a zone's name, once more
    (r"(?:\+0000|UTC)([+-]\d)", r"\1"),
    (r" ?([ap])\. ?m\.?", r" \1m"),
    # The day.
    (rf"^{_NAME} +(\d\d?) (\d\d?:.*) {_YEAR}$", r"\2 \1 \4 \3"),
    (rf"^{_YEAR}[-/ .]*{_NAME}[-/ .]*(\d\d?){_THEN}", r"\3 \2 \1 "),
    (rf"^{_NAME}[-/ .]*(\d\d?)[-/ ,]+(\d{{4}}|\d\d){_THEN}", r"\2 \1 \3 "),
    (rf"^(\d\d?)[-/ .]*{_NAME}[-/ .,]*(\d{{4}}|\d\d){_THEN}", r"\1 \2 \3 "),
    (rf"^{_YEAR} ?[-/.:_ 年년] ?(\d\d?) ?[-/.:_ 月월] ?(\d\d?)(?:[日일]|\.?{_THEN})", r"\1-\2-\3 "),
    (rf"^(\d\d?)(?:([-/.]) ?| )(\d\d?)(?:[-/.] ?| ){_YEAR}\.?{_THEN}", r"\1\2 \3\2 \4 "),
    (r"^(\d\d?)([-/.]) (\d\d?)[-/.] ", r"\1\2\3\2"),
    (rf"^(\d\d?) (\d\d?) {_YEAR} ", r"\1/\2/\3 "),
    # After a dash, four digits are more often an order's number than a time.
    (rf"^{_YEAR}{_MONTH}{_DAY}(?:[T:_ ]|-(\d{{6}}))", r"\1-\2-\3 \4"),
    # A month, a quarter or a week stands for its first day.
    (rf"^{_NAME}[-/ .,]*{_YEAR}$|^{_NAME}(?:-| ?')(\d\d)$", r"1 \1\3 \2\4"),
    (rf"^{_YEAR}[-/ ]*{_NAME}$", r"1 \2 \1"),
    (rf"^{_YEAR}(?:/|[- ]?M|年)(0?[1-9]|1[0-2])月?$", r"\1-\2-1"),
    (rf"^{_MONTH}[-/]{_YEAR}$", r"\2-\1-1"),
    (rf"^Q([1-4])[-/ ]?{_YEAR}$", r"\2Q\1"),
    *((rf"^{_YEAR}[-/ ]?Q{quarter + 1}$", rf"\1-{3 * quarter + 1}-1") for quarter in range(4)),
    (rf"^{_YEAR}[- ]?W(\d\d)(?:-?([1-7]))?$", r"\1-W\2-\3"),
    (r"(W\d\d-)$", r"\11"),
    # The time.
    (r" +", " "),
    (rf"^(\S+|\d+ \w+ \d+) {_HOUR}[-_h]?{_SIXTY}[-_m]?{_SIXTY}\b", r"\1 \2:\3:\4"),
    (rf"^(\S+|\d+ \w+ \d+) {_HOUR}{_SIXTY}{_SIXTY}Z", r"\1 \2:\3:\4Z"),
    (rf"^(\S+|\d+ \w+ \d+) {_HOUR}[-_h.]?{_SIXTY}(Z|)$", r"\1 \2:\3\4"),
    (r"^(\S+|\d+ \w+ \d+) (\d\d?)( ?[ap]m|)$", r"\1 \2:00\3"),
    (r" (\d\d?)[.:](\d\d)[.:](\d\d)[.,:](\d+)", r" \1:\2:\3.\4"),
    (r" $", ""),
]


def could_be_respelt(text: pd.Series) -> np.ndarray:
    """Which cells are short, and have two digits in a row but are no number."""
    is_short = text.str.len().between(6, 80).to_numpy(dtype=bool)
    return is_short & matches(text, r".*\d\d.*") & ~matches(text, r"-?[\d,]*\.?\d*")


def respelt(text: pd.Series) -> pd.Series:
    """Dates as 2024-1-31, 31/1/2024, 31 jan 2024 or 2024-W05-3, and then a time. Other text is
    left in some form that is none of these."""
    cells = pa.array(map_distinct(text, _in_usual_words).array)
    for old, new in _REWRITES:
        cells = pc.replace_substring_regex(cells, f"(?i){old}", new)
    return pd.Series(pd.array(pc.utf8_upper(cells), dtype=TEXT), index=text.index, name=text.name)


def _in_usual_words(cell: str) -> str:
    words = re.sub(r"[^\W\d_]{2,}", lambda word: _WORDS.get(word[0].lower(), word[0]), cell)
    return " ".join(words.split())
