"""Reading any model's predictions from a table: probabilities, or means with STDs or bounds."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.core.settings import Task
from uqflow.core.spelling import setting
from uqflow.data.columns.clocks import as_seconds
from uqflow.data.columns.kinds import (
    infer_column,
    labels_in,
    meaning,
    numbers_in,
    respellable,
    spelt_as,
)
from uqflow.data.columns.schema import Schema
from uqflow.data.reading.cells import as_text, fold, has_signs, listed, locate
from uqflow.data.reading.numbers import LARGEST, require_numbers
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
"""How far from 1 the sum of a few probabilities may be. Many rounded ones may be further."""
LEAST_PROBABILITY = 1e-15
_FLOAT_ERROR = 1e-6
_TRUTHS = ("0", "1", "false", "true", "no", "yes")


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
    least_probability: float = LEAST_PROBABILITY
    """What a probability of 0 stands for."""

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
        marked = [each for mark in table.reading.missing for each in table.find_mark(mark).items()]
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
        is_kept = ~np.isnan(y)
        if not is_kept.all():
            table.warnings.append(f"Left out {counted(rows - is_kept.sum(), 'row')} with no label.")
        for name, is_marked in marked:
            if name in columns.values() and (count := np.sum(is_marked & is_kept)):
                is_kept &= ~is_marked
                table.warnings.append(
                    f"Left out {counted(count, 'row')} whose {name!r} is marked as missing. If "
                    "those were hard to predict, the model looks better than it is."
                )
        if is_kept.sum() < 2:
            raise UqflowError(
                f"Fewer than two rows have both a prediction and a {target!r}. Fill them in."
            )
        table, y = replace(table, frame=table.frame[is_kept]), y[is_kept]
        numbers = {
            role: _numbers(table, name, not classes and role in ("lower", "upper"))
            for role, name in columns.items()
        }
        least = LEAST_PROBABILITY
        if classes:
            probs, least = _probabilities(table, columns)
            numbers, y = {"probabilities": probs}, y.astype(int)
        else:
            _check_numbers(table, numbers, columns)
        groups, sliced_by = None, pd.DataFrame(index=range(len(y)))
        if group is not None:
            text = as_text(table.frame[find_column(table, group, "group")])
            groups = group_codes(text.replace("", None))
        if coverage_by is not None:
            name = find_column(table, coverage_by, setting("coverage_by"))
            sliced_by[name] = _sliceable(table, name)
        return cls(Labels(y, groups), numbers, classes, sliced_by, rows, table.warnings, least)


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
    if len(set(roles.values())) < len(roles):
        given = " and ".join(f"{name!r} as the {role}" for role, name in roles.items())
        raise UqflowError(f"One column cannot play two parts, but it was {given}. Name each.")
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
    # True is 1, and 1.0 is too.
    spelt = {meaning(label): label for label in respellable(labels)}
    endings = [*labels[:3], *(f"{label}.0" for label in labels[:3] if label.isdecimal())]
    endings += _TRUTHS if spelt and spelt.keys() <= {"0", "1"} else ()
    prefixes = {
        name.removesuffix(max(found, key=len))
        for name in names.values()
        if (found := [each for each in endings if name.endswith(each)])
    }
    whole, partial = [], []
    for prefix in sorted(prefixes):
        ends = {fold(n[len(prefix) :]): name for name, n in names.items() if n.startswith(prefix)}
        family = {spelt.get(meaning(end), end): name for end, name in ends.items()}
        seen = {label: name for label, name in family.items() if label in labels}
        # The rest may be the columns of classes that no row has, or something else altogether.
        wider = seen | {c: n for c, n in family.items() if c and _are_shares(table, n)}
        shares = [_share_whole(table, each) for each in (seen, wider)]
        if max(shares) > 0.5:
            whole.append(wider if shares[1] > shares[0] else seen)
        is_meant = is_chosen or _usual("probabilities", [prefix])
        if is_meant and seen and (len(seen) > 1 or len(labels) == 2):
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
        return [spelt.get(each, each) for each in "01"], {"1": name}
    if name and len(labels) == 2:
        raise UqflowError(
            f"It is unclear whether {name!r} is the probability of {labels[0]!r} or of "
            f"{labels[1]!r}. Rename it, as in 'p_{labels[0][:60]}'."
        )
    raise UqflowError(
        f"No predictions of {target!r} with an uncertainty were found among {listed(spare)}. "
        f"For classes, name each column of probabilities after its class, as in "
        f"{'p_' + next(iter(labels), 'yes')[:60]!r}. For numbers, point to the columns with "
        f"{setting('mean')} and {setting('std')}, or {setting('lower')} and {setting('upper')}."
    )


def _values(table: RawTable, name: str) -> np.ndarray:
    numbers = numbers_in(table.frame[name], table)
    return numbers.values / (100 if numbers.unit == "%" else 1)


def _are_shares(table: RawTable, name: str) -> bool:
    values = _values(table, name)
    return bool(np.mean((values >= 0) & (values <= 1)) > 0.5)


def _share_whole(table: RawTable, family: dict[str, str]) -> float:
    if len(family) < 2:
        return 0
    return float(_is_whole(np.column_stack([_values(table, n) for n in family.values()])).mean())


def _rounding(probs: np.ndarray) -> float:
    """The most that each may have been moved by, going by the decimal places that all have."""
    probs = probs[np.isfinite(probs)]
    places = (n for n in range(1, 6) if (np.abs(probs - probs.round(n)) < _FLOAT_ERROR / 10).all())
    return 0.5 * 0.1 ** next(places, np.inf)


def _is_whole(probs: np.ndarray) -> np.ndarray:
    """Which rows add up to 1, or could have before they were rounded."""
    totals = probs.sum(1)
    # No 0 was rounded up.
    moved = np.where(totals > 1, np.count_nonzero(probs, axis=1), probs.shape[1]) * _rounding(probs)
    return (totals > 0) & (np.abs(totals - 1) <= np.maximum(moved, ROUNDING) + _FLOAT_ERROR)


def _numbers(table: RawTable, name: str, is_bound: bool) -> np.ndarray:
    values = as_seconds(table.frame[name], table.warnings)
    read = numbers_in(values, table)
    # Some programs write the largest float for infinity.
    is_open = is_bound & (np.abs(read.values) > LARGEST)
    numbers = require_numbers(values, replace(read, values=np.where(is_open, 0, read.values)))
    if (gaps := np.isnan(numbers)).any():
        raise UqflowError(
            f"{locate(values, gaps)}, where a prediction should be. Fill it in, or remove the row."
        )
    return np.where(is_open, np.copysign(np.inf, read.values), numbers)


def _probabilities(table: RawTable, columns: dict[str, str]) -> tuple[np.ndarray, float]:
    """With what a 0 among them stands for."""
    probs = np.column_stack([_values(table, name) for name in columns.values()])
    for name, values in zip(columns.values(), probs.T, strict=True):
        if (wrong := np.abs(values - 0.5) > 0.5 + _FLOAT_ERROR).any():
            raise UqflowError(
                f"{locate(table.frame[name], wrong)}, which is no probability. Give numbers from "
                "0 to 1."
            )
    probs = probs.clip(0, 1)
    if len(columns) == 1:
        return np.c_[1 - probs, probs], LEAST_PROBABILITY
    totals, index = probs.sum(1), table.frame.index
    if (wrong := ~_is_whole(probs)).any():
        raise UqflowError(
            f"At {index.name} {index[wrong.argmax()]}, {listed(columns.values())} add up to "
            f"{totals[wrong.argmax()]:g}, and not to 1. Give one column for each class."
        )
    # A forest's votes have few digits too, but they add up, and their 0 is meant.
    rounding = _rounding(probs) * (np.abs(totals - 1) > _FLOAT_ERROR).any()
    return probs / totals[:, None], max(rounding / len(columns), LEAST_PROBABILITY)


def _check_numbers(
    table: RawTable, numbers: dict[str, np.ndarray], columns: dict[str, str]
) -> None:
    if "std" in numbers and (wrong := numbers["std"] <= 0).any():
        values = table.frame[columns["std"]]
        mark = f"{values.name}={values.iloc[wrong.argmax()]}"
        raise UqflowError(
            f"{locate(values, wrong)}. An STD must be above 0. Correct it, or pass "
            f"{setting('missing', [mark])} to leave such rows out."
        )
    if "lower" not in numbers:
        return
    lower, upper = table.frame[columns["lower"]], table.frame[columns["upper"]]
    if (crossed := numbers["lower"] > numbers["upper"]).mean() > 0.5:
        raise UqflowError(
            f"{locate(lower, crossed)}, which is above the upper bound. If the two are swapped, "
            f"pass {setting('lower', upper.name)} and {setting('upper', lower.name)}."
        )
    if crossed.any():
        table.warnings.append(
            f"The bounds are crossed in {counted(crossed.sum(), 'row')}, first at "
            f"{lower.index.name} {lower.index[crossed.argmax()]}. Such an interval holds nothing, "
            "so it counts as a miss of width 0."
        )
    if (is_open := np.isinf(numbers["lower"]) | np.isinf(numbers["upper"])).any():
        table.warnings.append(
            f"The interval is unbounded in {counted(is_open.sum(), 'row')}, first at "
            f"{lower.index.name} {lower.index[is_open.argmax()]}. Coverage counts those, but the "
            "mean width and the interval score leave them out, or both would be infinite."
        )


def _sliceable(table: RawTable, name: str) -> object:
    values = table.frame[name]
    if name in find_columns(table, table.reading.categorical, setting("categorical")):
        values = as_text(values).astype("category")
    column, values = infer_column(values, table, Remarks())
    if column.kind not in ("numeric", "categorical"):
        holds = f"it holds {'free text' if column.kind == 'text' else 'dates'}"
        raise UqflowError(
            f"Coverage cannot be given by {name!r}, because {column.reason or holds}. "
            "Choose a column of labels or numbers."
        )
    return values
