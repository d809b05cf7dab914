"""The reference that ignores every feature: the training targets' own distribution."""

import math

import numpy as np
from scipy.special import ndtr

from uqflow.data.dataset import Dataset
from uqflow.metrics.scoring import Summaries, entropy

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
