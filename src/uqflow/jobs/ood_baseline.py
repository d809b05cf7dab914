"""From a data set straight to an OOD baseline's scores. There is no model to keep."""

from pathlib import Path
from typing import Any

import numpy as np

from uqflow.core.lazy import resolve
from uqflow.data.dataset import Dataset
from uqflow.metrics.ood import fpr95, ood_aupr, ood_auroc
from uqflow.metrics.score_files import write_scores

METRICS = {"auroc": ood_auroc, "aupr": ood_aupr, "fpr95": fpr95}


def run(spec: dict[str, Any], dataset: Path, scores: Path) -> None:
    unusual = row_scores(spec, dataset)
    inside = unusual.pop("test")
    write_scores(
        scores,
        (
            {"split": split, "metric": name, "value": metric(-inside, -outside)}
            for split, outside in unusual.items()
            for name, metric in METRICS.items()
        ),
    )


def row_scores(spec: dict[str, Any], dataset: Path) -> dict[str, np.ndarray]:
    """Those of the test set and of each OOD set."""
    data = Dataset.load(dataset)
    rows = np.random.default_rng(0).permutation(len(data.y("train")))[: spec["max_rows"]]
    score = resolve(spec["score"])(data.x("train", np.sort(rows)), data.facts)
    return {split: score(data.x(split)) for split in ("test", *data.facts.ood)}
