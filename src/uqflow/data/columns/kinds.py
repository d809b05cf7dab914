"""Decide what a feature column is, and parse it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.data.columns.schema import Column
from uqflow.data.reading import dates
from uqflow.data.reading.cells import (
    MISSING,
    as_text,
    fold,
    gaps_in,
    has_signs,
    is_among,
    listed,
    locate,
    map_distinct,
    matches,
)
from uqflow.data.reading.numbers import QUANTITY, Numbers, read_numbers, require_numbers
from uqflow.data.reading.table import Remarks, Table

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "index", "idx", "key", "unnamed"}
_COUNTER_WORDS = {"no", "nr", "number", "row", "record", "serial", "#"}
_DATE_WORDS = {"date", "datum", "fecha", "datetime", "timestamp"}
_PLACEHOLDERS = (-999, -9999, -99999)
# Up to this many distinct values, a column can be a set of categories whatever they look like.
FEW_VALUES = 20


def numbers_in(values: pd.Series, table: Table) -> Numbers:
    """Any column as numbers: typed ones as they are, others through their text."""
    if values.dtype.kind == "c":
        raise UqflowError(
            f"Complex data not supported in column {values.name!r}. "
            "Split it into real and imaginary parts."
        )
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    if values.dtype.kind in "iuf":
        floats = values.to_numpy(dtype=np.float64, na_value=np.nan)
        return Numbers(floats, np.zeros(len(floats), dtype=bool))
    return read_numbers(as_text(values), table.decimal, table.separator)


def labels_in(text: pd.Series, dash_is_label: bool) -> pd.Series:
    """Clean text as folded labels, with NA for a gap."""
    return map_distinct(text, fold).mask(gaps_in(text, dash_is_label))


def remark_on_spellings(text: pd.Series, labels: pd.Series, remarks: Remarks) -> None:
    """Letter case is usually a slip, but in "AA, Aa, aa" it is the meaning, so merging is told."""
    spellings = text[labels.notna()].drop_duplicates()
    keys = labels[spellings.index]
    merged = spellings[keys.duplicated(keep=False)]
    if len(merged):
        example = merged[keys[merged.index] == keys[merged.index[0]]]
        remarks.notes.append(
            f"In column {text.name!r}, spellings such as {listed(example)} count as one label."
        )


def numeric_column(name: str, numbers: Numbers, table: Table, remarks: Remarks) -> Column:
    """Describe checked numbers, and say what had to be assumed to read them."""
    filled = numbers.values[~np.isnan(numbers.values)]
    # A decimal point is no assumption where commas separate, or where the file shows it elsewhere.
    is_plain = "." in numbers.ambiguous and numbers.decimal == "."
    if numbers.ambiguous and not (is_plain and (table.decimal or table.separator == ",")):
        meaning = "decimal mark" if numbers.decimal in numbers.ambiguous else "thousands separator"
        (remarks.notes if table.decimal and table.separator else remarks.warnings).append(
            f"In column {name!r}, the mark in {numbers.ambiguous!r} was assumed to be a {meaning}. "
            "If it is not, save the column with decimal points and no thousands separators."
        )
    if numbers.unit:
        remarks.notes.append(f"Column {name!r} was read as numbers in {numbers.unit!r}.")
    lowest = filled.min()
    if lowest in _PLACEHOLDERS and (filled[filled > lowest] > lowest / 2).all():
        remarks.warnings.append(
            f"Column {name!r} holds {lowest:.0f}, which was kept as a number. "
            "If it stands for a missing value, leave those cells empty."
        )
    return Column(
        name=name,
        kind="numeric",
        missing=len(numbers.values) - len(filled),
        mean=float(filled.mean()),
        decimal=numbers.decimal,
        unit=numbers.unit,
    )


def infer_column(values: pd.Series, table: Table, remarks: Remarks) -> tuple[Column, Any]:
    """A column's description and its parsed values. Remarks on an ignored column are dropped."""
    own = Remarks()
    column, parsed = _parse(values, table, own)
    reason = _reason_to_ignore(column, pd.Series(parsed).dropna(), table)
    if reason is None or column.kind == "categorical":
        remarks.warnings += own.warnings
    if reason is None:
        remarks.notes += own.notes
        return column, parsed
    return Column(name=column.name, kind="ignored", reason=reason, missing=column.missing), parsed


def _parse(values: pd.Series, table: Table, remarks: Remarks) -> tuple[Column, Any]:
    name = str(values.name)
    if values.dtype.kind == "M":
        return _date_column(name, dates.from_typed(values))
    if values.dtype.kind == "b" or isinstance(values.dtype, pd.CategoricalDtype):
        return _categorical_column(as_text(values), remarks)

    numbers = numbers_in(values, table)
    has_numbers = numbers.share > 0
    if not has_numbers and not numbers.stray.any():
        return _categorical_column(as_text(values), remarks)
    if has_numbers and _is_numeric(name, numbers):
        floats = require_numbers(values, numbers)
        stamps = dates.from_numbers(floats) if _words(name) & _DATE_WORDS else None
        if stamps is None:
            return numeric_column(name, numbers, table, remarks), floats
        first = int(np.argmax(~np.isnan(floats)))
        remarks.notes.append(
            f"The numbers in column {name!r} were assumed to be dates: "
            f"{floats[first]:.0f} is {stamps[first].astype('datetime64[D]')}."
        )
        return _date_column(name, stamps)

    text = as_text(values)
    if dates.looks_like_dates(text):
        return _text_date_column(text, table, remarks)
    gaps = is_among(text, MISSING)
    if matches(text[~gaps], QUANTITY).mean() >= 0.5 and not _words(name) & _ID_WORDS:
        remarks.warnings.append(
            f"{locate(text, numbers.stray)}, so it was read as text, not as numbers. "
            "If it holds numbers, write them all in one way."
        )
    return _categorical_column(text, remarks)


def _is_numeric(name: str, numbers: Numbers) -> bool:
    """Whether text among the numbers is a slip to refuse, rather than a label as in 1, 2, 3+."""
    if not numbers.stray.any():
        return True
    filled = numbers.values[~np.isnan(numbers.values)]
    could_be_labels = (filled == np.round(filled)).all() and len(np.unique(filled)) <= FEW_VALUES
    return numbers.share >= 0.9 and not could_be_labels and not _words(name) & _ID_WORDS


def _text_date_column(text: pd.Series, table: Table, remarks: Remarks) -> tuple[Column, Any]:
    # Countries that separate with semicolons write the day first.
    read = dates.read_dates(text, day_first=table.separator == ";")
    if read.ambiguous:
        order = "day" if read.day_first else "month"
        remarks.warnings.append(
            f"In column {text.name!r}, dates such as {read.ambiguous!r} were assumed to have the "
            f"{order} first. If they do not, write them as 2024-01-31."
        )
    return _date_column(str(text.name), dates.require_dates(text, read), read.day_first)


def _date_column(
    name: str, stamps: np.ndarray, day_first: bool | None = None
) -> tuple[Column, Any]:
    missing = int(np.isnat(stamps).sum())
    return Column(name=name, kind="date", missing=missing, day_first=day_first), stamps


def _categorical_column(text: pd.Series, remarks: Remarks) -> tuple[Column, Any]:
    signs = has_signs(text)
    labels = labels_in(text, signs)
    remark_on_spellings(text, labels, remarks)
    missing = int(labels.isna().sum())
    column = Column(name=str(text.name), kind="categorical", missing=missing, dash_is_label=signs)
    return column, labels.array


def _words(name: str) -> set[str]:
    """The words of a name such as PassengerId or order_date."""
    return set(re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _reason_to_ignore(column: Column, filled: pd.Series, table: Table) -> str | None:
    distinct = filled.nunique()
    if distinct == 0:
        return "it is empty"
    # One label and gaps, as in a column of ticks, still tells rows apart.
    if distinct == 1 and not (column.kind == "categorical" and column.missing):
        return "it is constant"
    if column.kind == "categorical":
        if distinct > max(FEW_VALUES, len(filled) / 2) or distinct == len(filled) >= 10:
            return "its values seldom repeat, as in an ID or free text"
    # Whoever passes a DataFrame has chosen its numeric columns already.
    elif column.kind == "numeric" and table.source != "memory" and distinct > FEW_VALUES:
        return "it is an ID or a row number" if _is_id(column.name, filled, table) else None
    return None


def _is_id(name: str, filled: pd.Series, table: Table) -> bool:
    if not (filled % 1 == 0).all():
        return False
    words = _words(name)
    # "Patient ID" is one even if it repeats, but a "heat index" is one only if it never does.
    if "id" in words or (words & _ID_WORDS and filled.is_unique):
        return True
    # Rows dropped for want of a target leave a few larger steps.
    steps = np.diff(filled)
    counts_up = (steps > 0).all() and (steps == 1).mean() >= 0.9
    from_the_start = filled.iloc[0] in (0, 1) and len(table.names) > 2
    return bool(counts_up and (from_the_start or words & _COUNTER_WORDS))
