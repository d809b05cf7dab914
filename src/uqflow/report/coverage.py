"""Coverage and errors by class and by slice, as a table for a page or a terminal."""

from typing import Any

from uqflow.core.errors import plain
from uqflow.report.table_formats import Printed

SHOWN_IN_A_TERMINAL = 12
HEADINGS = ["Rows where", "Rows", "Covered", "Coverage", "95% interval"]


def coverage_table(breakdown: dict[str, Any], most: int | None = None) -> Printed:
    """Past `most` lines, it keeps those that are most surely low."""
    shares = [each | {"name": f"the class is {each['name']}"} for each in breakdown["by_class"]]
    shares += breakdown["by_slice"]
    notes = [breakdown["imbalance"]] if breakdown["imbalance"] else []
    has_errors, classifies = breakdown["error"] is not None, bool(breakdown["by_class"])
    kind, shown = ("error rate", "{:.1%}".format) if classifies else ("mean error", plain)
    if most and len(shares) > most:
        notes.append(f"These are the {most} worst covered of {len(shares):,}.")
        shares = sorted(shares, key=lambda each: each["high"])[:most]
    if worst := breakdown["worst_slice"]:
        notes.append(
            f"Of {worst['searched']:,} slices, the worst covered is where {worst['name']}: "
            f"{worst['coverage']:.1%} of {worst['rows']:,} rows ({_interval(worst)}, allowing for "
            f"the search). {'That is' if worst['clear'] else 'That is not'} clearly too low."
        )
        if has_errors:
            there, overall = shown(worst["error"]), shown(breakdown["error"])
            notes[-1] += f" The {kind} there is {there}, and {overall} over all rows."
    rows = [
        [s["name"], f"{s['rows']:,}", f"{s['covered']:,}", f"{s['coverage']:.1%}", _interval(s)]
        + ([shown(s["error"])] if has_errors else [])
        for s in shares
    ]
    headings = HEADINGS + [kind.capitalize()] * has_errors
    return Printed("", headings, [False] + [True] * (len(headings) - 1), rows, notes)


def _interval(share: dict[str, Any]) -> str:
    return f"{share['low']:.1%} to {share['high']:.1%}"
