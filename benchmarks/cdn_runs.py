"""Why one CDN trained on MNIST doubts notMNIST more than another does.

    snakemake --cores 8 cdn_table1 --configfile config/thorough.yaml --config 'only=[cdn]'
    python benchmarks/cdn_runs.py [ENTRY]

It prints a row for each trained seed of the entry, which is `cdn` unless given.

    mmc         MMC-out
    noise_*     the first layer's STD over its mean, as a median over digits or letters
    active_*    the length of the first hypernetwork's hidden state, likewise
    one_unit    the share of that state's square, over the letters, that a single unit holds
    silenced    MMC-out with that hypernetwork's hidden state set to zero
    favourite   the largest class share when the first layer's weights come from the prior
"""

import copy
import sys
from pathlib import Path

import pandas as pd
import torch

from uqflow.core.layout import SHARED, Layout
from uqflow.data.dataset import Dataset
from uqflow.learning.stored_networks import load_model
from uqflow.learning.training.noise import Noise
from uqflow.methods.cdn import CompoundDensityNetwork

IMAGES, DRAWS = 1000, 100
LAYOUT = Layout("results/paper")


def mmc(model: CompoundDensityNetwork, x: torch.Tensor) -> float:
    return model.draw(x, DRAWS, Noise(0)).softmax(-1).mean(0).amax(1).mean().item()


@torch.no_grad()
def measured(model: CompoundDensityNetwork, images: dict[str, torch.Tensor]) -> dict[str, float]:
    first, row = model.layers[0], {"mmc": mmc(model, images["letters"])}
    states = {kind: first.trunk(x).relu() for kind, x in images.items()}
    for kind, x in images.items():
        h = first.draw(x, DRAWS, Noise(0))
        row[f"noise_{kind}"] = (h.std(0).norm(dim=1) / h.mean(0).norm(dim=1)).median().item()
        row[f"active_{kind}"] = states[kind].norm(dim=1).median().item()
    squares = states["letters"].square().sum(0)
    silenced = copy.deepcopy(model)
    silenced.layers[0].trunk.bias.fill_(-1e9)
    return row | {
        "one_unit": (squares.max() / squares.sum()).item(),
        "silenced": mmc(silenced, images["letters"]),
        "favourite": model.log_shares_under_prior(images["digits"], Noise(0)).max().exp().item(),
    }


if __name__ == "__main__":
    entry = sys.argv[1] if sys.argv[1:] else "cdn"
    dataset = Dataset.load(Path(LAYOUT.dataset("cdn_mnist", SHARED)))
    splits = {"digits": dataset.x("validation"), "letters": dataset.x("notmnist")}
    images = {kind: torch.as_tensor(x[:: len(x) // IMAGES][:IMAGES]) for kind, x in splits.items()}
    models = Path().glob(LAYOUT.model(f"cdn_mnist/{entry}", "*"))
    rows = {
        int(path.parent.name): measured(load_model(path.parent).model, images) for path in models
    }
    if not rows:
        sys.exit(f"Error: {LAYOUT.root} has no model of cdn_mnist/{entry}. Train some first.")
    table = pd.DataFrame.from_dict(rows, orient="index").sort_values("mmc")
    summary = table.agg(["median", "mean", "std"])
    summary.loc["correlation with mmc"] = table.corr()["mmc"]
    print(pd.concat([table, summary]).to_string(float_format="{:.2f}".format))
