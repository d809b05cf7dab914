"""From a table to features and targets, with an account of every decision on the way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted, suggest
from uqflow.core.settings import Task
from uqflow.core.spelling import setting
from uqflow.data.columns.free_text import text_column, within_budget
from uqflow.data.columns.kinds import (
    AN_ID,
    as_labels,
    infer_column,
    numbers_in,
    numeric_column,
    parse_column,
    verbatim,
)
from uqflow.data.columns.leaks import leak_warnings
from uqflow.data.columns.schema import Column, Role, Schema
from uqflow.data.columns.target import Target, check_target, folder_classes, read_target
from uqflow.data.copies import copies_warnings, distinct_rows, find_copies
from uqflow.data.reading import images
from uqflow.data.reading.cells import as_text, gap_marks, has_signs, is_among, listed, locate
from uqflow.data.reading.table import RawTable, Remarks, find_column, find_columns

MIN_ROWS, ROWS_PER_SERIES = 30, 5


@dataclass(frozen=True)
class Understood:
    schema: Schema
    features: pd.DataFrame
    """Numbers as floats, dates as datetimes, categories as folded text. A study's 8-bit images
    stay bytes."""
    targets: np.ndarray  # int64 class indices or float64; empty without a target
    groups: np.ndarray | None  # int64 codes
    times: np.ndarray | None  # float64; dates as seconds since 1970
    copies: np.ndarray | None  # for each row, the first that it is a copy of
    notes: list[str]
    warnings: list[str]
    parts: np.ndarray | None = None
    """Each row's part of a split that the user gave."""
    positions: np.ndarray | None = None
    """Of a table's rows among those that were read, of which some may have been dropped."""


def understand(
    table: RawTable,
    target: str | None,
    task: Task | None = None,
    group: str | None = None,
    time: str | None = None,
    *,
    min_rows: int = MIN_ROWS,
    for_pipelines: Callable[[str], bool] = lambda name: False,
    scaled: bool = True,
) -> Understood:
    """Parse a training table. Columns are given by name, or by position with -1 for the last.

    `for_pipelines` says which columns a user's pipeline needs, even if they would be ignored.
    Unless they are `scaled`, all features are taken for numbers, whatever they look like.
    """
    if task not in (None, *get_args(Task)):
        raise UqflowError(f"There is no task {task!r}. {suggest(str(task), get_args(Task))}")
    remarks = Remarks(list(table.notes), list(table.warnings))
    if table.source == "images":
        if task == "regression" or group or time:
            idle = setting("group" if group else "time" if time else "task")
            raise UqflowError(f"A folder of images has only classes. Leave out {idle}.")
        return _understand_images(table, target, remarks, min_rows)

    roles = _assign_roles(table, {"target": target, "group": group, "time": time})
    index, parts = table.frame.index, table.parts
    table = _as_asked(_without_empty_rows(table, remarks), roles, remarks)
    found = None
    if "target" in roles:
        found = read_target(table.frame[roles["target"]], task, table, remarks)
        if found.column.missing:
            dropped = counted(found.column.missing, "row")
            remarks.warnings.append(f"Dropped {dropped} with no value for {roles['target']!r}.")
            table = replace(table, frame=table.frame[found.known])
    _check_rows(len(table), min_rows, found, remarks)

    columns: list[Column] = []
    parsed: dict[str, Any] = {}
    role_of = {name: role for role, name in roles.items()}
    splitters: dict[Role, np.ndarray] = {}
    for name, values in table.frame.items():
        role = role_of.get(name, "feature")
        if found and role == "target":
            column = found.column
        elif name in table.reading.ignore:
            column = Column(name=name, kind="ignored", reason="it was left out on request")
        elif role == "feature" and not scaled:
            column, parsed[name] = _as_it_is(values, table, remarks)
        elif name in table.reading.text:
            column, parsed[name] = _as_free_text(values)
        elif role == "feature":
            column, parsed[name] = infer_column(values, table, remarks)
            if "time" in roles and _names_series(column, values):
                column, parsed[name] = infer_column(
                    as_text(values).astype("category"), table, remarks
                )
            elif column.kind == "ignored" and for_pipelines(name):
                column, parsed[name] = _for_pipelines(values, table)
        else:
            column, parsed[name], splitters[role] = _read_splitter(values, role, table, remarks)
        columns.append(column)

    columns = within_budget(columns, parsed, remarks)
    schema = _schema(columns, found, table).model_copy(update={"scaled": scaled})
    if not schema.features:
        reasons = "; ".join(f"{each.name!r}: {each.reason}" for each in columns[:20] if each.reason)
        first = next((each.name for each in columns if each.role == "feature"), "COL")
        raise UqflowError(
            f"No column can be used as a feature ({reasons or 'there is no other column'}). "
            f"Add a column of numbers or dates. If one holds labels, {as_labels(first)}. "
            f"If it holds free text, pass {setting('text', [first])}."
        )
    features = pd.DataFrame({each.name: parsed[each.name] for each in schema.features})
    # An estimator seeks them later, when it has joined the target to these columns.
    seeks_copies = found is not None or table.source != "memory"
    positions = index.get_indexer(table.frame.index)
    parts = None if parts is None else parts[positions]
    result = _result(schema, features, found, splitters, remarks, parts, seeks_copies)
    return replace(result, positions=positions)


def _understand_images(
    table: RawTable, target: str | None, remarks: Remarks, min_rows: int
) -> Understood:
    found = None
    if images.LABEL in table.names:
        found = folder_classes(table.frame[images.LABEL])
        remarks.notes.append("The target is the name of each image's folder.")
        if table.parts is not None:
            _check_given_split(table.frame[images.LABEL], table.parts, remarks)
    elif target is not None:
        raise UqflowError("The images have no classes. Put them in one sub-folder for each class.")
    _check_rows(len(table), min_rows, found, remarks)
    if scale := images.pixel_range(table):
        remarks.notes.append(f"All images share one scale, from {scale[0]:g} to {scale[1]:g}.")
    if (pixels := images.pixel_bytes(table)) is None:
        pixels = images.scaled_pixels(table, scale)
    columns = [Column(name=name, kind="numeric", mean=mean) for name, mean in pixels.mean().items()]
    schema = _schema(columns + ([found.column] if found else []), found, table)
    return _result(schema, pixels, found, {}, remarks, table.parts)


def _check_given_split(labels: pd.Series, parts: np.ndarray, remarks: Remarks) -> None:
    if unseen := sorted(set(labels) - set(labels[parts == "train"])):
        raise UqflowError(
            f"The training folder has no images of {listed(unseen)}. Give each class's folder the "
            "same name in every part of the split."
        )
    if (parts == "test").any():
        (folder, *_) = labels.index[parts == "test"][0].split("/")
        remarks.notes.append(f"The folders give the split: {folder!r} holds the test images.")


def _assign_roles(table: RawTable, wanted: dict[Role, str | None]) -> dict[Role, str]:
    roles = {
        role: find_column(table, name, role) for role, name in wanted.items() if name is not None
    }
    if len(set(roles.values())) < len(roles):
        given = " and ".join(f"{name!r} as the {role}" for role, name in roles.items())
        raise UqflowError(f"One column cannot play two parts, but you gave {given}. Change one.")
    return roles


def _as_asked(table: RawTable, roles: dict[Role, str], remarks: Remarks) -> RawTable:
    """The table once `missing` and `categorical` have been applied, and columns named in full."""
    ignore = find_columns(table, table.reading.ignore, setting("ignore"))
    categorical = find_columns(table, table.reading.categorical, setting("categorical"))
    text = find_columns(table, table.reading.text, setting("text"))
    if both := set(text) & {*roles.values(), *categorical}:
        raise UqflowError(
            f"{listed(sorted(both))} cannot be free text and play another part too. "
            f"Change {setting('text')}."
        )
    if both := set(ignore) & {*roles.values(), *categorical, *text}:
        raise UqflowError(
            f"{listed(sorted(both))} cannot be both ignored and used. Change {setting('ignore')}."
        )
    if unused := [mark for mark in table.reading.missing if not table.find_mark(mark)]:
        remarks.warnings.append(
            f"No cell holds {listed(unused)}. Give each mark to {setting('missing')} by itself."
        )
    frame = table.without_marks()
    for name in categorical:
        frame[name] = as_text(frame[name]).astype("category")
    named = {"ignore": tuple(ignore), "categorical": tuple(categorical), "text": tuple(text)}
    return replace(table, frame=frame, reading=table.reading.model_copy(update=named))


def _without_empty_rows(table: RawTable, remarks: Remarks) -> RawTable:
    if table.source != "cells":
        return table
    filled = np.zeros(len(table), dtype=bool)
    for _, text in table.frame.items():
        filled |= ~is_among(text, gap_marks(has_signs(text)))
        if filled.all():
            return table
    remarks.notes.append(f"Skipped {counted(int((~filled).sum()), 'empty row')}.")
    return replace(table, frame=table.frame[filled])


def _check_rows(rows: int, min_rows: int, found: Target | None, remarks: Remarks) -> None:
    if rows < max(min_rows, 1):
        which = " with a target" if found else ""
        raise UqflowError(
            f"Too few rows: the table has {counted(rows, 'row')}{which}, and at least "
            f"{max(min_rows, 1)} are needed. Add more data."
        )
    if found:
        check_target(found, remarks)


def _names_series(column: Column, values: pd.Series) -> bool:
    """Along time, an ID that recurs is that of a shop or a sensor, and its past matters."""
    return column.reason == AN_ID and values.nunique() <= len(values) / ROWS_PER_SERIES


def _as_it_is(values: pd.Series, table: RawTable, remarks: Remarks) -> tuple[Column, Any]:
    numbers = numbers_in(values, table)
    # Single precision would take one large id for another.
    is_rounded = (numbers.values % 1 == 0) & (numbers.values != numbers.values.astype(np.float32))
    if (unfit := ~np.isfinite(numbers.values) | is_rounded).any():
        raise UqflowError(
            f"{locate(values, unfit)}, but under {setting('scale', 'false')} each cell must be a "
            f"number that single precision holds. Correct it, or name the column in "
            f"{setting('ignore')}."
        )
    return numeric_column(values, numbers, table, remarks), numbers.values


def _as_free_text(values: pd.Series) -> tuple[Column, Any]:
    column, parsed = text_column(values)
    if column.missing == len(values):
        column = Column(name=column.name, kind="ignored", reason="it is empty", missing=len(values))
    return column, parsed


def _for_pipelines(values: pd.Series, table: RawTable) -> tuple[Column, Any]:
    column, parsed = parse_column(values, table, Remarks())
    if column.kind == "categorical":
        column, parsed = Column(name=column.name, kind="text"), verbatim(values)
    reason = "only a pipeline that names it reads it"
    return column.model_copy(update={"for_pipelines": True, "reason": reason}), parsed


def _read_splitter(
    values: pd.Series, role: Role, table: RawTable, remarks: Remarks
) -> tuple[Column, Any, np.ndarray]:
    """The column, its parsed values, and codes of its groups or numbers in order of time."""
    if role == "group":
        # As text, because long numeric IDs would collide as floats.
        values = as_text(values).astype("category")
    column, cells = (infer_column if role == "group" else parse_column)(values, table, remarks)
    column, parsed = column.model_copy(update={"role": role}), pd.Series(cells)
    if parsed.isna().any():
        raise UqflowError(
            f"{locate(values, parsed.isna().to_numpy())}, but every row needs a {role} to be "
            "split by. Fill in or remove those rows."
        )
    if parsed.nunique() < 2:
        raise UqflowError(
            f"The {role} column {values.name!r} has one value, so it cannot split the rows. "
            f"Choose another, or leave out {setting(role)}."
        )
    if role == "group":
        column = Column(
            name=column.name, kind="ignored", role=role, reason="it is the group column"
        )
        return column, cells, pd.factorize(parsed, sort=True)[0].astype(np.int64)
    if parsed.dtype.kind == "M":
        return column, cells, (parsed.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if parsed.dtype.kind != "f":
        raise UqflowError(
            f"The time column {values.name!r} holds text, such as {str(values.iloc[0])!r}. "
            "Write it as numbers, or as dates such as 2024-01-31."
        )
    return column, cells, parsed.to_numpy(copy=True)


def _schema(columns: list[Column], found: Target | None, table: RawTable) -> Schema:
    return Schema(
        target=found.column.name if found else None,
        task=found.task if found else None,
        classes=found.classes if found else [],
        class_type=found.class_type if found else "str",
        columns=columns,
        has_header=table.has_header,
        images=table.source == "images",
        pixel_range=images.pixel_range(table),
        image_shape=table.image_shape,
        reading=table.reading,
    )


def _result(
    schema: Schema,
    features: pd.DataFrame,
    found: Target | None,
    splitters: dict[Role, np.ndarray],
    remarks: Remarks,
    parts: np.ndarray | None,
    seeks_copies: bool = True,
) -> Understood:
    targets = found.values if found else np.empty(0)
    groups, times = splitters.get("group"), splitters.get("time")
    copies = find_copies(features, targets, groups, times) if seeks_copies else None
    warnings = remarks.warnings + copies_warnings(copies, parts)
    if found and not schema.images:
        distinct = distinct_rows(copies)
        suspects = features[[each.name for each in schema.inputs if each.role != "time"]]
        warnings += leak_warnings(suspects.iloc[distinct], targets[distinct], schema)
    return Understood(
        schema, features, targets, groups, times, copies, remarks.notes, warnings, parts
    )
