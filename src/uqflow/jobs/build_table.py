from pathlib import Path
from typing import Any

from uqflow.data.prepared import Prepared
from uqflow.data.settings import Tabular


def run(spec: dict[str, Any], dataset: Path) -> None:
    settings = Tabular(**spec["settings"])
    prepared = Prepared.load(Path(settings.folder))
    prepared.split(settings.split_seed, settings.folds, seed=spec["fold"]).save(dataset)
