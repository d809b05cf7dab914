"""Parse another table's columns as the training table's were, for prediction or as OOD data."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted, suggest
from uqflow.data.columns.kinds import labels_in, numbers_in
from uqflow.data.columns.schema import Column, Schema
from uqflow.data.reading import dates, images
from uqflow.data.reading.cells import as_text, listed, locate
from uqflow.data.reading.numbers import require_numbers
from uqflow.data.reading.table import Table, match_name, name_by_position


def parse_features(table: Table, schema: Schema) -> pd.DataFrame:
    """The schema's features, with one row for each of the table's, in order."""
    if schema.images != (table.source == "images"):
        needed = "a folder of images" if schema.images else "a table file, not images"
        raise UqflowError(f"This data is not of the kind used in training. Give {needed}.")
    if schema.images:
        return images.scaled_pixels(table, [column.name for column in schema.features])
    sources = _by_name(table, schema) if schema.has_header else _by_position(table, schema)
    return pd.DataFrame(
        {column.name: _parse(sources[column.name], column, table) for column in schema.features}
    )


def _by_name(table: Table, schema: Schema) -> dict[str, pd.Series]:
    wanted = [column.name for column in schema.features]
    if not table.has_header:
        raise UqflowError(
            "The file has no header, but the training file had one. "
            f"Add a first line that names the columns {listed(wanted, most=30)}."
        )
    # A column named exactly as in training cannot also stand in for one that differs in case.
    spare = sorted(set(table.names) - {column.name for column in schema.columns})
    found = {name: name if name in table.frame else match_name(name, spare) for name in wanted}
    uses = Counter(found.values())
    if absent := [name for name, match in found.items() if match is None or uses[match] > 1]:
        hint = f" For {absent[0]!r}: {suggest(absent[0], spare)}" if spare else ""
        raise UqflowError(
            f"The data is missing {counted(len(absent), 'column')} used in training: "
            f"{listed(absent)}. Add or rename them; cells may be empty.{hint}"
        )
    return {name: table.frame[match] for name, match in found.items()}


def _by_position(table: Table, schema: Schema) -> dict[str, pd.Series]:
    if table.has_header and all(column.name in table.frame for column in schema.features):
        return _by_name(table, schema)
    everything = [column.name for column in schema.columns]
    without_target = [name for name in everything if name != schema.target]
    width = len(table.names)
    fitting = [
        names
        for names in (without_target, everything)
        if width <= len(names) <= width + table.empty_tail
    ]
    add_header = (
        f"add a header that names them as in training, from {name_by_position(0)} to "
        f"{everything[-1]}"
    )
    if not fitting:
        raise UqflowError(
            f"The data has {counted(width, 'column')}, but training had {len(without_target)} and "
            f"the target. They are matched by position, so keep the same ones, or {add_header}."
        )
    if table.header_is_guess or fitting[0][:width] != fitting[-1][:width]:
        raise UqflowError(
            "It is unclear how this file lines up with the training file, which had no header. "
            f"To match the columns, {add_header}."
        )
    gaps = pd.Series(np.nan, index=table.frame.index)
    return {
        name: table.frame.iloc[:, place] if place < width else gaps
        for place, name in enumerate(fitting[0])
    }


def _parse(values: pd.Series, column: Column, table: Table) -> Any:
    if column.kind == "categorical":
        return labels_in(as_text(values), column.dash_is_label).array
    if column.kind == "date":
        return _parse_dates(values, column, table)
    return _parse_numbers(values, column, table)


def _parse_numbers(values: pd.Series, column: Column, table: Table) -> np.ndarray:
    numbers = numbers_in(values, table)
    floats = require_numbers(values, numbers)
    filled = ~np.isnan(floats)
    # A bare number is taken to be in the training unit, but 0.45 or 45 may both mean 45%.
    if numbers.unit != column.unit and (numbers.unit or column.unit == "%") and filled.any():
        expected = f"numbers in {column.unit!r}" if column.unit else "plain numbers"
        raise UqflowError(
            f"{locate(values, filled)}, but in training it had {expected}. Write it the same way."
        )
    is_plain = "." in numbers.ambiguous and table.separator == ","
    if numbers.ambiguous and not (table.decimal or is_plain) and numbers.decimal != column.decimal:
        raise UqflowError(
            f"In column {values.name!r}, the mark in {numbers.ambiguous!r} could be a decimal mark "
            "or a thousands separator. Save the file with commas between columns, decimal points "
            "and no thousands separators."
        )
    return floats


def _parse_dates(values: pd.Series, column: Column, table: Table) -> np.ndarray:
    if values.dtype.kind == "M":
        return dates.from_typed(values)
    numbers = numbers_in(values, table)
    if numbers.share == 1 and (stamps := dates.from_numbers(numbers.values)) is not None:
        return stamps
    text = as_text(values)
    read = dates.read_dates(text, column.day_first)
    if read.ambiguous and column.day_first is None:
        raise UqflowError(
            f"{locate(text, np.asarray(text == read.ambiguous))}, which could have the day or the "
            "month first. Write dates as 2024-01-31."
        )
    return dates.require_dates(text, read)
