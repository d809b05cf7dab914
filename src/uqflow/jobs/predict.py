from pathlib import Path
from typing import Any

import numpy as np
import torch

from uqflow.core.seeds import derive_seed
from uqflow.data.dataset import FINAL, GRID, UNSCORED, Dataset, Predictions, save_predictions
from uqflow.learning.prediction import predict
from uqflow.learning.stored_networks import load_model
from uqflow.learning.training.checkpoint import under
from uqflow.learning.training.device import claim_process, move
from uqflow.learning.training.session import inputs


def run(spec: dict[str, Any], dataset: Path, model: Path, predictions: Path) -> None:
    device = claim_process(spec["device"])
    data, fitted = Dataset.load(dataset), load_model(model.parent)
    move(fitted.model, device)
    snapshots = sorted({key.partition("/")[0] for key in fitted.snapshots}, key=int)

    def summarize(split: str) -> dict[str, np.ndarray]:
        x = inputs(data, split, device)
        y = torch.from_numpy(data.y(split)).to(device) if data.has_targets(split) else None
        seed = derive_seed(spec["seed"], split)
        detects = split in ("test", *data.facts.ood)
        # The same draws at every grid point give smooth curves and maps.
        return predict(fitted.model, x, y, spec["draws"], seed, split == GRID, detects)

    results: Predictions = {}
    for step in (FINAL, *snapshots):
        if step != FINAL:
            fitted.model.load_state_dict(under(step, fitted.snapshots))
        results[step] = {split: summarize(split) for split in data.splits if split not in UNSCORED}
    save_predictions(predictions, results)
