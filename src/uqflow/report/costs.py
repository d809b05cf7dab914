"""What a model's decisions cost beside the best fixed rule, in sentences and as a table."""

from typing import Any

from uqflow.core.errors import counted, plain
from uqflow.metrics.intervals import LEVEL
from uqflow.predictor.costs import in_words
from uqflow.report.table_formats import Printed

FEW_COSTLY_ROWS = 10


def with_range(estimate: dict[str, Any], sign: int = 1) -> str:
    ends = sorted(sign * end + 0 for end in estimate["interval"] or ())
    spread = " ({} to {})".format(*map(plain, ends)) if ends else ""
    return plain(sign * estimate["mean"]) + spread


def cost_verdict(found: dict[str, Any], noun: str) -> str:
    saving = found["saving"]
    outcome = f"so the model saves {with_range(saving)}"
    if saving["mean"] < 0:
        outcome = f"so the model loses {with_range(saving, -1)}"
    elif not saving["mean"]:
        outcome = "so the model saves nothing"
    elif not saving["interval"] or saving["interval"][0] <= 0:
        outcome += ", which may be chance"
    text = (
        f"Where {in_words(found['costs'])}, its decisions cost {with_range(found['cost'])} a row, "
        f"on the {counted(found['rows'], noun)}. The best fixed rule, always deciding "
        f"{found['fixed_decision']!r}, costs {plain(found['fixed_cost']['mean'])}, {outcome}."
    )
    if other := found["cheaper_in_hindsight"]:
        text += (
            f" But that rule was chosen on the training rows. On these, always deciding "
            f"{other['decision']!r} would have cost {plain(other['cost'])}."
        )
    if (rows := found["costliest_rows"]) < FEW_COSTLY_ROWS:
        text += (
            f" This is rough: {found['costliest_class']!r} is the class of {counted(rows, noun)}."
        )
    return text


def cost_table(by_heading: dict[str, dict[str, Any]]) -> Printed:
    """The findings share their fixed rule."""
    fixed = next(iter(by_heading.values()))["fixed_decision"]
    names = {
        "cost": "The decision of least expected cost",
        "likeliest_cost": "The likeliest class",
        "fixed_cost": f"Always {fixed!r}",
        "saving": "Saved against that fixed rule",
    }
    headings = [f"{found['rows']:,} {heading}" for heading, found in by_heading.items()]
    rows = [
        [name, *(with_range(found[key]) for found in by_heading.values())]
        for key, name in names.items()
    ]
    notes = [f"In brackets are {LEVEL:.0%} intervals. The saving's is paired, row by row."]
    return Printed("", ["Cost a row", *headings], [False] + [True] * len(headings), rows, notes)
