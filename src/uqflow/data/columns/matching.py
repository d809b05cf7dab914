"""Parse another table's columns as the training table's were, for prediction or as OOD data."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted, suggest
from uqflow.core.spelling import setting
from uqflow.data.backbones.extractor import Extractor
from uqflow.data.backbones.folders import features_like
from uqflow.data.columns.clocks import as_seconds
from uqflow.data.columns.free_text import texts_in
from uqflow.data.columns.kinds import (
    labels_like,
    numbers_in,
    remark_on_limits,
    respellable,
    spelt_as,
    verbatim,
)
from uqflow.data.columns.schema import Column, Schema
from uqflow.data.reading import dates, durations, image_folders, images
from uqflow.data.reading.cells import as_missing, as_text, fold, listed, locate, matches
from uqflow.data.reading.numbers import READS_TWO_WAYS, require_numbers
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import (
    RawTable,
    ReadOptions,
    find_columns,
    match_name,
    name_by_position,
)


def read_like(path: Path, schema: Schema, reading: ReadOptions | None = None) -> RawTable:
    """Read a file as the training file was read, except where `reading` says otherwise."""
    image_size = schema.image_shape and schema.image_shape[1:]
    if schema.images and path.suffix.lower() in image_folders.SUFFIXES and path.is_file():
        return images.read_image_files([path], image_size)
    table = read_table(path, reading, schema.reading, image_size)
    kinds = {match_name(each.name, table.names): each.kind for each in schema.features}
    for option, allowed in [("ignore", None), ("categorical", "categorical"), ("text", "text")]:
        for name in find_columns(table, getattr(table.reading, option), setting(option)):
            if kinds.get(name) not in (None, allowed):
                raise UqflowError(
                    f"The model was trained on {name!r} as a {kinds[name]} column. "
                    f"Leave it out of {setting(option)}, or train again with that option."
                )
    return table


def parse_features(
    table: RawTable, schema: Schema, extractor: Extractor | None = None
) -> pd.DataFrame:
    """The schema's features, with one row for each of the table's, in order.

    Whatever the user should check is added to the table's warnings. `extractor` is the schema's
    backbone, if that is loaded already.
    """
    if schema.images != (table.source == "images"):
        needed = "a folder of images" if schema.images else "a table file, not images"
        raise UqflowError(f"This data is not of the kind used in training. Give {needed}.")
    if schema.images:
        if table.measured is not None and not schema.pixel_range:
            table.warnings.append("This model reads only the top 8 bits of each pixel.")
        if schema.backbone:
            return features_like(table, schema, extractor)
        return images.scaled_pixels(
            table, schema.pixel_range, [each.name for each in schema.features]
        )
    sources = _sources(table, schema, [column.name for column in schema.features])
    return pd.DataFrame(
        {column.name: _parse(sources[column.name], column, table) for column in schema.features}
    )


def parse_targets(table: RawTable, schema: Schema, new_class: int | None = None) -> np.ndarray:
    """Each row's number, or the place of its class in the schema's. NaN where it has none.

    A class that the schema lacks is refused, unless it can be given as `new_class`.
    """
    column = next(each for each in schema.columns if each.role == "target")
    if schema.images:  # folder names are meant exactly as they are
        if images.LABEL not in table.frame:
            raise UqflowError("The images have no classes. Put them in a sub-folder for each.")
        labels = values = table.frame[images.LABEL]
        classes = schema.classes
    else:
        values = _sources(table, schema, [column.name])[column.name]
        if schema.task == "regression":
            # An estimator has no record of how its target was written.
            if not (column.duration or column.unit):
                values = as_seconds(values, table.warnings)
            return _parse_numbers(values, column, table)
        classes = [fold(name) for name in schema.classes]
        labels = pd.Series(labels_like(values, respellable(classes), "-" in classes))
    codes = labels.map({name: code for code, name in enumerate(classes)})
    if (unknown := (codes.isna() & labels.notna()).to_numpy()).any() and new_class is None:
        raise UqflowError(
            f"{locate(values, unknown)}, which is none of the model's classes: "
            f"{listed(schema.classes)}. Correct it, or {as_missing(values, unknown)}."
        )
    return np.where(unknown, new_class or 0, codes.to_numpy(dtype=np.float64, na_value=np.nan))


def _sources(table: RawTable, schema: Schema, wanted: list[str]) -> dict[str, pd.Series]:
    """The table's columns under their names in training, without the marks for a gap."""
    is_named = table.has_header and all(each.name in table.frame for each in schema.features)
    found = (_by_name if schema.has_header or is_named else _by_position)(table, schema, wanted)
    if not (marks := schema.reading.missing + table.reading.missing):
        return found
    return dict(replace(table, frame=pd.DataFrame(found)).without_marks(marks).items())


def _by_name(table: RawTable, schema: Schema, wanted: list[str]) -> dict[str, pd.Series]:
    if not table.has_header:
        raise UqflowError(
            "The file has no header, but the training file had one. "
            f"Pass {setting('header_rows')} if it has, or add a line that names "
            f"{listed(wanted, most=30)}."
        )
    # A column named exactly as in training cannot also stand in for one that differs in case.
    spare = sorted(set(table.names) - {column.name for column in schema.columns})
    aliases = {alias: name for alias, name in table.aliases.items() if name in spare}
    found = {
        name: name if name in table.frame else match_name(name, spare) or aliases.get(name)
        for name in wanted
    }
    uses = Counter(found.values())
    if absent := [name for name, match in found.items() if match is None or uses[match] > 1]:
        hint = f" For {absent[0]!r}: {suggest(absent[0], spare)}" if spare else ""
        raise UqflowError(
            f"The data is missing {counted(len(absent), 'column')} used in training: "
            f"{listed(absent)}. Add or rename them; cells may be empty.{hint}"
        )
    return {name: table.frame[match] for name, match in found.items()}


def _by_position(table: RawTable, schema: Schema, wanted: list[str]) -> dict[str, pd.Series]:
    everything = [column.name for column in schema.columns]
    without_target = [name for name in everything if name != schema.target]
    width = len(table.names)
    fitting = [
        names
        for names in (without_target, everything)
        if set(wanted) <= set(names) and width <= len(names) <= width + table.empty_tail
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


def _parse(values: pd.Series, column: Column, table: RawTable) -> Any:
    if column.kind == "categorical":
        return labels_like(values, column.labels, column.dash_is_label)
    if column.kind == "text":
        return verbatim(values) if column.for_pipelines else texts_in(values).array
    if column.time_of_day:
        return dates.require_dates(values, dates.read_times(as_text(values)))
    if column.kind == "date":
        return _parse_dates(values, column, table)
    return _parse_numbers(values, column, table)


def _parse_numbers(values: pd.Series, column: Column, table: RawTable) -> np.ndarray:
    if column.duration and values.dtype.kind != "m":
        return _parse_durations(values, column.duration, table)
    if column.labels and values.dtype.kind not in "iuf":
        values = spelt_as(as_text(values), column.labels)
    numbers = numbers_in(values, table, column.unit)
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
    # Only other rows can have overruled training here, and they may be the ones that are wrong.
    differs = numbers.decimal != column.decimal and table.separator != ";"
    if (
        differs
        and values.dtype.kind == "O"
        and (two_ways := matches(as_text(values), READS_TWO_WAYS)).any()
    ):
        table.warnings.append(
            f"{locate(values, two_ways)}. Unlike in training, {numbers.decimal!r} was taken "
            "for the decimal mark, as in other cells of this file. Check that all use it."
        )
    if numbers.limit:
        table.warnings.append(remark_on_limits(str(values.name), numbers))
    return floats


def _parse_durations(values: pd.Series, colon: durations.Colon, table: RawTable) -> np.ndarray:
    numbers = numbers_in(values, table)
    if numbers.unit or numbers.stray.any():
        return durations.require_durations(values, durations.read_durations(as_text(values), colon))
    if (np.abs(numbers.values) > 0).any():
        table.warnings.append(
            f"Column {values.name!r} had durations in training, so numbers were read as seconds."
        )
    return require_numbers(values, numbers)


def _parse_dates(values: pd.Series, column: Column, table: RawTable) -> np.ndarray:
    if values.dtype.kind == "M":
        return dates.from_typed(values)
    numbers = numbers_in(values, table)
    if numbers.share == 1 and (stamps := dates.from_numbers(numbers.values)) is not None:
        return stamps
    text = as_text(values)
    read = dates.read_dates(text, column.day_first, settled=column.day_first is not None)
    # Points put the day first, unless training showed otherwise with points of its own.
    if column.day_first is False and not column.dotted:
        dotted = matches(text, dates.DOTTED)
        read.values[dotted] = dates.read_dates(text[dotted], True, settled=True).values
        read.ambiguous = dates.read_dates(text[~dotted], False, settled=True).ambiguous
    if read.ambiguous:
        where = locate(text, np.asarray(text == read.ambiguous))
        doubt = f"{where}, which could have the day or the month first"
        if column.day_first is None:
            raise UqflowError(f"{doubt}. Write dates as 2024-01-31.")
        table.warnings.append(
            f"{doubt}. It was read with the {'day' if column.day_first else 'month'} first, as in "
            "training, though other rows have the opposite order. Check them."
        )
    return dates.require_dates(text, read)
