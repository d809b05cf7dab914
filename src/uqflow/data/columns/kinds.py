"""Decide what a feature column is, and parse it."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.core.spelling import can_set, setting
from uqflow.data.columns.clocks import duration_column, only_resembles_times, words_in
from uqflow.data.columns.free_text import are_phrases, is_free_text, text_column
from uqflow.data.columns.schema import Column, Words
from uqflow.data.reading import dates
from uqflow.data.reading.cells import (
    FILLER,
    MISSING,
    TEXT,
    as_missing,
    as_text,
    distinct_text,
    fold,
    gap_marks,
    has_signs,
    is_among,
    listed,
    locate,
    map_distinct,
    matches,
)
from uqflow.data.reading.numbers import (
    FEW_VALUES,
    QUANTITY,
    Numbers,
    could_be_labels,
    read_numbers,
    require_numbers,
)
from uqflow.data.reading.table import RawTable, Remarks

EMPTY, CONSTANT = "it is empty", "it is constant"
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "index", "idx", "key", "unnamed"}
_COUNTER_WORDS = {"no", "nr", "number", "row", "record", "serial", "#"}
_DATE_WORDS = {"date", "datum", "fecha", "datetime", "timestamp"}
AN_ID = "it is an ID or a row number"
_SELDOM_REPEATS = "its values seldom repeat, and are more like IDs or names than free text"
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero", "ja", "oui"], "1"),
    **dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso", "nein", "non"], "0"),
}


def numbers_in(values: pd.Series, table: RawTable, unit: str | None = None) -> Numbers:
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
    is_clean = table.source == "cells" and values.dtype == TEXT
    return read_numbers(
        values if is_clean else as_text(values), table.decimal, table.separator, unit
    )


def labels_in(text: pd.Series, dash_is_label: bool) -> pd.Series:
    """Clean text as folded labels, with NA for a gap."""
    return pd.Series(labels_like(text, (), dash_is_label), text.index, name=text.name)


def verbatim(values: pd.Series) -> Any:
    """Free text as it was written. A gap is an empty text, which vectorisers can take."""
    return values.astype("str").fillna("").array


def meaning(label: str) -> str | None:
    """What the spellings of one number or truth value share: "1" for 1, 01, 1,0, True and yes."""
    if number := re.fullmatch(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?", label):
        return f"{number[1]}{number[2]}.{number[3] or ''}".rstrip(".")
    return _TRUTHS.get(label)


def respellable(labels: Iterable[str]) -> tuple[str, ...]:
    """Distinct folded labels in order, if each has a meaning of its own. Otherwise none."""
    labels = sorted(labels)
    return tuple(labels) if len(set(map(meaning, labels)) - {None}) == len(labels) else ()


def spelt_as(text: pd.Series, labels: Iterable[str]) -> pd.Series:
    """Clean text, with each cell that means one of the `respellable` labels spelt as that one."""
    known = {meaning(label): label for label in labels}
    return map_distinct(text, lambda cell: known.get(meaning(fold(cell)), cell)) if known else text


def labels_like(values: pd.Series, known: Iterable[str], dash_is_label: bool) -> Any:
    """Any column's folded labels, with NA for a gap, and the `known` ones spelt as they were."""
    codes, cells = distinct_text(values)
    spellings, gaps = {meaning(label): label for label in known}, gap_marks(dash_is_label)
    if spellings:
        cells = [spellings.get(meaning(fold(cell)), cell) for cell in cells]
    labels = np.array([None if cell.lower() in gaps else fold(cell) for cell in cells], object)
    return pd.array(labels[codes], dtype=TEXT)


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


def numeric_column(
    values: pd.Series, numbers: Numbers, table: RawTable, remarks: Remarks
) -> Column:
    """Describe checked numbers, and say what had to be assumed to read them."""
    name = str(values.name)
    filled = numbers.values[~np.isnan(numbers.values)]
    # A decimal point is no assumption where commas separate, or where the file shows it elsewhere.
    is_plain = "." in numbers.ambiguous and numbers.decimal == "."
    if numbers.ambiguous and not (is_plain and (table.decimal or table.separator == ",")):
        mark = "decimal mark" if numbers.decimal in numbers.ambiguous else "thousands separator"
        (remarks.notes if table.decimal and table.separator else remarks.warnings).append(
            f"In column {name!r}, the mark in {numbers.ambiguous!r} was assumed to be a {mark}. "
            "If it is not, save the column with decimal points and no thousands separators."
        )
    if numbers.unit:
        remarks.notes.append(f"Column {name!r} was read as numbers in {numbers.unit!r}.")
    if numbers.limit:
        remarks.notes.append(remark_on_limits(name, numbers))
    if values.dtype.kind == "O" and len(filled) < len(values):
        gaps = as_text(values[np.isnan(numbers.values)])
        if len(marks := gaps[matches(gaps, FILLER) & ~is_among(gaps, MISSING)].unique()):
            remarks.notes.append(f"In column {name!r}, {listed(marks)} was read as missing.")
    remarks.warnings += placeholder_warnings(name, filled)
    return Column(
        name=name,
        kind="numeric",
        missing=len(numbers.values) - len(filled),
        mean=float(filled.mean()),
        duration="unknown" if values.dtype.kind == "m" else None,
        decimal=numbers.decimal,
        unit=numbers.unit,
        labels=("0", "1")
        if (filled.min(), filled.max()) == (0, 1) and not (filled % 1).any()
        else (),
    )


def remark_on_limits(name: str, numbers: Numbers) -> str:
    return (
        f"In column {name!r}, limits such as {numbers.limit!r} were read as the limit itself. "
        f"To leave them out, {_as_gaps(numbers.limit)}."
    )


def as_labels(name: str) -> str:
    """How to have a column read as labels, as the end of a sentence."""
    if can_set("categorical"):
        return f"pass {setting('categorical', [name])}"
    return "give it the dtype 'category'"


def _as_gaps(mark: str, column: str = "") -> str:
    if not can_set("missing"):
        return "put NaN there"
    alone = f", or {setting('missing', [f'{column}={mark}'])} for this column alone"
    return f"pass {setting('missing', [mark])}{alone * bool(column)}"


def placeholder_warnings(name: str, values: np.ndarray) -> list[str]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    marks = [
        f"{distinct[end]:.15g}"
        for end, others in [(0, distinct[1:]), (-1, distinct[:-1])]
        if len(others) and _is_placeholder(distinct[end], counts[end], others)
    ]
    return [
        f"Column {name!r} holds {mark}, far from its other values, and it was kept as a "
        f"number. If it stands for a missing value, {_as_gaps(mark, name)}."
        for mark in marks
    ]


def is_all_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-?9{3,}(\.9+)?", f"{value:.15g}"))


def _is_placeholder(value: float, count: int, others: np.ndarray) -> bool:
    """Whether a column's least or greatest value looks like a code for "not measured"."""
    gap = np.abs(others - value).min()
    if is_all_nines(value) and gap > abs(value) / 2:
        return True
    # Readings in the thousands hide -200 by their spread, but not by their sign.
    is_far = gap > np.ptp(others) * (1 if value < 0 else 2) or (value <= -9 and others[0] >= 0)
    return bool(is_far and count > 1 and value != 0 and len(others) >= 5)


def infer_column(values: pd.Series, table: RawTable, remarks: Remarks) -> tuple[Column, Any]:
    """A column's description and its parsed values. Remarks on an ignored column are dropped."""
    if isinstance(values.dtype, pd.CategoricalDtype):  # declared, so however many its labels
        column, parsed = _categorical_column(as_text(values), remarks)
        if column.missing < len(values):
            return column, parsed
    own = Remarks()
    column, parsed = parse_column(values, table, own)
    reason = _reason_to_ignore(column, parsed[~pd.isna(parsed)], table)
    if reason == _SELDOM_REPEATS and is_free_text(values, _words(column.name)):
        return text_column(values)
    is_labels = reason is None and column.kind == "categorical"
    if is_labels and are_phrases(pd.Series(parsed), values, _words(column.name)):
        own.notes.append(f"The labels in column {column.name!r} are also read word by word.")
        column = column.model_copy(update={"words": Words()})
    if reason is None or column.kind == "categorical":
        remarks.warnings += own.warnings
    if reason is None:
        remarks.notes += own.notes
        return column, parsed
    return Column(name=column.name, kind="ignored", reason=reason, missing=column.missing), parsed


def parse_column(values: pd.Series, table: RawTable, remarks: Remarks) -> tuple[Column, Any]:
    """As `infer_column`, but it ignores none."""
    name = str(values.name)
    if values.dtype.kind == "M":
        return _date_column(name, dates.from_typed(values))
    if values.dtype.kind == "b":
        return _categorical_column(as_text(values), remarks)

    numbers = numbers_in(values, table)
    has_numbers = numbers.share > 0
    if not has_numbers and not numbers.stray.any():
        return _categorical_column(as_text(values), remarks)
    if numbers.stray.any() and (durations := duration_column(as_text(values), remarks)):
        return durations
    if has_numbers and _is_numeric(name, numbers):
        floats = require_numbers(values, numbers, f". If it holds labels, {as_labels(name)}")
        stamps = dates.from_numbers(floats) if _words(name) & _DATE_WORDS else None
        if stamps is None:
            return numeric_column(values, numbers, table, remarks), floats
        first = int(np.argmax(~np.isnan(floats)))
        remarks.notes.append(
            f"The numbers in column {name!r} were assumed to be dates: "
            f"{floats[first]:.0f} is {stamps[first].astype('datetime64[D]')}."
        )
        return _date_column(name, stamps)

    text = as_text(values)
    if dates.looks_like_times(text) and not only_resembles_times(text):
        remarks.notes.append(f"Column {name!r} was read as a time of day.")
        return _date_column(
            name, dates.require_dates(text, dates.read_times(text)), time_of_day=True
        )
    if dates.looks_like_dates(text) and not only_resembles_times(text):
        return _text_date_column(text, table, remarks)
    gaps = is_among(text, MISSING)
    if (
        matches(text[~gaps], QUANTITY).mean() >= 0.5
        and numbers.stray.any()
        and not _words(name) & _ID_WORDS
    ):
        remarks.warnings.append(
            f"{locate(text, numbers.stray)}, so it was read as text, not as numbers. "
            f"If it holds numbers, {as_missing(text, numbers.stray)}. "
            f"If it holds labels, {as_labels(name)}."
        )
    return _categorical_column(text, remarks)


def _is_numeric(name: str, numbers: Numbers) -> bool:
    """Whether text among the numbers is a slip to refuse, rather than a label as in 1, 2, 3+."""
    if not numbers.stray.any():
        return True
    is_labels = could_be_labels(numbers.values) or _words(name) & _ID_WORDS
    return numbers.share >= 0.9 and not is_labels


def _text_date_column(text: pd.Series, table: RawTable, remarks: Remarks) -> tuple[Column, Any]:
    # Countries that separate with semicolons write the day first.
    read = dates.read_dates(text, day_first=table.separator == ";")
    if read.ambiguous:
        order = "day" if read.day_first else "month"
        remarks.warnings.append(
            f"In column {text.name!r}, dates such as {read.ambiguous!r} were assumed to have the "
            f"{order} first. If they do not, write them as 2024-01-31."
        )
    stamps, dotted = dates.require_dates(text, read), bool(matches(text, dates.DOTTED).any())
    if (unusual := ~np.isnat(stamps) & ~matches(text, dates.DATE)).any():
        remarks.notes.append(
            f"Column {text.name!r} was read as dates: {text[unusual].iloc[0]!r} is "
            f"{pd.Timestamp(stamps[unusual][0])}."
        )
    return _date_column(str(text.name), stamps, day_first=read.day_first, dotted=dotted)


def _date_column(name: str, stamps: np.ndarray, **style: Any) -> tuple[Column, Any]:
    return Column(name=name, kind="date", missing=int(np.isnat(stamps).sum()), **style), stamps


def _categorical_column(text: pd.Series, remarks: Remarks) -> tuple[Column, Any]:
    signs = has_signs(text)
    labels = labels_in(text, signs)
    remark_on_spellings(text, labels, remarks)
    column = Column(
        name=str(text.name),
        kind="categorical",
        missing=int(labels.isna().sum()),
        dash_is_label=signs,
        labels=respellable(labels.dropna().unique()),
    )
    return column, labels.array


def _words(name: str) -> set[str]:
    return set(words_in(name))


def _reason_to_ignore(column: Column, filled: Any, table: RawTable) -> str | None:
    distinct = len(pd.unique(filled))
    if distinct == 0:
        return EMPTY
    # One label and gaps, as in a column of ticks, still tells rows apart.
    if distinct == 1 and not (column.kind == "categorical" and column.missing):
        return CONSTANT
    if column.name in table.unnamed and column.kind == "numeric" and (filled % 1 == 0).all():
        if distinct == len(filled) or distinct > FEW_VALUES:
            return "it has no name and labels the rows"
    elif column.kind == "categorical":
        if distinct > max(FEW_VALUES, len(filled) / 2) or distinct == len(filled) >= 10:
            return _SELDOM_REPEATS
    # Whoever passes a DataFrame has chosen its numeric columns already.
    elif column.kind == "numeric" and table.source != "memory" and distinct > FEW_VALUES:
        return AN_ID if _is_id(column.name, filled, table) else None
    return None


def _is_id(name: str, filled: np.ndarray, table: RawTable) -> bool:
    if not (filled % 1 == 0).all():
        return False
    words = _words(name)
    # "Patient ID" is one even if it repeats, but a "heat index" is one only if it never does.
    if "id" in words or (words & _ID_WORDS and len(np.unique(filled)) == len(filled)):
        return True
    # Rows dropped for want of a target leave a few larger steps.
    steps = np.diff(filled)
    counts_up = (steps > 0).all() and (steps == 1).mean() >= 0.9
    from_the_start = filled[0] in (0, 1) and len(table.names) > 2
    return bool(counts_up and (from_the_start or words & _COUNTER_WORDS))
