"""What `uqflow evaluate` found, for a terminal, and as a page with its figure."""

import base64
from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError, counted, percent, plain
from uqflow.core.files import write_bytes, write_json, write_text
from uqflow.metrics.scoring import SCORES
from uqflow.report.costs import cost_verdict
from uqflow.report.coverage import SHOWN_IN_A_TERMINAL, coverage_table
from uqflow.report.html import render
from uqflow.report.table_formats import Printed

Findings = dict[str, Any]
FINDINGS, PAGE, FIGURE = "evaluation.json", "report.html", "evaluation.png"


def score_table(found: Findings) -> Printed:
    """Beside the scores that the model was tested at, or those that recalibrating would give."""
    columns, notes = {"These rows": found}, []
    if tested := found["tested"]:
        same_level = {} if tested["level"] == found["level"] else {"coverage": None, "size": None}
        columns[f"Its {tested['rows']:,} {tested['source']}"] = tested | same_level
    if found["recalibrated"]:
        columns["Recalibrated"] = found["recalibrated"]
        notes.append("Recalibrating is fitted on half of the rows, and scored on the other half.")

    def cells(values: list[float | None], is_share: bool = False) -> list[str]:
        return ["" if v is None else f"{v:.1%}" if is_share else plain(v) for v in values]

    rows = [
        [score.label, *cells([c["scores"].get(key) for c in columns.values()], key == "accuracy")]
        for key, score in SCORES.items()
        if key in found["scores"]
    ]
    coverage, sizes = ([each[key] for each in columns.values()] for key in ("coverage", "size"))
    rows.append([f"Coverage at {percent(found['level'])}", *cells(coverage, True)])
    rows.append(["Mean width" if found["task"] == "regression" else "Mean set size", *cells(sizes)])
    return Printed("", ["", *columns], [False] + [True] * len(columns), rows, notes)


def _cost_line(found: Findings) -> str:
    return cost_verdict(found["decisions"], "labelled row") if found["decisions"] else ""


def drift_lines(found: Findings) -> list[str]:
    lines = [f"{change['name']!r} {change['detail']}." for change in found["drift"]]
    if found["drift_checked"] and not lines:
        lines.append("No column has drifted.")
    if found["unfamiliar"] is not None:
        lines.append(
            f"Of {counted(found['rows'], 'row')}, {found['unfamiliar']:.1%} are unfamiliar. Among "
            "ordinary rows, about 1% are."
        )
    return lines


def as_text(found: Findings) -> str:
    blocks = []
    if found["labelled_rows"]:
        blocks += [score_table(found).as_text()]
        blocks += [_cost_line(found)]
        shares = coverage_table(found, SHOWN_IN_A_TERMINAL)
        blocks += [shares.as_text() if shares.rows else "\n".join(shares.notes)]
    blocks += ["\n".join(drift_lines(found))]
    blocks += ["\n".join(f"Warning: {warning}" for warning in found["warnings"]), found["verdict"]]
    return "\n\n".join(block.rstrip() for block in blocks if block)


def require_usable(out: Path) -> None:
    """A comparison has a page of the same name, and a model's folder holds nothing else."""
    is_taken = (out / PAGE).exists() or (out / "model.json").exists()
    if out.is_file() or (is_taken and not (out / FINDINGS).exists()):
        raise UqflowError(f"{out} holds something other than an evaluation. Choose a new folder.")


def write_page(found: Findings, title: str, out: Path) -> Path:
    from uqflow.report.figures.evaluation import draw

    write_json(out / FINDINGS, found)
    picture = None
    if drawn := draw(found):
        png, picture = drawn
        picture["base64"] = base64.b64encode(png).decode()
        write_bytes(out / FIGURE, png)
    else:
        (out / FIGURE).unlink(missing_ok=True)
    page = render(
        "evaluation",
        title=title,
        found=found,
        picture=picture,
        cost=_cost_line(found),
        scores=score_table(found) if found["labelled_rows"] else None,
        meanings={s.label: s.meaning for key, s in SCORES.items() if key in found["scores"]},
        coverage=coverage_table(found),
        drift=drift_lines(found),
    )
    write_text(out / PAGE, page)
    return out / PAGE
