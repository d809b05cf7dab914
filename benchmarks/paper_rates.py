"""Why the HybridBNN paper's learning rates leave models at chance, under other readings of it.

    python benchmarks/paper_rates.py [EXPERIMENT ...]

Every model has the paper's rate and the full N(0, 1) prior, and each row changes one thing. It
prints the accuracy on validation rows, or in regression the R^2, and the share of the last hidden
layer's units that are zero on every training row. Seed 100 is one that no result uses.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import yaml

from uqflow.core.layout import Layout
from uqflow.data.dataset import Dataset
from uqflow.data.settings import Images
from uqflow.jobs import build_images, build_synthetic
from uqflow.learning.recipe import Recipe, Shape
from uqflow.learning.training.fit import build
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Diverged, Session, TrainingData, labelled
from uqflow.pipeline.plan import Plan

SEED = 100
RATES = {
    "hybrid_regression": {"vi": 0.01, "mcd": 0.1},
    "hybrid_circles": {"vi": 0.01, "mcd": 0.1},
    "hybrid_mnist": {"hybrid": 0.1, "vi": 0.1},
}
BRIEF = {"draws": 50, "thinning": 1, "warmup": 100, "retries": 0, "max_tree_depth": 6}
READINGS = ("as we read it", "two layers", "SGD", "start from the prior", "no prior")


def read_as(recipe: Recipe, rate: float, reading: str) -> Recipe:
    training, hidden = {"learning_rate": rate}, recipe.network.hidden
    options = {"hybrid": BRIEF, "vi": {"kl_weight": 1}, "mcd": {"weight_decay": None}}
    if reading == "no prior":
        options |= {"vi": {"kl_weight": 1e-9}, "mcd": {"weight_decay": 0}}
    if reading == "SGD":
        # Ours has a momentum of 0.9, which makes its steps ten times those of plain SGD.
        training = {"learning_rate": rate / 10, "optimizer": "sgd"}
    if recipe.method != "hybrid":
        training["steps"] = 2000
    changes = {
        "options": recipe.options | options[recipe.method],
        "training": recipe.training.model_copy(update=training),
        "network": recipe.network.model_copy(
            update={"hidden": hidden[1:] if reading == "two layers" else hidden}
        ),
    }
    return recipe.model_copy(update=changes)


def outcome(recipe: Recipe, dataset: Dataset, from_prior: bool) -> str:
    train, validation = (labelled(dataset, s, torch.device("cpu")) for s in ("train", "validation"))
    facts = dataset.facts
    model = build(recipe, Shape(task=facts.task, inputs=train.x.shape[1], classes=facts.classes))
    model.likelihood.adapt(train.y)
    for name, weights in model.named_parameters() if from_prior else ():
        if "log_std" not in name:
            weights.data.copy_(Noise(SEED + weights.numel()).normal(*weights.shape))
    try:
        model.fit(Session(TrainingData(train, validation), recipe.training, SEED))
    except Diverged:
        return "diverged"
    except Exception as error:
        return str(error)[:40]
    with torch.no_grad():
        draws = model.draw(validation.x[:1000], 30, Noise(SEED))
        y = validation.y[:1000]
        if facts.task == "regression":
            return f"R^2 {1 - (draws.mean(0)[:, 0] - y).square().mean() / y.var():.2f}"
        accuracy = (draws.softmax(-1).mean(0).argmax(1) == y).float().mean()
        if recipe.method != "hybrid":
            return f"accuracy {accuracy:.2f}"
        dead = (model.features(train.x) == 0).all(0).float().mean()
        return f"accuracy {accuracy:.2f}, dead {dead:.0%}"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        plan = Plan(yaml.safe_load(Path("config/config.yaml").read_text()), Layout(scratch))
        for name in sys.argv[1:] or RATES:
            path, spec = Path(scratch, "data.npz"), plan.dataset(name, str(SEED))
            if isinstance(plan.experiments[name].dataset, Images):
                build_images.run(spec, path, plan.data_dir, Path(plan.download_folder))
            else:
                build_synthetic.run(spec, path)
            for method, rate in RATES[name].items():
                for reading in READINGS[: -1 if method == "hybrid" else None]:
                    recipe = read_as(plan.entries[name][method].recipe, rate, reading)
                    found = outcome(recipe, Dataset.load(path), reading == "start from the prior")
                    print(f"{name:18} {method:7} {reading:21} {found}", flush=True)
