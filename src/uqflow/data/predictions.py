"""The file of a model's per-example summaries, by training step and split."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from uqflow.data.dataset import save_arrays

FORMAT = 1
FINAL = "final"
"""The step under which the trained model stands; other steps are snapshots."""

Predictions = dict[str, dict[str, dict[str, np.ndarray]]]


def save_predictions(path: Path, predictions: Predictions) -> None:
    arrays = {
        f"{step}/{split}/{name}": values
        for step, splits in predictions.items()
        for split, summaries in splits.items()
        for name, values in summaries.items()
    }
    save_arrays(path, arrays | {"format": np.array(FORMAT)})


def load_predictions(path: Path) -> Predictions:
    predictions: Predictions = defaultdict(lambda: defaultdict(dict))
    with np.load(path) as arrays:
        for key in arrays:
            if key != "format":
                step, split, name = key.split("/")
                predictions[step][split][name] = arrays[key]
    return {step: dict(splits) for step, splits in predictions.items()}
