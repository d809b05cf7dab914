"""Ordering methods by validation NLL beside a no-skill reference, and finding the ties."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from uqflow.data.dataset import Dataset
from uqflow.metrics.scoring import Summaries, entropy
from uqflow.report.intervals import LEVEL, Estimate, estimate
from uqflow.report.results import Entry, Experiment

MIN_STD = 1e-12


def no_skill_summaries(dataset: Dataset, split: str) -> Summaries:
    train, y = dataset.y("train"), dataset.y(split)
    ones = np.ones(len(y))
    if classes := dataset.facts.classes:
        counts = np.bincount(train, minlength=classes) + 1
        log_probs = np.outer(ones, np.log(counts / counts.sum()))
        spreads = {"logit_std": 0 * ones, "prob_std": 0 * ones}
        return {"log_probs": log_probs, "aleatoric": entropy(log_probs), **spreads}
    mean, std = train.mean(dtype=float), max(train.std(dtype=float), MIN_STD)
    z = (y.astype(float) - mean) / std
    log_density = -(z**2 + math.log(2 * math.pi)) / 2
    return {
        "mean": mean * ones,
        "std": 0 * ones,
        "noise_std": std * ones,
        "log_density": log_density - math.log(std),
        "cdf": ndtr(z),
        "crps": std * (z * (2 * ndtr(z) - 1) + 2 * np.exp(log_density) - math.pi**-0.5),
    }


@dataclass(frozen=True)
class Standing:
    entry: Entry | None
    """None for the no-skill reference."""
    validation_nll: float
    gap: Estimate
    """How far its validation NLL lies above the winner's."""

    @property
    def is_beaten(self) -> bool:
        return self.gap.margin is not None and self.gap.mean > self.gap.margin


def standings(experiment: Experiment) -> list[Standing]:
    """The methods from best to worst, and then the reference. No test row is read."""
    datasets = [experiment.dataset(seed) for seed in experiment.seeds]
    units = [dataset.arrays["units/validation"] for dataset in datasets]
    losses = {
        entry: [
            row_losses(
                entry.predictions(seed, "validation")
                if entry
                else no_skill_summaries(data, "validation"),
                data.y("validation"),
            )
            for seed, data in zip(experiment.seeds, datasets, strict=True)
        ]
        for entry in (*experiment.entries, None)
    }
    means = {entry: float(np.concatenate(rows).mean()) for entry, rows in losses.items()}
    order = sorted(experiment.entries, key=means.__getitem__)
    return [
        Standing(entry, means[entry], paired_gap(losses[entry], losses[order[0]], units))
        for entry in (*order, None)
    ]


def row_losses(summaries: Summaries, y: np.ndarray) -> np.ndarray:
    if "log_probs" in summaries:
        return -summaries["log_probs"][np.arange(len(y)), y]
    return -summaries["log_density"]


def paired_gap(
    losses: Sequence[np.ndarray], best: Sequence[np.ndarray], units: Sequence[np.ndarray]
) -> Estimate:
    """The mean difference on the same rows. Each argument has an array for each seed.

    Rows vary, and so do training runs, so the margin is the wider of two t intervals: over units,
    which are groups or else rows, and over seeds. A unit that several seeds saw counts once.
    """
    per_seed = [ours - theirs for ours, theirs in zip(losses, best, strict=True)]
    gaps = np.concatenate(per_seed)
    unit_of_row = np.unique(np.concatenate(units), return_inverse=True)[1]
    totals = np.bincount(unit_of_row, gaps - gaps.mean())
    count = len(totals)
    if count == 1:
        return Estimate(float(gaps.mean()), None)
    error = np.sqrt(count / (count - 1) * (totals @ totals)) / len(gaps)
    over_units = float(stdtrit(count - 1, (1 + LEVEL) / 2) * error)
    over_seeds = estimate(np.array([gap.mean() for gap in per_seed])).margin or 0.0
    return Estimate(float(gaps.mean()), max(over_units, over_seeds))
