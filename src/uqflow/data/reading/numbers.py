"""Numbers as people write them: decimal commas, thousands separators, currencies and units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqflow.core.errors import UqflowError
from uqflow.data.reading.cells import MISSING_NUMBER, is_among, locate, matches
from uqflow.data.reading.table import DecimalMark


def _number(decimal: str, thousands: str) -> str:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    indian = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"  # 12,34,567
    digits = rf"(?:\d+|{in_threes}|{indian})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity|∞)"


WRITTEN_WITH: dict[DecimalMark, str] = {".": _number(".", ","), ",": _number(",", ".")}
NUMBER = "|".join(WRITTEN_WITH.values())
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹]|(?:USD|EUR|GBP|CHF) )"
_UNIT = r"(?:[%‰°$€£¥₹℃]|[a-zA-Zµμ])[a-zA-Zµμ/²³]{0,9}"
QUANTITY = rf"\(?-?(?:{_CURRENCY} ?)?(?:{NUMBER})(?: ?{_UNIT})?\)?"
_PARTS = rf"^(-?)({_CURRENCY})? ?([+-]?[\d.,][\d.,' ]*(?:[eE][+-]?\d+)?) ?({_UNIT})?$"
_READS_TWO_WAYS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# Squares of anything larger overflow, and no measurement is this large.
_LARGEST = 1e100


@dataclass
class Numbers:
    """A column read as numbers."""

    values: np.ndarray  # NaN where a cell is missing or stray
    stray: np.ndarray  # cells that are neither a number nor missing
    decimal: DecimalMark = "."
    unit: str = ""
    # A cell such as 1,234, if nothing in the column settles what its mark means.
    ambiguous: str = ""

    @property
    def share(self) -> float:
        """The share of the filled cells that are numbers."""
        numbers = np.count_nonzero(~np.isnan(self.values))
        return float(numbers / max(numbers + self.stray.sum(), 1))


def decimal_mark_of(cells: pd.DataFrame) -> DecimalMark | None:
    """The one mark that a file's unambiguous numbers use, if there is one."""
    marks: set[DecimalMark] = set()
    for _, text in cells.items():
        point, comma = (matches(text, pattern) for pattern in WRITTEN_WITH.values())
        if (point | comma | is_among(text, MISSING_NUMBER)).mean() < 0.9:
            continue
        if (point & ~comma).any():
            marks.add(".")
        if (comma & ~point).any():
            marks.add(",")
    return marks.pop() if len(marks) == 1 else None


def read_numbers(text: pd.Series, mark: DecimalMark | None, separator: str | None) -> Numbers:
    """Read clean text. The file's `mark`, or else its `separator`, settles 1,234 and 1.234."""
    filled = ~is_among(text, MISSING_NUMBER)
    values, stray = np.full(len(text), np.nan), np.zeros(len(text), dtype=bool)
    cells, unit = text[filled], ""
    fits = {each: matches(cells, pattern) for each, pattern in WRITTEN_WITH.items()}
    if not (fits["."] | fits[","]).all():
        cells, unit = _without_unit(cells)
        fits = {each: matches(cells, pattern) for each, pattern in WRITTEN_WITH.items()}

    ambiguous = ""
    decimal: DecimalMark = "," if fits[","].sum() > fits["."].sum() else "."
    if fits[","].sum() == fits["."].sum():
        two_ways = cells[matches(cells, _READS_TWO_WAYS)]
        ambiguous = two_ways.iloc[0] if len(two_ways) else ""
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        decimal = mark or ("," if separator == ";" and "," in ambiguous else ".")

    rows = np.flatnonzero(filled)
    values[rows[fits[decimal]]] = _to_floats(cells[fits[decimal]], decimal)
    stray[rows[~fits[decimal]]] = True
    return Numbers(values, stray, decimal, unit, ambiguous)


def _without_unit(cells: pd.Series) -> tuple[pd.Series, str]:
    """Take off a currency or unit, if most cells carry the same one. Other cells stay stray."""
    if matches(cells, QUANTITY).mean() < 0.5:
        return cells, ""
    cells = cells.str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)  # accountants' negatives
    sign, currency, digits, suffix = (
        part for _, part in cells.str.extract(_PARTS).fillna("").items()
    )
    units = (currency + suffix).str.strip()
    unit = units.mode().iloc[0]
    if not unit:
        return cells, ""
    # Where 45% is the rule, a bare 0.45 or 45 could mean either.
    return (sign + digits.str.strip()).where(units == unit, "stray"), unit


def _to_floats(cells: pd.Series, decimal: DecimalMark) -> np.ndarray:
    text = pa.array(cells)
    if not matches(cells, r"[-+\de.]*" if decimal == "." else r"[-+\de]*").all():
        for old, new in [
            ("," if decimal == "." else ".", ""),
            (" ", ""),
            ("'", ""),
            (",", "."),
            ("∞", "inf"),
        ]:
            text = pc.replace_substring(text, old, new)
    return np.asarray(pc.cast(text, pa.float64()))


def require_numbers(source: pd.Series, numbers: Numbers, otherwise: str = "") -> np.ndarray:
    """The values, or a refusal that points at the first cell that is no usable number."""
    if numbers.stray.any():
        kind = f"a number in {numbers.unit}" if numbers.unit else "a number"
        raise UqflowError(
            f"{locate(source, numbers.stray)}, where {kind} with the decimal mark "
            f"{numbers.decimal!r} is expected. Correct the cell or leave it empty{otherwise}."
        )
    too_large = np.abs(numbers.values) > _LARGEST
    if too_large.any():
        raise UqflowError(
            f"{locate(source, too_large)}, which is infinite or too large to use. "
            "Replace it with a finite number or leave the cell empty."
        )
    return numbers.values
