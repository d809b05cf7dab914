from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uqflow.data.dataset import Dataset, save_arrays
from uqflow.learning.attacks import Attacker
from uqflow.learning.recipe import Attacks
from uqflow.learning.stored_networks import load_model
from uqflow.learning.training.device import claim_process, move
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import labelled


def run(spec: dict[str, Any], dataset: Path, model: Path, attacked: Path) -> None:
    device = claim_process(spec["device"])
    data, settings = Dataset.load(dataset), Attacks(**spec["settings"])
    x, y = (part[: settings.images] for part in labelled(data, "test", device))
    victim = move(load_model(model.parent).model, device).requires_grad_(False)
    bounds = data.facts.bounds or (-np.inf, np.inf)
    attacker = Attacker(victim, settings, bounds, spec["draws"], Noise(spec["seed"], device))
    eps, log_probs = settings.eps, attacker.run(spec["attack"], x, y).cpu().numpy()
    if spec["attack"] == "pgd" and (small := settings.small_eps):
        # These run last, so that they leave the other radii their random numbers.
        gentler = replace(attacker, settings=settings.model_copy(update={"eps": small}))
        eps = (*small, *eps)
        log_probs = np.concatenate([gentler.run("pgd", x, y).cpu().numpy(), log_probs])
    save_arrays(attacked, {"eps": np.array(eps), "log_probs": log_probs, "labels": y.cpu().numpy()})
