"""Models on disk: safetensors weights beside a JSON description. Never pickle."""

import hashlib
import json
from pathlib import Path

import safetensors.torch

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_bytes, write_json
from uqflow.core.foreign_code import distrust, no_foreign_code
from uqflow.learning.recipe import Shape
from uqflow.learning.stored_names import restored_recipe, stored_recipe
from uqflow.learning.training.checkpoint import portable, prefixed, under
from uqflow.learning.training.fit import Fitted, build

FORMAT = 2
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"


def save_model(fitted: Fitted, folder: Path) -> None:
    tensors = prefixed("model", fitted.model.state_dict()) | prefixed("snapshots", fitted.snapshots)
    weights = safetensors.torch.save(portable(tensors))
    write_bytes(folder / WEIGHTS, weights)
    description = {
        "format": FORMAT,
        "recipe": stored_recipe(fitted.recipe),
        "shape": fitted.model.shape.model_dump(),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "history": fitted.history,
        "candidates": fitted.candidates,
    }
    write_json(folder / DESCRIPTION, description)


def load_model(folder: Path) -> Fitted:
    """Load a model onto the CPU, wherever it was trained."""
    distrust(folder)
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["format"] > FORMAT:
            raise UqflowError(
                f"The model in {folder} has format {description['format']}, and this uqflow reads "
                f"formats up to {FORMAT}. Upgrade uqflow."
            )
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} does not match its recorded checksum")
        tensors = safetensors.torch.load(weights)
        recipe = restored_recipe(description["recipe"])
        with no_foreign_code():
            model = build(recipe, Shape(**description["shape"]))
        model.load_state_dict(under("model", tensors))
        snapshots, candidates = under("snapshots", tensors), description.get("candidates", ())
        return Fitted(model, recipe, description["history"], snapshots, candidates)
    except UqflowError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise UqflowError(
            f"The model in {folder} is missing or corrupt ({error}). "
            "Copy the whole folder again, or train it again."
        ) from error
