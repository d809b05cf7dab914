from pathlib import Path
from typing import Any

from uqflow.report.metric_rows import gather_rows, write_rows
from uqflow.selection import Selection


def run(spec: dict[str, Any], metrics: Path) -> None:
    write_rows(metrics, gather_rows(Selection(**spec["selection"])))
