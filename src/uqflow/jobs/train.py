import hashlib
import json
from pathlib import Path
from typing import Any

from uqflow.data.dataset import Dataset
from uqflow.files import sha256
from uqflow.recipe import Recipe, Shape
from uqflow.store import save_model
from uqflow.training.checkpoint import Checkpoint
from uqflow.training.device import claim_process
from uqflow.training.fit import fit
from uqflow.training.session import TrainingData
from uqflow.training.tensors import inputs, labelled


def run(spec: dict[str, Any], dataset: Path, model: Path) -> None:
    device = claim_process(spec["device"])
    source = Dataset.load(dataset)
    data = TrainingData(
        labelled(source, "train", device),
        labelled(source, "validation", device),
        inputs(source, "auxiliary", device) if spec["auxiliary"] else None,
        source.facts.bounds,
    )
    facts = source.facts
    shape = Shape(task=facts.task, inputs=data.train.x.shape[1], classes=facts.classes)

    identity = json.dumps([spec, sha256(dataset), device.type], sort_keys=True)
    # Snakemake deletes a failed job's outputs, so the checkpoint is not declared as one.
    checkpoint = Checkpoint(
        model.parent / "checkpoint", hashlib.sha256(identity.encode()).hexdigest()
    )
    save_model(fit(Recipe(**spec["recipe"]), shape, data, spec["seed"], checkpoint), model.parent)
    checkpoint.path.unlink(missing_ok=True)
