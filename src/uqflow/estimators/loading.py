import os
from pathlib import Path
from typing import Any

import numpy as np

from uqflow.comparison.folder import chosen_model
from uqflow.deployment.predictor import Predictor
from uqflow.estimators.classifier import UQClassifier
from uqflow.estimators.regressor import UQRegressor


def load(path: str | os.PathLike[str]) -> UQClassifier | UQRegressor:
    """A fitted estimator, from `save`'s folder, a comparison's folder, or one of its models."""
    predictor = Predictor.load(chosen_model(Path(path)))
    schema, manifest, recipe = predictor.schema, predictor.manifest, predictor.fitted.recipe
    parameters: dict[str, Any] = manifest.parameters or {
        "method": recipe.method,
        "options": recipe.options,
        **recipe.training.model_dump(include={"steps", "batch_size", "learning_rate"}),
    }
    estimator = (UQClassifier if schema.classes else UQRegressor)(**parameters)
    estimator.hidden = recipe.network.hidden
    estimator.predictor_ = predictor
    if isinstance(estimator, UQClassifier):
        estimator.classes_ = np.array(manifest.labels or schema.classes)
    names = [column.name for column in schema.columns if column.role == "feature"]
    estimator.n_features_in_ = len(names)
    if schema.has_header and not schema.images:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    return estimator
