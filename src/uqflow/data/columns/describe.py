"""An account of how a table was understood, as plain data and as text."""

from typing import Any

from uqflow.core.spelling import setting
from uqflow.data.columns.kinds import CONSTANT, EMPTY
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.understand import Understood
from uqflow.data.reading.cells import listed

_SHOWN = {"name", "kind", "role", "missing", "mean", "reason"}


def describe(understood: Understood) -> dict[str, Any]:
    """What `uqflow inspect --json` prints."""
    schema = understood.schema
    return {
        "rows": len(understood.features),
        "task": schema.task,
        "target": schema.target,
        "classes": schema.classes,
        "columns": [each.model_dump(include=_SHOWN, exclude_none=True) for each in schema.columns],
        "notes": understood.notes,
        "warnings": understood.warnings,
    }


def unused_warnings(schema: Schema) -> list[str]:
    """One for each reason why columns are left out, unless the user asked for that."""
    by_reason: dict[str | None, list[str]] = {}
    for each in schema.columns:
        is_asked = each.role != "feature" or each.name in schema.reading.ignore
        if each.kind == "ignored" and not is_asked:
            by_reason.setdefault(each.reason, []).append(each.name)
    how = f" To use it, name it in {setting('categorical')} or {setting('text')}."
    return [
        f"{'Column' if len(names) == 1 else 'Each of the columns'} {listed(names, 30)} is not "
        f"used, because {reason}.{how * (reason not in (EMPTY, CONSTANT))}"
        for reason, names in by_reason.items()
    ]


def describe_in_words(understood: Understood) -> str:
    schema = understood.schema
    lines = [f"Rows: {len(understood.features):,}", f"Features: {len(schema.features):,}"]
    if schema.target is None:
        lines.append(f"Target: none (choose one with {setting('target')})")
    else:
        lines.append(f"Target: {schema.target} ({schema.task})")
    if schema.classes:
        lines.append(f"Classes: {listed(schema.classes, most=20)}")

    if not schema.images:  # hundreds of pixel columns would bury the rest
        rows = [("column", "kind", "missing", "mean", "")]
        for each in schema.columns:
            mean = "" if each.mean is None else f"{each.mean:.6g}"
            remark = "the target" if each.role == "target" else each.reason or ""
            remark = "the time" if each.role == "time" else remark
            remark = remark or ("a duration, in seconds" if each.duration else "")
            kind = "time of day" if each.time_of_day else each.kind
            rows.append((each.name, kind, f"{each.missing:,}", mean, remark))
        width = max(len(row[0]) for row in rows)
        lines.append("")
        lines += [
            "{:<{}}  {:<11}  {:>7}  {:>12}  {}".format(name, width, *rest).rstrip()
            for name, *rest in rows
        ]
    remarks = [f"Note: {note}" for note in understood.notes]
    remarks += [f"Warning: {warning}" for warning in understood.warnings]
    return "\n".join([*lines, "", *remarks]).rstrip()
