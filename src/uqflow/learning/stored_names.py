"""How a saved model names its classes. Built-in ones go by their ids, so that files can move."""

from collections.abc import Mapping
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import NETWORKS
from uqflow.learning.recipe import Recipe

MODELS = {name: record.model for name, record in NETWORKS.items()}


def stored_name(reference: str, built_in: Mapping[str, str]) -> str:
    return next((name for name, own in built_in.items() if own == reference), reference)


def reference_of(name: str, built_in: Mapping[str, str]) -> str:
    if ":" not in name and name not in built_in:
        raise UqflowError(f"This model's method, {name!r}, is unknown here. Upgrade uqflow.")
    return built_in.get(name, name)


def stored_recipe(recipe: Recipe) -> dict[str, Any]:
    name = stored_name(recipe.implementation, MODELS)
    return recipe.model_dump(mode="json") | {"implementation": name}


def restored_recipe(stored: dict[str, Any]) -> Recipe:
    return Recipe(**stored | {"implementation": reference_of(stored["implementation"], MODELS)})
