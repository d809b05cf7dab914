from pathlib import Path
from typing import Any

from uqflow.files import read_json, write_text
from uqflow.report.html import picture, render


def run(
    spec: dict[str, Any], account: Path, ranking: Path, png: Path, provenance: Path, report: Path
) -> None:
    page = render(
        "comparison",
        account=read_json(account),
        ranking=read_json(ranking),
        picture=picture(png),
        provenance=read_json(provenance),
    )
    write_text(report, page)
