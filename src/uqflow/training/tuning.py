"""Choosing among a method's settings on validation data."""

import logging
import math
from collections.abc import Sequence

from uqflow.recipe import Recipe, Shape
from uqflow.training.checkpoint import Checkpoint
from uqflow.training.fit import Fitted, fit
from uqflow.training.session import Diverged, TrainingData
from uqflow.training.stopping import validation_nll

logger = logging.getLogger(__name__)


def fit_best(
    recipes: Sequence[Recipe],
    shape: Shape,
    data: TrainingData,
    seed: int,
    checkpoints: Sequence[Checkpoint],
) -> Fitted:
    """The fit with the lowest validation NLL. A recipe that diverges only loses."""
    if len(recipes) == 1:
        return fit(recipes[0], shape, data, seed, checkpoints[0])
    assert data.validation
    best, best_nll = None, math.inf
    failure = Diverged(recipes[0].training.steps, "the validation NLL")
    for number, (recipe, checkpoint) in enumerate(zip(recipes, checkpoints, strict=True), 1):
        try:
            fitted = fit(recipe, shape, data, seed, checkpoint)
        except Diverged as error:
            logger.info("Settings %d of %d: %s", number, len(recipes), error)
            failure = error
            continue
        nll = validation_nll(fitted.model, data.validation, seed)
        logger.info("Settings %d of %d: validation NLL %.4g", number, len(recipes), nll)
        if nll < best_nll:
            best, best_nll = fitted, nll
    if best is None:
        raise failure
    return best
