"""A fitted network, as a member of the model store."""

from pathlib import Path
from typing import Any

import torch

from uqflow.learning import store
from uqflow.learning.catalog import NETWORKS
from uqflow.learning.contract import Model
from uqflow.learning.recipe import Recipe, Shape
from uqflow.learning.store import SNAPSHOTS, StoredMember
from uqflow.learning.training.checkpoint import portable
from uqflow.learning.training.fit import Fitted, build

MODELS = {name: record.model for name, record in NETWORKS.items()}


def restored_recipe(stored: dict[str, Any]) -> Recipe:
    reference = store.reference_of(stored["implementation"], MODELS)
    return Recipe(**stored | {"implementation": reference})


def as_stored(fitted: Fitted) -> StoredMember:
    name = store.stored_name(fitted.recipe.implementation, MODELS)
    recipe = fitted.recipe.model_dump(mode="json") | {"implementation": name}
    return StoredMember(
        store.network_facts(recipe, fitted.model.shape.model_dump(), fitted.history),
        _arrays(fitted.model.state_dict()),
    )


def restored_model(settings: dict[str, Any], arrays: dict[str, Any]) -> Model:
    recipe = restored_recipe(settings["recipes"][0])
    # The arrays hold all its weights, so the file that they started from is never read.
    network = recipe.network.model_copy(update={"checkpoint": None})
    model = build(recipe.model_copy(update={"network": network}), Shape(**settings["shape"]))
    model.load_state_dict({k: torch.tensor(v) for k, v in arrays.items() if k[0] != "@"})
    return model


def save_model(fitted: Fitted, folder: Path) -> None:
    facts, arrays = as_stored(fitted)
    arrays |= {SNAPSHOTS + name: values for name, values in _arrays(fitted.snapshots).items()}
    recipe, members = facts["settings"]["recipes"][0], [StoredMember(facts, arrays)]
    store.save(folder, members, recipe=recipe, history=fitted.history, candidates=fitted.candidates)


def load_model(folder: Path) -> Fitted:
    """Load a study's network onto the CPU, wherever it was trained."""
    with store.opened(folder) as ([(facts, arrays)], description):
        return Fitted(
            restored_model(facts["settings"], arrays),
            restored_recipe(facts["settings"]["recipes"][0]),
            description["history"],
            {name: torch.tensor(v) for name, v in store.under(SNAPSHOTS, arrays).items()},
            description.get("candidates", ()),
        )


def _arrays(tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in portable(tensors).items()}
