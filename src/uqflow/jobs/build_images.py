from pathlib import Path
from typing import Any

import numpy as np

from uqflow.data.image_sets.build import build_images
from uqflow.data.image_sets.sources import SOURCES
from uqflow.data.settings import Images


def run(spec: dict[str, Any], dataset: Path, data_dir: Path, downloads: Path) -> None:
    def locate(source: str, file: str) -> Path:
        return SOURCES[source].find(file, data_dir) or downloads / source / file

    rng = np.random.default_rng(spec["seed"])
    build_images(Images(**spec["settings"]), locate, rng).save(dataset)
