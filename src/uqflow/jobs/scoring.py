"""The jobs that turn predictions into scores."""

from pathlib import Path
from typing import Any

import numpy as np

from uqflow.core.files import read_json
from uqflow.data.dataset import FINAL, Dataset, load_predictions
from uqflow.learning.sampling.chain import has_converged
from uqflow.metrics.curves import trace
from uqflow.metrics.score_files import write_scores
from uqflow.metrics.scoring import score_radii, score_splits
from uqflow.metrics.skill import CONVERGED, SKILL, skill


def score(
    spec: dict[str, Any], dataset: Path, model: Path, predictions: Path, scores: Path, curves: Path
) -> None:
    data, predicted = Dataset.load(dataset), load_predictions(predictions)
    rows = [
        row | {"step": "" if step == FINAL else step}
        for step, splits in predicted.items()
        for row in score_splits(splits, data)
    ]
    traced = trace(predicted, data, read_json(model))
    # They say whether the other scores can be trusted, where a snapshot keeps no curves.
    health = {SKILL: skill(predicted[FINAL]["test"], data.y("test"), data.y("train"))}
    if traced.e_steps:
        health[CONVERGED] = float(has_converged(traced.e_steps[-1]))
    rows += [{"split": "test", "metric": name, "value": value} for name, value in health.items()]
    write_scores(scores, rows)
    traced.save(curves)


def score_attack(spec: dict[str, Any], attacked: Path, scores: Path) -> None:
    with np.load(attacked) as arrays:
        write_scores(scores, score_radii(spec["attack"], arrays))
