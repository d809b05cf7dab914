"""Training and predicting for an experiment's entries that are no networks.

Each is fitted on the networks' training rows, as `compare` and the estimators would fit it.
"""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.core.seeds import derive_seed
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.dataset import FINAL, UNSCORED, Dataset, save_predictions
from uqflow.data.split_columns import (
    plain_schema,
    split_columns,
    split_labels,
    stored_preprocessing,
)
from uqflow.data.splits import default_folds
from uqflow.learning.catalog import BLEND, is_estimator
from uqflow.learning.learner import Arrays
from uqflow.learning.recipe import Recipe, ranked_candidates
from uqflow.metrics.scoring import row_nll
from uqflow.predictor.blending import CLASS_PARTS
from uqflow.predictor.fitting.entries import members_of, pipelines_need
from uqflow.predictor.fitting.in_process import fit_entries
from uqflow.predictor.fitting.training_rows import TrainingRows
from uqflow.predictor.predictor import Predictor


def train(spec: dict[str, Any], dataset: Path, model: Path) -> None:
    data = Dataset.load(dataset)
    tuned = read_json(spec["tuned"][0]) if spec["tuned"] else None
    recipes = [tuned["recipe"]] if tuned else spec["recipes"]
    tried = [Recipe(**each) for each in recipes]
    others = [
        _validation_nlls(tried, Dataset.load(Path(files[0])), seed)
        for seed, files in zip(spec["other_seeds"], spec["other_inputs"], strict=True)
    ]
    best, nlls = None, list[float]()
    for index, recipe in enumerate(tried):
        predictor = _fitted(recipe, data, spec["seed"])
        own = _validation_nll(predictor, data) if len(tried) > 1 else 0
        nlls.append(fmean([own, *(each[index] for each in others)]))
        if nlls[-1] < min(nlls[:-1], default=np.inf):
            best = predictor, recipes[index]
    if best is None:
        raise UqflowError("No candidate has a finite validation NLL. Try other settings.")
    candidates = tuned["candidates"] if tuned else ranked_candidates(tried, nlls, 1 + len(others))
    # An entry of this name may have been a network that was stopped.
    for checkpoint in model.parent.glob("checkpoint*"):
        checkpoint.unlink()
    best[0].save(model.parent, recipe=best[1], history=[], candidates=candidates)


def predict(spec: dict[str, Any], dataset: Path, model: Path, predictions: Path) -> None:
    data, predictor = Dataset.load(dataset), Predictor.load(model.parent)
    splits = (split for split in data.splits if split not in UNSCORED)
    save_predictions(predictions, {FINAL: {s: _summaries(predictor, data, s) for s in splits}})


def _fitted(recipe: Recipe, data: Dataset, seed: int) -> Predictor:
    features, labels = split_columns(data, "train"), split_labels(data, "train")
    own, size = stored_preprocessing(data), len(features)
    preprocessing = own or Preprocessing.fit(plain_schema(data), features, labels.targets)
    schema, options = preprocessing.table, recipe.options
    assert schema.task
    entries = members_of(recipe.method, options, schema.task, len(schema.classes) or 1, size)
    is_needed = pipelines_need(entry.settings.get("estimator") for entry in entries)
    for column in schema.given:
        if column.kind == "ignored" and is_needed(column.name):
            raise UqflowError(
                f"The pipeline needs the column {column.name!r}, which is left out because "
                f"{column.reason}. Name it in dataset.categorical, or drop it from the pipeline."
            )
    count = default_folds(size) if is_estimator(recipe.method) else options.get("folds")
    dealt = labels.folds(count or default_folds(size), derive_seed(seed, "folds"))
    rows = TrainingRows(preprocessing, features, labels, dealt)
    final = fit_entries(entries, rows, seed, blends=recipe.method == BLEND)
    return final.predictor.changed(labels=[] if own else data.facts.labels)


def _summaries(predictor: Predictor, data: Dataset, split: str) -> Arrays:
    """Of its own distribution. A network's is not resized by conformal scores either."""
    found = predictor.summarize(split_columns(data, split))
    if (support := predictor.manifest.support) is None:
        return {name: found[name] for name in CLASS_PARTS}
    offset = own.offset if (own := stored_preprocessing(data)) else 0
    summaries = {name: found[name] for name in ("std", "noise_std")}
    summaries["mean"] = found["mean"] - offset
    if not data.has_targets(split):
        return summaries
    y, quantiles = split_labels(data, split).targets, found["quantiles"]
    return summaries | support.of(found).row_scores(quantiles, quantiles, y)


def _validation_nll(predictor: Predictor, data: Dataset) -> float:
    nll = row_nll(_summaries(predictor, data, "validation"), data.y("validation")).mean()
    return float(nll) if np.isfinite(nll) else np.inf


def _validation_nlls(recipes: list[Recipe], data: Dataset, seed: int) -> list[float]:
    return [_validation_nll(_fitted(recipe, data, seed), data) for recipe in recipes]
