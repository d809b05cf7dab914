from pathlib import Path
from typing import Any

from uqflow.data.dataset import Dataset
from uqflow.data.predictions import FINAL, load_predictions
from uqflow.metrics.score_files import write_scores
from uqflow.metrics.scoring import score_splits


def run(spec: dict[str, Any], dataset: Path, predictions: Path, scores: Path) -> None:
    data = Dataset.load(dataset)
    write_scores(
        scores,
        (
            row | {"step": "" if step == FINAL else step}
            for step, splits in load_predictions(predictions).items()
            for row in score_splits(splits, data)
        ),
    )
