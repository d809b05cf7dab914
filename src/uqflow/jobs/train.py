import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from uqflow.core.files import read_json, sha256
from uqflow.data.dataset import Dataset
from uqflow.learning.recipe import Shape
from uqflow.learning.stored_networks import restored_recipe, save_model
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.device import claim_process
from uqflow.learning.training.fit import fit_best
from uqflow.learning.training.session import TrainingData, inputs, labelled


def run(spec: dict[str, Any], dataset: Path, model: Path) -> None:
    device = claim_process(spec["device"])
    source = Dataset.load(dataset)
    data = TrainingData(
        labelled(source, "train", device),
        labelled(source, "validation", device) if source.has_targets("validation") else None,
        inputs(source, "auxiliary", device) if spec["auxiliary"] else None,
        source.facts.bounds,
    )
    facts = source.facts
    shape = Shape(task=facts.task, inputs=data.train.x.shape[1], classes=facts.classes)

    tuned = read_json(spec["tuned"][0]) if spec["tuned"] else None
    recipes = [tuned["recipe"]] if tuned else spec["recipes"]
    inputs_and_settings = json.dumps([spec, recipes, sha256(dataset), device.type], sort_keys=True)
    identity = hashlib.sha256(inputs_and_settings.encode()).hexdigest()
    # Snakemake deletes a failed job's outputs, so checkpoints are not declared as such.
    checkpoints = [
        Checkpoint(model.with_name(f"checkpoint{index or ''}"), identity)
        for index in range(len(recipes))
    ]
    fitted = fit_best([*map(restored_recipe, recipes)], shape, data, spec["seed"], checkpoints)
    if tuned:
        fitted = replace(fitted, candidates=tuned["candidates"])
    # An entry of this name may have been no network, and have left one.
    model.with_name("predictor.json").unlink(missing_ok=True)
    save_model(fitted, model.parent)
    for checkpoint in checkpoints:
        checkpoint.path.unlink(missing_ok=True)
