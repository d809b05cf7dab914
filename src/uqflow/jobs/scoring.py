"""The jobs that turn predictions into scores, and choose among scores."""

from pathlib import Path
from typing import Any

import numpy as np

from uqflow.core.files import write_json
from uqflow.data.dataset import FINAL, Dataset, load_predictions
from uqflow.metrics.score_files import read_score, write_scores
from uqflow.metrics.scoring import score_radii, score_splits


def score(spec: dict[str, Any], dataset: Path, predictions: Path, scores: Path) -> None:
    data = Dataset.load(dataset)
    write_scores(
        scores,
        (
            row | {"step": "" if step == FINAL else step}
            for step, splits in load_predictions(predictions).items()
            for row in score_splits(splits, data)
        ),
    )


def score_attack(spec: dict[str, Any], attacked: Path, scores: Path) -> None:
    with np.load(attacked) as arrays:
        write_scores(scores, score_radii(spec["attack"], arrays))


def choose_lambda(spec: dict[str, Any], choice: Path) -> None:
    """A tie goes to the value listed first."""
    trials = [
        {"lambda": value, "validation_accuracy": read_score(Path(scores), "validation", "accuracy")}
        for value, scores in spec["trials"]
    ]
    best = max(trials, key=lambda trial: trial["validation_accuracy"])
    write_json(choice, {"best": best["lambda"], "trials": trials})
