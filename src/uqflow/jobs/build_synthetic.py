from pathlib import Path
from typing import Any

import numpy as np

from uqflow.data.settings import Synthetic
from uqflow.data.synthetic import build_synthetic


def run(spec: dict[str, Any], dataset: Path) -> None:
    rng = np.random.default_rng(spec["seed"])
    build_synthetic(Synthetic(**spec["settings"]), rng).save(dataset)
