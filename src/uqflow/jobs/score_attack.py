from pathlib import Path
from typing import Any

import numpy as np

from uqflow.metrics.score_files import write_scores
from uqflow.metrics.scoring import score_attack


def run(spec: dict[str, Any], attacked: Path, scores: Path) -> None:
    with np.load(attacked) as arrays:
        write_scores(scores, score_attack(spec["attack"], arrays))
