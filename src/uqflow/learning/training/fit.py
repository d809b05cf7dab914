"""From a recipe, or the best of several, and data to a fitted model."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from uqflow.core.errors import UqflowError
from uqflow.core.lazy import resolve
from uqflow.core.seeds import derive_seed
from uqflow.learning.contract import Model
from uqflow.learning.head import Headed
from uqflow.learning.likelihoods import MIN_VARIANCE, Gaussian
from uqflow.learning.recipe import AUGMENTATION, Recipe, Shape, ranked_candidates
from uqflow.learning.trained_weights import read_weights
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.device import move
from uqflow.learning.training.noise import OwnGenerators
from uqflow.learning.training.session import Diverged, Session, TrainingData
from uqflow.learning.training.stopping import VALIDATION_ROWS, validation_nll
from uqflow.learning.user_network import build_network

STORED_NOISE = "0/likelihood.log_std"
"""Where the weights of a study's own network have the noise that it learnt."""


@dataclass(frozen=True)
class Fitted:
    model: Model
    recipe: Recipe
    history: list[dict[str, float]]
    snapshots: dict[str, Tensor]
    """Earlier states of the model, under keys of the form `<step>/<tensor>`."""
    candidates: Sequence[dict[str, Any]] = ()
    """What `ranked_candidates` gives, if it was the best of several."""


@torch.inference_mode(False)
def build(recipe: Recipe, shape: Shape, seed: int = 0) -> Model:
    """An untrained model. It starts on the CPU, so its first weights are alike on any device."""
    method = resolve(recipe.implementation)
    if not (isinstance(method, type) and issubclass(method, Model)):
        raise UqflowError(f"{recipe.implementation} must be a subclass of uqflow's Model.")
    options = method.Options.for_task(shape.task, recipe.options)
    with OwnGenerators(derive_seed(seed, "start")):
        if recipe.network.module and not options.takes_module:
            return Headed(method, shape, recipe.network, recipe.observation, options)
        return method(shape, recipe.network, recipe.observation, options)


def fit(
    recipe: Recipe,
    shape: Shape,
    data: TrainingData,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    model = move(build(recipe, shape, seed).to(data.train.x.dtype), data.train.x.device)
    model.likelihood.adapt(data.train.y)
    session = Session(data, recipe.training, seed, checkpoint)
    if augment := recipe.training.augment:
        session.augment = resolve(f"{AUGMENTATION}:Augmentation")(augment, shape.image_shape)
    if recipe.network.checkpoint:
        _start_noise(model, data)
    model.fit(session)
    # The loss is checked before each update, so the last update could still have broken a weight.
    for name, tensor in model.state_dict().items():
        if not tensor.isfinite().all():
            raise Diverged(recipe.training.steps, name)
    return Fitted(model, recipe, session.history, session.snapshots)


@torch.no_grad()
def _start_noise(model: Model, data: TrainingData) -> None:
    """A trained network's errors give a learned noise level, which no step may follow to set."""
    likelihood = model.likelihood
    if not (isinstance(likelihood, Gaussian) and likelihood.log_std.requires_grad):
        return
    if (log_std := read_weights(str(model.network.checkpoint)).get(STORED_NOISE)) is None:
        x, y = (part[:VALIDATION_ROWS] for part in data.validation or data.train)
        with OwnGenerators(0):
            network = build_network(model.network, model.shape, 1).to(x)
        means = torch.cat([network(rows) for rows in x.split(model.rows_at_once(len(x)))])
        log_std = ((means[:, 0] - likelihood.scaled(y)).square().mean() + MIN_VARIANCE).log() / 2
    likelihood.log_std.copy_(log_std)


logger = logging.getLogger(__name__)


def scored_fits(
    recipes: Sequence[Recipe],
    shape: Shape,
    data: TrainingData,
    seed: int,
    checkpoints: Sequence[Checkpoint | None],
) -> Iterator[tuple[Fitted | Diverged, float]]:
    """Each recipe's fit, with its validation NLL. That is infinite if it diverged."""
    assert data.validation
    for index, (recipe, checkpoint) in enumerate(zip(recipes, checkpoints, strict=True)):
        try:
            fitted = fit(recipe, shape, data, seed, checkpoint)
        except Diverged as error:
            logger.info("Settings %d of %d: %s", index + 1, len(recipes), error)
            yield error, math.inf
            continue
        nll = validation_nll(fitted.model, data.validation, seed)
        logger.info("Settings %d of %d: validation NLL %.4g", index + 1, len(recipes), nll)
        yield fitted, nll


def fit_best(
    recipes: Sequence[Recipe],
    shape: Shape,
    data: TrainingData,
    seed: int,
    checkpoints: Sequence[Checkpoint | None],
    others: Sequence[Sequence[float]] = (),
) -> Fitted:
    """The fit with the lowest mean validation NLL. A recipe that diverges only loses.

    `others` holds, for each further seed, the NLL of every recipe.
    """
    if len(recipes) == 1:
        return fit(recipes[0], shape, data, seed, checkpoints[0])
    best, nlls = None, [math.inf] * len(recipes)
    failure = Diverged(
        recipes[0].training.steps, "the validation NLL" + " of a tuning seed" * bool(others)
    )
    for index, (outcome, own) in enumerate(scored_fits(recipes, shape, data, seed, checkpoints)):
        nll = fmean([own, *(each[index] for each in others)])
        if isinstance(outcome, Diverged):
            failure = outcome
        elif nll < min(nlls):
            best = outcome
        nlls[index] = nll
    if best is None:
        raise failure
    return replace(best, candidates=ranked_candidates(recipes, nlls, 1 + len(others)))
