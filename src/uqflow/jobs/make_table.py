from pathlib import Path
from typing import Any

from uqflow.files import write_text
from uqflow.lazy import resolve
from uqflow.report.latex import to_latex
from uqflow.report.markdown import to_markdown
from uqflow.report.results import Results
from uqflow.report.table import Table
from uqflow.selection import Selection


def run(spec: dict[str, Any], csv: Path, md: Path, tex: Path) -> None:
    table: Table = resolve(f"{spec['module']}:make")(Results(Selection(**spec["selection"])))
    # This comes first, because it refuses numbers that are not finite.
    write_text(csv, table.csv())
    printed = table.printed()
    write_text(md, to_markdown(printed))
    write_text(tex, to_latex(printed))
