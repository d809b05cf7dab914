from pathlib import Path
from typing import Any

import numpy as np

from uqflow.data.image_sets.build import build_images, locator
from uqflow.data.settings import Images


def run(spec: dict[str, Any], dataset: Path, data_dir: Path, downloads: Path) -> None:
    rng = np.random.default_rng(spec["seed"])
    build_images(Images(**spec["settings"]), locator(data_dir, downloads), rng).save(dataset)
