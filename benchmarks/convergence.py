"""Whether the output layer's sampler converges at 2,000 to 10,000 weights.

    python benchmarks/convergence.py

It trains on the offline stand-in digits, and exits with an error if any last E-step falls short.
A fit judges each held-out row by its label alone. This judges every class's probability too.
"""

import sys
from functools import partial

import torch

from harness import timed
from uqflow.data.image_sets.stand_ins import digits
from uqflow.learning.catalog import BUILT_IN
from uqflow.learning.recipe import Network, Observation, Recipe, Shape, Training
from uqflow.learning.sampling.chain import MarkovChain, diagnose, has_converged
from uqflow.learning.training.fit import fit
from uqflow.learning.training.session import Batch, TrainingData
from uqflow.methods.hybrid_em import MONITORED_ROWS, MonteCarloEm

ROWS, CLASSES, CHAINS = 1000, 10, 2
OPTIONS = {"m_steps": 150, "round_warmup": 10, "round_draws": 10, "max_tree_depth": 6}
LAST_E_STEP = {"chains": CHAINS, "warmup": 50, "draws": 300}
LAYERS = (("hybrid", 200, {}), ("hybrid", 499, {}), ("hybrid_gp", 100, {"features": 1000}))
"""Each one's method, hidden units and further options."""


def main() -> None:
    torch.set_num_threads(1)
    images = {name: torch.from_numpy(array) for name, array in digits().items()}
    train, held_out = (
        Batch(images[f"x/{split}"][:rows] / 255, images[f"y/{split}"][:rows].long())
        for split, rows in (("train", ROWS), ("test", MONITORED_ROWS))
    )
    shape = Shape(task="classification", inputs=784, classes=CLASSES)

    print("| Method | Weights | ESS | R-hat | Divergences | CPU seconds of the fit |")
    print("|---|---:|---:|---:|---:|---:|")
    misses = 0
    for method, width, options in LAYERS:
        recipe = Recipe(
            method=method,
            implementation=BUILT_IN[method].model,
            options=OPTIONS | LAST_E_STEP | options,
            network=Network(hidden=(width,)),
            training=Training(steps=300, batch_size=100, learning_rate=0.001),
            observation=Observation(),
        )
        fitted, seconds = timed(partial(fit, recipe, shape, TrainingData(train, held_out), 0))
        model, by_label = fitted.model, fitted.history[-1]
        assert isinstance(model, MonteCarloEm)
        with torch.no_grad():
            log_probs = model.outputs(held_out.x, model.posterior).double().log_softmax(-1)
        by_class = diagnose(*(MarkovChain(log_probs[chain::CHAINS], 0) for chain in range(CHAINS)))
        ess = min(by_label["min_ess"], by_class["min_ess"])
        r_hat = max(by_label["max_r_hat"], by_class["max_r_hat"])
        print(
            f"| `{method}` | {model.posterior[0].numel():,} | {ess:.0f} | {r_hat:.3f} | "
            f"{by_label['divergences']} | {seconds:.0f} |",
            flush=True,
        )
        misses += not has_converged({"min_ess": ess, "max_r_hat": r_hat})
    if misses:
        sys.exit(f"{misses} of the layers did not converge.")


if __name__ == "__main__":
    main()
