"""A small run of made-up results, in the files that real jobs would write."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from checkout import ROOT
from uqflow.core.files import write_json
from uqflow.data.dataset import FINAL, GRID, UNSCORED, Dataset, Facts, save_arrays, save_predictions
from uqflow.data.synthetic import build_synthetic
from uqflow.jobs import ood_baseline
from uqflow.jobs.claims import judge_claims
from uqflow.jobs.exhibits import make_figure, make_table
from uqflow.jobs.records import collect_metrics, record_provenance
from uqflow.jobs.scoring import score, score_attack
from uqflow.metrics.score_files import read_scores, write_scores
from uqflow.papers.exhibits import PAPERS
from uqflow.pipeline import selections, summaries, targets
from uqflow.pipeline.plan import Plan

CLAIMS = yaml.safe_load((ROOT / "config/claims.yaml").read_bytes())
ROWS = 20
E_STEPS = [
    {"round": 0, "objective": -2.0, "divergences": 3, "min_ess": 12.0, "max_r_hat": 1.25},
    {"round": 1, "objective": -1.0, "divergences": 0, "min_ess": 180.0, "max_r_hat": 1.01},
]
IMAGES = {"training": {"steps": 20_000}, "attacks": {"eps": [0.0, 0.5]}}
TOY = {
    "training": {"steps": 10_000},
    "methods": {
        "cdn": {"observation": {"variance": 0.5}, "groups": ["comparison", "ablation"]},
        "ensemble": {"observation": {"variance": "input"}},
    },
}
STUDY = {
    "beyond": True,
    "dataset": {"source": "mnist", "ood": ["notmnist"], "rotations": [90, 0, 180]},
    "methods": {"hybrid": {}, "map": {}},
}
EXPERIMENTS = {
    "hybrid_regression": {
        "dataset": {"source": "sine", "train_size": ROWS},
        "methods": {"hybrid": {}},
    },
    "hybrid_circles": {
        "dataset": {"source": "circles", "train_size": ROWS},
        "methods": {"hybrid": {"options": {"snapshot_rounds": [0]}}, "vi": {}},
    },
    "hybrid_mnist": {"dataset": {"source": "mnist", "ood": ["noise"]}, "methods": {"mcd": {}}},
    "cdn_mnist": IMAGES
    | {
        "dataset": {"source": "mnist", "ood": ["notmnist"], "auxiliary": "fashion"},
        "lambda_sweep": {"values": [1e-4, 1e-5]},
        "methods": {
            "cdn": {
                "options": {"kl_weight": 1e-5},
                "groups": ["comparison", "attacks", "objectives", "stronger_attacks"],
            },
            "cdn_ml10": {"method": "cdn", "groups": ["table", "objectives", "attacks"]},
            "dpn": {},
        },
    },
    "cdn_fashion": IMAGES
    | {
        "dataset": {"source": "fashion", "ood": ["notmnist", "mnist"], "auxiliary": "mnist"},
        "methods": {"cdn": {}, "dpn": {}},
    },
    "cdn_cubic": TOY | {"dataset": {"source": "cubic", "train_size": ROWS}},
    "cdn_hetero": TOY | {"dataset": {"source": "heteroscedastic", "train_size": ROWS}},
    **dict.fromkeys(("beyond_mnist", "beyond_near", "beyond_stochastic", "beyond_lenet"), STUDY),
}


class MadeUpRun:
    """Paths are relative, as in the workflow, so it writes into the working directory."""

    def __init__(self, seeds, experiments=EXPERIMENTS, only=(), more=None, **changes):
        """`changes` names the experiments to keep, and the keys to replace in each."""
        experiments = {name: {"ood_baselines": False} | e for name, e in experiments.items()}
        chosen = {name: experiments[name] | changes[name] for name in changes} or experiments
        config = {"seeds": seeds, "only": only, "experiments": copy.deepcopy(chosen)} | (more or {})
        published = replace(PAPERS, config={"experiments": experiments}, claims=CLAIMS)
        self.plan = Plan(config, published=published)
        self.layout = self.plan.layout

    def write_inputs(self):
        rng = np.random.default_rng(0)
        for name, experiment in selections.whole(
            self.plan, *self.plan.experiments
        ).experiments.items():
            settings = self.plan.experiments[name].dataset
            for path in experiment.datasets.values():
                _dataset(settings, experiment.ood, rng).save(Path(path))
            write_json(Path(self.layout.lambda_choice(name)), {"best": 1e-4})
            for shown in experiment.methods.values():
                for seed in shown.seeds:
                    self._write_model(shown, seed, Path(experiment.datasets[seed]), rng)
        return self

    def score(self, variant, seed):
        layout, run = self.layout, (variant, seed)
        dataset = self.plan.dataset_path(variant.partition("/")[0], seed)
        files = layout.model(*run), layout.predictions(*run), layout.scores(*run)
        score({}, *map(Path, (dataset, *files, layout.curves(*run))))

    def set_scores(self, variant, split, metric, per_seed, attack="", eps=""):
        for seed, value in enumerate(per_seed):
            layout = self.layout
            path = Path(
                layout.attack_scores(variant, seed, attack)
                if attack
                else layout.scores(variant, seed)
            )
            rows = [row | {"value": float(row["value"])} for row in read_scores(path)]
            for row in rows:
                if (row["split"], row["metric"], row["eps"]) == (split, metric, str(eps)):
                    row["value"] = value
            write_scores(path, rows)

    def make(self, name):
        """The target's files, by suffix."""
        exhibit = self.plan.exhibits[name]
        outputs = {path.suffix[1:]: path for path in map(Path, exhibit.files(self.layout, name))}
        make = make_figure if exhibit.kind == "figure" else make_table
        make(summaries.exhibit(self.plan, name), **outputs)
        return outputs

    def judge(self):
        metrics, claims = Path(self.layout.metrics), Path(self.layout.claims)
        collect_metrics(summaries.metrics(self.plan, *self.plan.part()), metrics)
        judge_claims(summaries.paper_claims(self.plan), metrics, claims)
        return claims

    def write_report_inputs(self):
        self.write_inputs().judge()
        for name in targets.exhibits(self.plan):
            self.make(name)
        record_provenance(
            summaries.provenance(self.plan, *self.plan.part()), Path(self.layout.provenance)
        )
        return self

    def _write_model(self, shown, seed, dataset, rng):
        layout, variant = self.layout, shown.id
        if shown.is_baseline:
            scores = Path(layout.scores(variant, seed))
            ood_baseline.run(self.plan.score(variant, seed), dataset, scores)
            return
        recipe = self.plan.variants[variant].settings["recipes"][0]
        history = E_STEPS if shown.method == "hybrid" else [{"step": 1, "loss": 1.0}]
        write_json(Path(layout.model(variant, seed)), {"recipe": recipe, "history": history})
        data, predictions = Dataset.load(dataset), Path(layout.predictions(variant, seed))
        splits = [split for split in data.splits if split not in UNSCORED]
        steps = (FINAL, *map(str, recipe["options"].get("snapshot_rounds", ())))
        save_predictions(
            predictions,
            {step: {split: _summaries(data, split, rng) for split in splits} for step in steps},
        )
        self.score(variant, seed)
        for attack in shown.attacks:
            attacked = Path(layout.attacked(variant, seed, attack))
            eps = self.plan.experiments[self.plan.variants[variant].experiment].attacks.eps
            log_probs = np.log(rng.dirichlet(np.ones(10), (len(eps), ROWS)))
            save_arrays(attacked, {"eps": eps, "log_probs": log_probs, "labels": data.y("test")})
            scores = Path(layout.attack_scores(variant, seed, attack))
            score_attack({"attack": attack}, attacked, scores)
        if shown.method == "hybrid":
            chain = E_STEPS[-1] | dict(zip(("mean", "std", "ess"), rng.random((3, 5)), strict=True))
            moments = {f"{e}/{key}": chain[key] for e in ("compiled", "pyro") for key in chain}
            save_arrays(Path(layout.sampler_moments(variant, seed)), moments)
            write_json(Path(layout.sampler_seconds(variant, seed)), {"compiled": 0.5, "pyro": 60})


def _dataset(settings, ood, rng):
    if settings.task == "regression":
        return build_synthetic(settings, rng)
    rotated = (f"rotated_{angle}" for angle in getattr(settings, "rotations", ()))
    labelled = ("train", "validation", "test", *rotated)
    arrays = {f"x/{split}": np.zeros((ROWS, 1)) for split in (*labelled, *ood)}
    for split in labelled:
        arrays[f"y/{split}"] = np.arange(ROWS) % settings.outputs
    if settings.source == "circles":
        axis = np.linspace(-3, 3, 5)
        plane = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
        arrays |= {"x/grid": plane, f"plot/{GRID}": plane, "plot/train": rng.random((ROWS, 2))}
    return Dataset(Facts("classification", settings.outputs, ood), arrays)


def _summaries(data, split, rng):
    rows = len(data.x(split))
    if data.facts.task == "regression":
        names = ("mean", "std", "noise_std", "log_density", "cdf", "crps")
        return {name: rng.random(rows) for name in names}
    log_probs = np.log(rng.dirichlet(np.ones(data.facts.classes), rows))
    stds = {name: rng.random(rows) for name in ("aleatoric", "logit_std", "prob_std")}
    return stds | {"log_probs": log_probs}
