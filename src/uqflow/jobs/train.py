import hashlib
import json
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from uqflow.core.files import read_json, sha256
from uqflow.data.dataset import Dataset
from uqflow.learning.recipe import Network, Recipe, Shape
from uqflow.learning.store import WEIGHTS
from uqflow.learning.stored_networks import restored_recipe, save_model
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.device import claim_process
from uqflow.learning.training.fit import fit_best, scored_fits
from uqflow.learning.training.session import TrainingData, inputs, labelled
from uqflow.pipeline.edits import EditedError, untouched

logger = logging.getLogger(__name__)


class Trial(NamedTuple):
    """What one seed fits its candidates with."""

    recipes: list[Recipe]
    shape: Shape
    data: TrainingData
    seed: int
    checkpoints: list[Checkpoint]


def run(spec: dict[str, Any], dataset: Path, model: Path) -> None:
    tuned = read_json(spec["tuned"][0]) if spec["tuned"] else None
    recipes = [tuned["recipe"]] if tuned else spec["recipes"]
    trial = partial(_trial, spec, recipes, claim_process(spec["device"]))
    own = trial(model.with_name("checkpoint"), spec["seed"], dataset, *spec["start"])
    if not spec["start"]:
        _warn_of_start(own.recipes[0], own.shape, spec["scaled"])
    with untouched([*map(Path, spec["checkpoints"])]):
        for path, planned in spec["checkpoints"].items():
            if sha256(Path(path)) != planned:
                raise EditedError(path)
        others = []
        further = zip(spec["other_seeds"], spec["other_inputs"], strict=True)
        for number, (seed, files) in enumerate(further, 1):
            logger.info("Trying the settings with seed %d, ahead of seed 0", number)
            fits = scored_fits(*trial(model.with_name(f"checkpoint_seed{number}_"), seed, *files))
            others.append([nll for _, nll in fits])
        fitted = fit_best(*own, others)
    if tuned:
        fitted = replace(fitted, candidates=tuned["candidates"])
    # An entry of this name may have been no network, and have left one.
    model.with_name("predictor.json").unlink(missing_ok=True)
    save_model(fitted, model.parent)
    for checkpoint in model.parent.glob("checkpoint*"):
        checkpoint.unlink()


def _trial(
    spec: dict[str, Any],
    recipes: list[dict[str, Any]],
    device: torch.device,
    checkpoint: Path,
    seed: int,
    dataset: str | Path,
    *starts: str,
) -> Trial:
    source = Dataset.load(Path(dataset))
    data = TrainingData(
        labelled(source, "train", device),
        labelled(source, "validation", device) if source.has_targets("validation") else None,
        inputs(source, "auxiliary", device) if spec["auxiliary"] else None,
        source.facts.bounds,
    )
    facts, x = source.facts, data.train.x
    shape = Shape(
        task=facts.task,
        inputs=x.shape[1],
        classes=facts.classes,
        image_shape=facts.image_shape,
        whole_numbers=not spec["scaled"] and x.equal(x.round()),
    )

    given = [spec, recipes, sha256(Path(dataset)), device.type]
    for start in map(Path, starts):
        given.append((trained := read_json(start))["weights_sha256"])
        recipes = [_started(each, trained["recipe"], start.with_name(WEIGHTS)) for each in recipes]
    identity = hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()
    # Snakemake deletes a failed job's outputs, so checkpoints are not declared as such.
    checkpoints = [
        Checkpoint(Path(f"{checkpoint}{index or ''}"), identity) for index in range(len(recipes))
    ]
    return Trial([*map(restored_recipe, recipes)], shape, data, seed, checkpoints)


def _started(recipe: dict[str, Any], trained: dict[str, Any], weights: Path) -> dict[str, Any]:
    """With the network that another entry trained, whose grid may have chosen its shape."""
    network = Network(**trained["network"]).as_module() | {"checkpoint": str(weights)}
    return recipe | {"network": recipe["network"] | network, "observation": trained["observation"]}


def _warn_of_start(recipe: Recipe, shape: Shape, scaled: bool) -> None:
    """Nothing in a file of weights says what it was trained on."""
    if not (path := recipe.network.checkpoint):
        if not recipe.training.steps:
            logger.warning("With 0 steps and no checkpoint, the module keeps its first weights")
        return
    if scaled and not shape.image_shape:
        logger.warning("%s gets scaled inputs. If it learnt others, set dataset.scale: false", path)
    if shape.task == "regression" and recipe.observation.standardize:
        logger.warning(
            "The outputs of %s are taken for standardised targets. If they are in the target's "
            "units, set observation.standardize and dataset.scale to false",
            path,
        )
