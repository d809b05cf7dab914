"""The jobs that write a figure or a table."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from uqflow.core.files import write_bytes, write_json, write_text
from uqflow.core.lazy import resolve
from uqflow.report.budgets import mark_budgets
from uqflow.report.figures.sheet import Sheet
from uqflow.report.figures.style import paper_style
from uqflow.report.latex import to_caption, to_latex
from uqflow.report.results import Results
from uqflow.report.selection import Selection
from uqflow.report.table import Table
from uqflow.report.table_formats import to_markdown


def make_figure(
    spec: dict[str, Any], pdf: Path, png: Path, csv: Path, json: Path, tex: Path
) -> None:
    figures = spec["figures"]
    with paper_style(figures["width"], figures["font_size"]):
        sheet: Sheet = _made(spec, _results(spec))
        sheet.finish(figures["notes"])
        write_bytes(pdf, sheet.pdf())
        write_bytes(png, sheet.png())
    write_text(csv, sheet.numbers.csv())
    write_json(json, sheet.description())
    write_text(tex, to_caption(spec["caption"], sheet.warning, sheet.notes, sheet.formulas))


def make_table(spec: dict[str, Any], csv: Path, md: Path, tex: Path, json: Path) -> None:
    table: Table = _made(spec, mark_budgets(_results(spec)))
    # This comes first, because it refuses numbers that are not finite.
    write_text(csv, table.csv())
    printed = table.printed()
    write_text(md, to_markdown(printed))
    write_text(tex, to_latex(printed))
    write_json(json, asdict(printed))


def _results(spec: dict[str, Any]) -> Results:
    return Results(Selection(**spec["selection"]))


def _made(spec: dict[str, Any], results: Results) -> Any:
    return resolve(spec["make"])(results, **spec.get("arguments", {}))
