"""Reading any model's predictions from a table: probabilities, or means with STDs or bounds."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.core.settings import Task
from uqflow.core.spelling import setting
from uqflow.data.columns.kinds import infer_column, labels_in, numbers_in, spelt_as
from uqflow.data.columns.schema import Schema
from uqflow.data.reading.cells import as_text, fold, has_signs, listed, locate
from uqflow.data.reading.numbers import require_numbers
from uqflow.data.reading.table import RawTable, Remarks, find_column, find_columns
from uqflow.data.splits import Labels
from uqflow.monitoring.batch import group_codes, targets_in

USUAL_NAMES = {
    "mean": r"(y|pred|predicted)?(mean|mu|pred|prediction|predicted|hat)",
    "std": r"(y|pred|predicted)?(std|sd|stdev|stddev|sigma)",
    "lower": r"(y|yhat|pred|pi)?(lower|low|lo|lwr|lowerbound)",
    "upper": r"(y|yhat|pred|pi)?(upper|high|hi|upr|upperbound)",
    "probabilities": r"(y|pred|predicted)?(p|prob|proba|probability|score)",
}
"""Without letter case and punctuation. The last is for a lone column, of the positive class."""
ROUNDING = 0.02
"""How far from 1 the sum of probabilities that were saved with few digits may be."""


@dataclass(frozen=True)
class GivenPredictions:
    """Of the rows that have a label."""

    labels: Labels
    numbers: dict[str, np.ndarray]
    """`probabilities`, or those of `mean`, `std`, `lower` and `upper` that the file has."""
    classes: list[str]
    sliced_by: pd.DataFrame
    """The column that `coverage_by` names, or none."""
    rows: int
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        table: RawTable,
        target: str,
        named: dict[str, Any],
        group: str | None = None,
        coverage_by: str | None = None,
    ) -> Self:
        """`named` has the columns that the user pointed to, under the keys of USUAL_NAMES."""
        target, rows = find_column(table, target, "target"), len(table)
        ignored = find_columns(table, table.reading.ignore, setting("ignore"))
        table = replace(table, frame=table.without_marks())
        spare = [name for name in table.names if name not in (target, *ignored)]
        roles = {} if named["probabilities"] else _roles(table, spare, named)
        classes: list[str] = []
        if "std" in roles or "lower" in roles or "upper" in roles:
            columns = roles
        else:
            if named["probabilities"]:
                spare = find_columns(
                    table, np.ravel(named["probabilities"]).tolist(), setting("probabilities")
                )
            classes, columns = _classes(table, target, spare, bool(named["probabilities"]))
        task: Task = "classification" if classes else "regression"
        schema = Schema(target=None, task=task, classes=classes, columns=[])
        y = targets_in(table, target, schema, new_class=None)
        if (is_known := ~np.isnan(y)).sum() < 2:
            raise UqflowError(f"The target {target!r} has fewer than two labels. Fill it in.")
        if not is_known.all():
            table.warnings.append(
                f"Left out {counted(rows - is_known.sum(), 'row')} with no label."
            )
        table, y = replace(table, frame=table.frame[is_known]), y[is_known]
        numbers = {role: _numbers(table, name) for role, name in columns.items()}
        if classes:
            numbers, y = {"probabilities": _probabilities(table, columns)}, y.astype(int)
        else:
            _check_numbers(table, numbers, columns)
        groups, sliced_by = None, pd.DataFrame(index=range(len(y)))
        if group is not None:
            text = as_text(table.frame[find_column(table, group, "group")])
            groups = group_codes(text.replace("", None))
        if coverage_by is not None:
            name = find_column(table, coverage_by, setting("coverage_by"))
            sliced_by[name] = _sliceable(table, name)
        return cls(Labels(y, groups), numbers, classes, sliced_by, rows, table.warnings)


def _usual(role: str, names: list[str]) -> str | None:
    found = [n for n in names if re.fullmatch(USUAL_NAMES[role], re.sub(r"[\W_]", "", n.lower()))]
    if len(found) > 1:
        raise UqflowError(
            f"Any of {listed(found)} could be the {role}. Choose with {setting(role)}."
        )
    return found[0] if found else None


def _roles(table: RawTable, spare: list[str], named: dict[str, Any]) -> dict[str, str]:
    def column(role: str) -> str | None:
        asked = named[role]
        return _usual(role, spare) if asked is None else find_column(table, asked, setting(role))

    roles = {role: name for role in ("std", "lower", "upper") if (name := column(role))}
    if roles and (mean := column("mean")):
        roles["mean"] = mean
    for role, partner in ("std", "mean"), ("lower", "upper"), ("upper", "lower"):
        if role in roles and partner not in roles:
            raise UqflowError(
                f"Column {roles[role]!r} is the {role}, but no column is the {partner}. "
                f"Name it with {setting(partner)}."
            )
    return roles


def _classes(
    table: RawTable, target: str, spare: list[str], is_chosen: bool
) -> tuple[list[str], dict[str, str]]:
    """The classes, and the column of each. Of two classes, the first may have none."""
    text = as_text(table.frame[target])
    labels = labels_in(text, has_signs(text)).value_counts().index.tolist()
    # A column is a class's if its name is that class's, after a prefix that all of them share.
    names = {name: fold(name.rstrip(")]")) for name in spare}
    prefixes = {n.removesuffix(c) for n in names.values() for c in labels[:3] if n.endswith(c)}
    whole, partial = [], []
    for prefix in sorted(prefixes):
        family = {fold(n[len(prefix) :]): name for name, n in names.items() if n.startswith(prefix)}
        seen = {label: name for label, name in family.items() if label in labels}
        # The rest may be the columns of classes that no row has, or something else altogether.
        wider = seen | {c: n for c, n in family.items() if c and _are_shares(table, n)}
        whole += [each for each in (seen, wider) if _sum_to_one(table, each)][:1]
        is_meant = is_chosen or _usual("probabilities", [prefix])
        if is_meant and (len(seen) > 1 or len(labels) == 2):
            partial.append(seen)
    if len(fitting := whole or partial) > 1:
        raise UqflowError(
            f"There are several sets of probabilities: {listed(min(f.values()) for f in fitting)} "
            f"each belong to one. Choose the columns of one set with {setting('probabilities')}."
        )
    if fitting:
        others = sorted(set(labels) - fitting[0].keys()) if len(fitting[0]) == 1 else []
        return [*others, *fitting[0]], fitting[0]
    name = spare[0] if is_chosen and len(spare) == 1 else _usual("probabilities", spare)
    meanings = spelt_as(as_text(pd.Series(labels[:7], dtype=object)), ("0", "1"))
    if name and set(meanings) <= {"0", "1"}:
        spelt = dict(zip(meanings, labels, strict=True))
        return [spelt.get(each, each) for each in "01"], {"1": name}
    if name and len(labels) == 2:
        raise UqflowError(
            f"It is unclear whether {name!r} is the probability of {labels[0]!r} or of "
            f"{labels[1]!r}. Rename it, as in 'p_{labels[0][:60]}'."
        )
    raise UqflowError(
        f"No predictions of {target!r} with an uncertainty were found among {listed(spare)}. "
        "Name the columns p_<class> for each class, or mean and std, or lower and upper. Or point "
        f"to them with {', '.join(map(setting, USUAL_NAMES))}."
    )


def _values(table: RawTable, name: str) -> np.ndarray:
    numbers = numbers_in(table.frame[name], table)
    return numbers.values / (100 if numbers.unit == "%" else 1)


def _are_shares(table: RawTable, name: str) -> bool:
    values = _values(table, name)
    return bool(np.mean((values >= 0) & (values <= 1)) > 0.5)


def _sum_to_one(table: RawTable, family: dict[str, str]) -> bool:
    totals = sum(_values(table, name) for name in family.values())
    return len(family) > 1 and bool(np.mean(np.abs(totals - 1) <= ROUNDING) > 0.5)


def _numbers(table: RawTable, name: str) -> np.ndarray:
    values = table.frame[name]
    numbers = require_numbers(values, numbers_in(values, table))
    if (gaps := np.isnan(numbers)).any():
        raise UqflowError(
            f"{locate(values, gaps)}, where a prediction should be. Fill it in, or remove the row."
        )
    return numbers


def _probabilities(table: RawTable, columns: dict[str, str]) -> np.ndarray:
    probs = np.column_stack([_values(table, name) for name in columns.values()])
    for name, values in zip(columns.values(), probs.T, strict=True):
        if (wrong := (values < 0) | (values > 1)).any():
            raise UqflowError(
                f"{locate(table.frame[name], wrong)}, which is no probability. Give numbers from "
                "0 to 1."
            )
    if len(columns) == 1:
        return np.c_[1 - probs, probs]
    totals, index = probs.sum(1), table.frame.index
    if (wrong := np.abs(totals - 1) > ROUNDING + 1e-9).any():
        raise UqflowError(
            f"At {index.name} {index[wrong.argmax()]}, {listed(columns.values())} add up to "
            f"{totals[wrong.argmax()]:g}, and not to 1. Give one column for each class."
        )
    return probs / totals[:, None]


def _check_numbers(
    table: RawTable, numbers: dict[str, np.ndarray], columns: dict[str, str]
) -> None:
    if "std" in numbers and (wrong := numbers["std"] <= 0).any():
        raise UqflowError(f"{locate(table.frame[columns['std']], wrong)}. An STD must be above 0.")
    if "lower" in numbers and (wrong := numbers["lower"] > numbers["upper"]).any():
        raise UqflowError(
            f"{locate(table.frame[columns['lower']], wrong)}, which is above the upper bound. "
            "Swap the two, or correct them."
        )


def _sliceable(table: RawTable, name: str) -> object:
    values = table.frame[name]
    if name in find_columns(table, table.reading.categorical, setting("categorical")):
        values = as_text(values).astype("category")
    column, values = infer_column(values, table, Remarks())
    if column.kind not in ("numeric", "categorical"):
        raise UqflowError(
            f"Coverage cannot be given by {name!r}, because {column.reason or 'it holds dates'}. "
            "Choose a column of labels or numbers."
        )
    return values
