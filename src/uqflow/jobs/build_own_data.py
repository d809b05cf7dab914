from pathlib import Path
from typing import Any

import numpy as np

from uqflow.data.image_sets.build import locator
from uqflow.data.own_data import build_on_files, build_on_image_set
from uqflow.data.settings import BUILT_IN_SOURCES, Files, Images


def run(spec: dict[str, Any], dataset: Path, data_dir: Path, downloads: Path) -> None:
    settings, locate = spec["settings"], locator(data_dir, downloads)
    rng = np.random.default_rng(spec["seed"])
    if settings["source"] in BUILT_IN_SOURCES:
        build_on_image_set(Images(**settings), locate, rng).save(dataset)
    else:
        build_on_files(Files(**settings), locate, rng).save(dataset)
