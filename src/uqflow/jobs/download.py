from pathlib import Path
from typing import Any

from uqflow.data.image_sets.download import default_mirrors, download
from uqflow.data.image_sets.sources import SOURCES


def run(spec: dict[str, Any], file: Path, data_dir: Path) -> None:
    source = SOURCES[spec["source"]]
    download(source, file.name, spec["mirrors"] or default_mirrors(source), file, data_dir)
