"""Telling whether a recorded entry would still come out the same, without running it again.

An entry is recorded with its settings and its probe: the numbers that a few steps of training,
prediction and attack give on small offline data. A refactor leaves both alone.
"""

import math
from collections.abc import Iterator
from typing import Any

from uqflow.data.image_sets.sources import IMAGE_SETS
from uqflow.data.settings import Images
from uqflow.learning.entry import Entry
from uqflow.pipeline.config import base_of
from uqflow.pipeline.plan import Plan

STEPS, DRAWS, ROWS, TRAINING_ROWS = 8, 4, 40, 400
EPS = 0.1
ATTACKS = {"images": 8, "eps": [EPS], "pgd_steps": 2, "pgd_draws": 2}
SMOOTH_METRICS = ("nll", "entropy", "epistemic", "logit_std", "rmse", "std", "noise_std", "crps")
"""Metrics that count or rank can jump with the rounding, so they are probed on fixed numbers."""
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 2e-4, 1e-6

Probe = dict[str, float]


def settings_of(plan: Plan, variant: Entry, non_default: bool = False) -> dict[str, Any]:
    """All that the config and the catalog say about an entry's results, under dotted keys."""
    experiment = plan.experiments[variant.experiment]
    parts: dict[str, Any] = {"dataset": experiment.dataset, "attacks": experiment.attacks}
    # Left out at 1, which is what a recording without the key had.
    plain: dict[str, Any] = {"tuning_seeds": n} if (n := plan.tuning_seeds(variant)) > 1 else {}
    for index, recipe in enumerate(variant.recipes):
        prefix = f"alternatives.{index}." if index else ""
        if not variant.is_network:
            plain[f"{prefix}options"] = recipe.options
            continue
        parts[f"{prefix}options"] = variant.record.options(**recipe.options)
        parts |= {prefix + k: getattr(recipe, k) for k in ("network", "training", "observation")}
    return {"method": variant.method, "draws": variant.settings.get("draws"), **plain} | {
        f"{name}.{key}": value
        for name, part in parts.items()
        if part
        for key, value in part.model_dump(mode="json", exclude_defaults=non_default).items()
    }


def changed_settings(recorded: dict[str, Any], plan: Plan, variant: Entry) -> list[str]:
    """A setting that was added later changes nothing while it is left at its default."""
    now = settings_of(plan, variant)
    added = settings_of(plan, variant, non_default=True).keys() - recorded.keys()
    return [key for key in recorded if now.get(key) != recorded[key]] + sorted(added)


def moved_numbers(recorded: Probe, probed: Probe) -> Iterator[str]:
    for name, then in recorded.items():
        now = probed.get(name, math.nan)
        if not math.isclose(now, then, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE):
            yield f"{name} from {then:.6g} to {now:.6g}"


def miniature(plan: Plan, name: str) -> dict[str, Any]:
    """The config of an experiment's probes: its own, cut short and on stand-in images."""
    experiment = plan.experiments[name]
    dataset = experiment.dataset.model_dump(mode="json")
    if isinstance(images := experiment.dataset, Images):
        derived = [ood for ood in images.ood if ood not in IMAGE_SETS]
        dataset |= {
            "source": "demo_digits",
            "ood": derived or ["noise"],
            "auxiliary": images.auxiliary and "demo_digits",
            "train_size": min(images.train_size or TRAINING_ROWS, TRAINING_ROWS),
            "validation_size": ROWS,
            "test_size": ROWS,
            "rotations": images.rotations[1:2],
        }
    methods = {}
    for key, variant in plan.entries[name].items():
        entry = methods[key] = experiment.methods[key].model_dump(mode="json")
        if variant.is_baseline:
            continue
        entry["training"] |= {"steps": STEPS}
        entry["options"] |= variant.record.brief_options
        methods[key] = entry | {"draws": DRAWS}
    cut: dict[str, Any] = {
        "dataset": dataset,
        "methods": methods,
        "attacks": experiment.attacks and ATTACKS,
    }
    cut |= {"setups": {}, "tuning_seeds": 1}
    if sweep := experiment.lambda_sweep:
        cut["lambda_sweep"] = {**dict(sweep), "followers": []} if plan.swept(name) else None
    return {"seeds": 1, "experiments": {base_of(name): experiment.model_dump(mode="json") | cut}}
