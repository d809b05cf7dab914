"""From a recipe and data to a fitted model."""

from dataclasses import dataclass

from torch import Tensor

from uqflow.errors import UqflowError
from uqflow.lazy import resolve
from uqflow.methods.contract import Model
from uqflow.recipe import Recipe, Shape
from uqflow.seeds import derive_seed
from uqflow.training.checkpoint import Checkpoint
from uqflow.training.noise import seeded
from uqflow.training.session import Diverged, Session, TrainingData


@dataclass(frozen=True)
class Fitted:
    model: Model
    recipe: Recipe
    history: list[dict[str, float]]
    snapshots: dict[str, Tensor]
    """Earlier states of the model, under keys of the form `<step>/<tensor>`."""


def build(recipe: Recipe, shape: Shape, seed: int = 0) -> Model:
    """An untrained model. It starts on the CPU, so its first weights are alike on any device."""
    method = resolve(recipe.implementation)
    if not (isinstance(method, type) and issubclass(method, Model)):
        raise UqflowError(f"{recipe.implementation} must be a subclass of uqflow's Model.")
    options = method.Options.for_task(shape.task, recipe.options)
    with seeded(derive_seed(seed, "start")):
        return method(shape, recipe.network, recipe.observation, options)


def fit(
    recipe: Recipe,
    shape: Shape,
    data: TrainingData,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    model = build(recipe, shape, seed).to(data.train.x.device, data.train.x.dtype)
    model.likelihood.adapt(data.train.y)
    session = Session(data, recipe.training, seed, checkpoint)
    model.fit(session)
    # The loss is checked before each update, so the last update could still have broken a weight.
    for name, tensor in model.state_dict().items():
        if not tensor.isfinite().all():
            raise Diverged(recipe.training.steps, name)
    return Fitted(model, recipe, session.history, session.snapshots)
