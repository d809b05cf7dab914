from pathlib import Path
from typing import Any

from uqflow.data.prepared import build_table
from uqflow.data.settings import Tabular


def run(spec: dict[str, Any], dataset: Path) -> None:
    build_table(Tabular(**spec["settings"]), spec["fold"]).save(dataset)
