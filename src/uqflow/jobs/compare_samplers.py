"""A trained HybridBNN's last E-step, run again by each NUTS engine until its weights converge."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_json
from uqflow.core.progress import track
from uqflow.core.seeds import derive_seed
from uqflow.data.dataset import Dataset, save_arrays
from uqflow.learning.sampling.chain import diagnose, effective_sizes
from uqflow.learning.sampling.engines import ENGINES
from uqflow.learning.sampling.last_layer import whiten
from uqflow.learning.stored_networks import load_model
from uqflow.learning.training.device import claim_process
from uqflow.learning.training.session import labelled
from uqflow.methods.hybrid import HybridBnn


def run(spec: dict[str, Any], dataset: Path, model: Path, moments: Path, seconds: Path) -> None:
    hybrid = load_model(model.parent).model
    assert isinstance(hybrid, HybridBnn)
    if hybrid.chosen is not None:
        raise UqflowError(
            "audit_sampler compares the samplers of an output layer, and this entry samples other "
            "weights. Take it out of the group `comparison`, or move it to another experiment."
        )
    train = labelled(Dataset.load(dataset), "train", claim_process("cpu"))
    layer = hybrid.subspace(hybrid.last_layer(train)).layer
    whitening = whiten(layer)
    arrays: dict[str, np.ndarray] = {}
    times = {}
    for name in track(("compiled", "pyro"), "engine"):
        engine = ENGINES[name]
        if name == "compiled":
            engine(layer, whitening, 1, 1, 0)  # Compiling is not sampling.
        effort, seed = hybrid.last_effort(), derive_seed(spec["seed"], name)
        for _ in range(hybrid.options.retries + 1):
            started = time.process_time()
            warmup, transitions, depth, acceptance = effort
            chain = engine(layer, whitening, warmup, transitions, seed, depth, acceptance)
            times[name] = time.process_time() - started
            if effort == (effort := effort.raised(diagnose(chain))):
                break
        draws = chain.draws.flatten(1)
        arrays |= {
            f"{name}/mean": draws.mean(0).numpy(),
            f"{name}/std": draws.std(0).numpy(),
            f"{name}/transitions": np.array(transitions),
            f"{name}/ess": effective_sizes(chain.draws),
        } | {f"{name}/{key}": np.array(value) for key, value in diagnose(chain).items()}
    save_arrays(moments, arrays)
    # Times differ between runs, so they stay out of the files that must not.
    write_json(seconds, times)
