"""Read the target column: its task, its classes and the rows that have a value."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.core.settings import Task
from uqflow.core.spelling import setting
from uqflow.data.columns.clocks import duration_column, only_resembles_times
from uqflow.data.columns.kinds import (
    labels_in,
    numbers_in,
    numeric_column,
    remark_on_spellings,
)
from uqflow.data.columns.schema import ClassType, Column
from uqflow.data.reading.cells import as_text, has_signs, listed
from uqflow.data.reading.dates import looks_like_dates, looks_like_times
from uqflow.data.reading.numbers import FEW_VALUES, require_numbers
from uqflow.data.reading.table import RawTable, Remarks

MAX_CLASSES = 1_000
_ROWS_PER_CLASS = 3


@dataclass
class Target:
    column: Column
    task: Task
    classes: list[str]
    known: np.ndarray  # which rows have a value
    values: np.ndarray  # of those rows: class indices, or numbers
    class_type: ClassType = "str"


def read_target(values: pd.Series, task: Task | None, table: RawTable, remarks: Remarks) -> Target:
    name, numbers = str(values.name), numbers_in(values, table)
    if isinstance(values.dtype, pd.CategoricalDtype):
        task = task or "classification"
    # "Unknown" among classes is a class, as is a unit that tells "5 kg" from "5 g".
    if task == "classification" and (numbers.stray.any() or numbers.unit or numbers.limit):
        return _text_classes(as_text(values), remarks)
    if numbers.stray.any() and (found := _durations(as_text(values), task, remarks)):
        return found
    if task is None and numbers.stray.any():
        text = as_text(values)
        is_time = looks_like_times(text) and not only_resembles_times(text)
        if is_time and text.nunique() > FEW_VALUES:
            raise UqflowError(
                f"The target {name!r} holds times of day. If they are durations, or to predict "
                f"the seconds since midnight, pass {setting('task', 'regression')}."
            )
        if not is_time and looks_like_dates(text) and not only_resembles_times(text):
            raise UqflowError(
                f"The target {name!r} holds dates. Turn them into a number, such as days since a "
                f"start, or pass {setting('task', 'classification')}."
            )
        # 1st, 2nd and 3rd look like numbers with units.
        if numbers.share <= 0.5 or (numbers.unit and text.nunique() <= FEW_VALUES):
            return _text_classes(text, remarks)

    otherwise = f". If the values are labels, pass {setting('task', 'classification')}"
    floats = require_numbers(values, numbers, otherwise)
    known = ~np.isnan(floats)
    if not known.any():
        raise UqflowError(f"The target {name!r} is empty. Fill it in, or choose another column.")
    distinct, codes = np.unique(floats[known], return_inverse=True)
    column = numeric_column(values, numbers, table, remarks).model_copy(update={"role": "target"})
    if values.dtype.kind == "m":
        task = task or "regression"
    if (task or _task_of(name, distinct, np.bincount(codes), remarks)) == "regression":
        return Target(column, "regression", [], known, floats[known])
    found = _classes(
        name, [str(value + 0.0).removesuffix(".0") for value in distinct], known, codes
    )
    # A caller's "1" stays text, and scikit-learn takes no fraction for a class.
    is_text = (
        table.source == "memory"
        and pd.api.types.infer_dtype(np.asarray(values.dropna())) == "string"
    )
    are_whole = all(each.removeprefix("-").isdecimal() for each in found.classes)
    return replace(found, class_type="int" if are_whole and not is_text else "str")


def _durations(text: pd.Series, task: Task | None, remarks: Remarks) -> Target | None:
    # A few that recur, such as the terms of a contract, are classes.
    if task is None and text.nunique() <= min(FEW_VALUES, len(text) / _ROWS_PER_CLASS):
        return None
    if found := duration_column(text, remarks, is_amount=task == "regression"):
        column, seconds = found[0].model_copy(update={"role": "target"}), found[1]
        return Target(column, "regression", [], ~np.isnan(seconds), seconds[~np.isnan(seconds)])
    return None


def _task_of(name: str, distinct: np.ndarray, counts: np.ndarray, remarks: Remarks) -> Task:
    if len(distinct) == 2:
        return "classification"
    if len(distinct) == 1 or (distinct % 1 != 0).any():
        return "regression"
    # Amounts that are nearly all zero have few values too, but rare or scattered ones.
    is_sparse = counts[distinct == 0].sum() > counts.sum() / 2 and np.ptp(distinct) > 2 * len(
        distinct
    )
    are_amounts = len(distinct) > 5 and (is_sparse or np.median(counts) < _ROWS_PER_CLASS)
    are_few = len(distinct) <= min(FEW_VALUES, counts.sum() / _ROWS_PER_CLASS) and not are_amounts
    task: Task = "classification" if are_few else "regression"
    remarks.notes.append(
        f"The target {name!r} has {len(distinct):,} different whole numbers, so {task} was "
        f"assumed. {setting('task', 'regression' if are_few else 'classification')} overrides this."
    )
    return task


def _text_classes(text: pd.Series, remarks: Remarks) -> Target:
    labels = labels_in(text, has_signs(text))
    remark_on_spellings(text, labels, remarks)
    known = labels.notna().to_numpy()
    codes, _ = pd.factorize(labels[known], sort=True)
    # Each class is shown in its commonest spelling.
    pairs = pd.DataFrame({"code": codes, "spelling": text[known].array}).value_counts()
    commonest = pairs.reset_index().drop_duplicates("code").sort_values("code")
    found = _classes(str(text.name), commonest["spelling"].tolist(), known, codes)
    are_truths = list(map(str.lower, found.classes)) == ["false", "true"]
    return replace(found, class_type="bool" if are_truths else "str")


def folder_classes(folders: pd.Series) -> Target:
    """Folder names were not typed row by row, so "a" and "A", or "NA", are meant as they are."""
    codes, classes = pd.factorize(folders, sort=True)
    return _classes(str(folders.name), list(classes), np.ones(len(codes), dtype=bool), codes)


def _classes(name: str, classes: list[str], known: np.ndarray, codes: np.ndarray) -> Target:
    column = Column(name=name, kind="categorical", role="target", missing=int((~known).sum()))
    return Target(column, "classification", classes, known, codes.astype(np.int64))


def check_target(target: Target, remarks: Remarks) -> None:
    """Refuse a target that nothing can be learnt about, and warn of classes too rare to test."""
    name, rows = target.column.name, len(target.values)
    if len(np.unique(target.values)) < 2:
        only = target.classes[0] if target.classes else f"{target.values[0]:g}"
        raise UqflowError(
            f"The target {name!r} has only one class or value, {only!r}. "
            "Add rows with another, or choose a different column."
        )
    if len(target.classes) > min(MAX_CLASSES, max(FEW_VALUES, rows / 2)):
        raise UqflowError(
            f"The target {name!r} has {len(target.classes):,} classes in {rows:,} rows, which is "
            "too many to learn. Merge them, choose another column, or pass "
            f"{setting('task', 'regression')} if they are numbers."
        )
    remarks.warnings += rare_class_warnings(target.classes, target.values)


def rare_class_warnings(classes: list[str], codes: np.ndarray) -> list[str]:
    if not classes or not len(rare := np.flatnonzero(np.bincount(codes) < _ROWS_PER_CLASS)):
        return []
    return [
        f"These classes have fewer than {counted(_ROWS_PER_CLASS, 'row')}, too few to learn and "
        f"test: {listed(classes[code] for code in rare)}. Check their spelling, or add rows."
    ]
