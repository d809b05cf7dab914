"""Why a CDN trained on Fashion-MNIST is sure of notMNIST, and whether a shortcut is to blame.

    snakemake --cores 1 results/paper/models/cdn_fashion/cdn/0/model.json
    python benchmarks/fashion_confidence.py

The same weights predict the same images three ways: as usual, with an explicit weight matrix for
every draw, and in double precision without the cap on variances.
"""

import copy
from pathlib import Path
from unittest import mock

import pandas as pd
import torch

from cdn_explicit import ExplicitLayer
from uqflow.core.layout import SHARED, Layout
from uqflow.data.dataset import Dataset
from uqflow.learning.contract import Model
from uqflow.learning.stored_networks import load_model
from uqflow.learning.training.noise import Noise
from uqflow.methods import cdn
from uqflow.metrics import ood_auroc

IMAGES, DRAWS = 300, 50
LAYOUT = Layout("results/paper")


@torch.no_grad()
def measured(model: Model, x: torch.Tensor) -> dict[str, torch.Tensor]:
    noise = Noise(0, dtype=x.dtype)
    logits = torch.cat([model.draw(rows, DRAWS, noise) for rows in x.split(10)], 1)
    logits = logits - logits.mean(-1, keepdim=True)
    first, second = logits.mean(0).topk(2).values.T
    return {
        "confidence": logits.softmax(-1).mean(0).amax(1),
        "noise": logits.std(0).mean(1),
        "lead": first - second,
    }


def row(way: str, model: Model, test: torch.Tensor, letters: torch.Tensor) -> dict[str, object]:
    inside, outside = measured(model, test), measured(model, letters)
    return {
        "way": way,
        "auroc": ood_auroc(inside["confidence"].numpy(), outside["confidence"].numpy()),
        "auroc_noise": ood_auroc(-inside["noise"].numpy(), -outside["noise"].numpy()),
        **{f"median_{key}_in": inside[key].median().item() for key in ("noise", "lead")},
        **{f"median_{key}_out": outside[key].median().item() for key in ("noise", "lead")},
    }


if __name__ == "__main__":
    dataset = Dataset.load(Path(LAYOUT.dataset("cdn_fashion", SHARED)))
    images = [torch.as_tensor(dataset.x(split)) for split in ("test", "notmnist")]
    images = [x[:: len(x) // IMAGES][:IMAGES] for x in images]
    usual = load_model(Path(LAYOUT.model("cdn_fashion/cdn", 0)).parent).model
    explicit = copy.deepcopy(usual)
    for layer in explicit.layers:
        layer.__class__ = ExplicitLayer
    rows = [row("as usual", usual, *images), row("explicit weights", explicit, *images)]
    with mock.patch.object(cdn, "MAX_LOG_VARIANCE", torch.inf):
        rows.append(row("no cap", usual.double(), *(x.double() for x in images)))
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format))
