"""Numbers as people write them: decimal commas, thousands separators, signs, units and limits."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqflow.core.errors import UqflowError
from uqflow.data.reading.cells import TEXT, as_missing, lacks_number, locate, matches

DecimalMark = Literal[".", ","]
# Up to this many distinct values, a column can be a set of categories whatever they look like.
FEW_VALUES = 20


def _number(decimal: str, thousands: str) -> str:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    indian = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"  # 12,34,567
    digits = rf"(?:\d+|{in_threes}|{indian})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity|∞)"


WRITTEN_WITH: dict[DecimalMark, str] = {".": _number(".", ","), ",": _number(",", ".")}
NUMBER = "|".join(WRITTEN_WITH.values())
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹]|(?:USD|EUR|GBP|CHF)\b)"
_UNIT = r"(?:[%‰°$€£¥₹℃]|[a-zA-Zµμ])[a-zA-Zµμ/²³]{0,9}"
_LIMIT = r"(?:[<>]=?|[≤≥]) ?"
_MINUS = "[-\u2013]"
# Accountants write a minus as brackets or after the digits, and zero as a dash with a currency.
_ZERO = rf"({_CURRENCY}) *{_MINUS}\?*|{_MINUS}\?* *({_CURRENCY})"
_PARTS = (
    rf"(?:{_LIMIT})?(?P<a>{_MINUS}|[+(])? *(?P<currency>{_CURRENCY})? *(?P<b>{_MINUS}|\()? *"
    rf"(?P<digits>{NUMBER}) ?(?:(?P<unit>{_UNIT})?(?P<c>{_MINUS}|\))?"
    rf"|(?P<d>{_MINUS}|\)) ?(?P<symbol>[%$€£¥₹]))"  # but the dash in "4-door" is no minus
)
QUANTITY = f"{_PARTS}|{_ZERO}"
READS_TWO_WAYS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_EITHER_MARK = re.compile(rf"{READS_TWO_WAYS}(?:[eE].*)?")
# Squares of anything larger overflow, and no measurement is this large.
LARGEST = 1e100


@dataclass
class Numbers:
    """A column read as numbers."""

    values: np.ndarray  # NaN where a cell is missing or stray
    stray: np.ndarray  # cells that are neither a number nor missing
    decimal: DecimalMark = "."
    unit: str = ""
    # A cell such as 1,234, if nothing in the column settles what its mark means.
    ambiguous: str = ""
    # A cell such as <0.01, if there is one. It is read as the limit itself.
    limit: str = ""

    @property
    def share(self) -> float:
        """The share of the filled cells that are numbers."""
        numbers = np.count_nonzero(~np.isnan(self.values))
        return float(numbers / max(numbers + self.stray.sum(), 1))


def could_be_labels(values: np.ndarray) -> bool:
    filled = values[~np.isnan(values)]
    return bool((filled == np.round(filled)).all()) and len(np.unique(filled)) <= FEW_VALUES


def decimal_mark_of(cells: pd.DataFrame) -> DecimalMark | None:
    """The one mark that a file's unambiguous numbers use, if there is one."""
    text = pd.Series(cells.to_numpy(dtype=object).ravel(), dtype=TEXT)
    point, comma = (matches(text, each).reshape(cells.shape) for each in WRITTEN_WITH.values())
    has_numbers = (point | comma | lacks_number(text).reshape(cells.shape)).mean(0) >= 0.9
    by_point, by_comma = (each[:, has_numbers].any() for each in (point & ~comma, comma & ~point))
    return None if by_point == by_comma else "." if by_point else ","


def read_numbers(
    text: pd.Series, mark: DecimalMark | None, separator: str | None, unit: str | None = None
) -> Numbers:
    """Read clean text. The file's `mark`, or else its `separator`, settles 1,234 and 1.234.

    `unit` is that of a column which is known to hold numbers, "" if it has none.
    """
    if plain := _plain_numbers(text, mark):
        return plain
    filled = ~lacks_number(text)
    values, stray = np.full(len(text), np.nan), np.zeros(len(text), dtype=bool)
    cells, found, limits = text[filled], "", np.zeros(len(text), dtype=bool)
    fits = {each: matches(cells, pattern) for each, pattern in WRITTEN_WITH.items()}
    if not (fits["."] | fits[","]).all() and matches(cells, QUANTITY).mean() >= 0.5:
        cells, found = _bare(cells, unit)
        limits = matches(text, f"{_LIMIT}.*")
        fits = {each: matches(cells, pattern) for each, pattern in WRITTEN_WITH.items()}

    ambiguous = ""
    decimal: DecimalMark = "," if fits[","].sum() > fits["."].sum() else "."
    if fits[","].sum() == fits["."].sum():
        two_ways = cells[matches(cells, READS_TWO_WAYS)]
        ambiguous = two_ways.iloc[0] if len(two_ways) else ""
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        decimal = mark or ("," if separator == ";" and "," in ambiguous else ".")

    rows = np.flatnonzero(filled)
    values[rows[fits[decimal]]] = _to_floats(cells[fits[decimal]], decimal)
    stray[rows[~fits[decimal]]] = True
    # In "<5, 5, 6, >6" or "<=50K, >50K" the limits are the names of bins.
    if unit is None and limits.any() and could_be_labels(values[~limits]):
        values[limits], stray[limits] = np.nan, True
    limit = next(iter(text[limits & ~stray]), "")
    return Numbers(values, stray, decimal, found, ambiguous, limit)


def _plain_numbers(text: pd.Series, mark: DecimalMark | None) -> Numbers | None:
    """A short cut for what programs write: bare digits, and points that are clearly decimal."""
    filled = matches(text, r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")
    if not (is_whole := filled.all()) and not (filled | lacks_number(text)).all():
        return None
    cells = pa.array(text.array) if is_whole else pa.array(text.array).filter(filled)
    if any("." in cell and not _EITHER_MARK.fullmatch(cell) for cell in cells[:10].to_pylist()):
        mark = "."
    elif pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    values = np.full(len(text), np.nan)
    values[filled] = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Numbers(values, np.zeros(len(text), dtype=bool), mark or ".")


def _bare(cells: pd.Series, known: str | None) -> tuple[pd.Series, str]:
    """Each cell's signed digits, or "" if it is no number in the column's unit; and that unit."""
    cells = cells.str.replace(f"^(?:{_ZERO})$", r"\1\2 0", regex=True)
    found = pc.extract_regex(pa.array(cells), f"(?i)^{_PARTS}$")
    parts = {each.name: pc.struct_field(found, each.name) for each in found.type}
    part = {name: pd.Series(array, dtype=cells.dtype).fillna("") for name, array in parts.items()}
    units = part["currency"] + part["unit"] + part["symbol"]
    signs = (part["a"] + part["b"] + part["c"] + part["d"]).str.lstrip("+")
    # An amount is the same with or without its currency. Beside 45% or 5k, a bare 45 is in doubt.
    is_money = matches(units, _CURRENCY)
    voters = units[is_money] if is_money.any() else units
    unit = known if known and (units == known).any() else voters.mode().iloc[0]
    is_optional = re.fullmatch(_CURRENCY, unit) or (unit == known and unit != "%")
    fits = (units == unit) | ((units == "") & bool(is_optional))
    digits = part["digits"].where(signs == "", "-" + part["digits"])
    return digits.where(fits & matches(signs, rf"|{_MINUS}|\(\)"), ""), unit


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
            f"{numbers.decimal!r} is expected. Correct the cell, or "
            f"{as_missing(source, numbers.stray)}{otherwise}."
        )
    too_large = np.abs(numbers.values) > LARGEST
    if too_large.any():
        raise UqflowError(
            f"{locate(source, too_large)}, which is infinite or too large to use. "
            f"Correct the cell, or {as_missing(source, too_large)}."
        )
    return numbers.values
