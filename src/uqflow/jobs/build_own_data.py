from pathlib import Path
from typing import Any

import numpy as np

from uqflow.data.image_sets.build import locator
from uqflow.data.own_data import build_on_files, build_on_image_set
from uqflow.data.settings import BUILT_IN_SOURCES, Files, Images
from uqflow.pipeline.user_files import as_summed


def run(spec: dict[str, Any], dataset: Path, data_dir: Path, downloads: Path) -> None:
    settings, locate = spec["settings"], locator(data_dir, downloads)
    rng = np.random.default_rng(spec["seed"])
    with as_summed(spec["own_files"]):
        if settings["source"] in BUILT_IN_SOURCES:
            built = build_on_image_set(Images(**settings), locate, rng)
        else:
            built = build_on_files(Files(**settings), locate, rng, seed=spec["split"])
    built.save(dataset)
