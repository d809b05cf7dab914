from pathlib import Path
from typing import Any

from uqflow.figures.sheet import Sheet
from uqflow.figures.style import paper_style
from uqflow.files import write_bytes, write_text
from uqflow.lazy import resolve
from uqflow.report.results import Results
from uqflow.selection import Selection


def run(spec: dict[str, Any], pdf: Path, png: Path, csv: Path) -> None:
    with paper_style():
        sheet: Sheet = resolve(f"{spec['module']}:make")(Results(Selection(**spec["selection"])))
        sheet.finish()
        write_bytes(pdf, sheet.pdf())
        write_bytes(png, sheet.png())
    write_text(csv, sheet.numbers.csv())
