"""How much better than guessing a model is."""

import numpy as np

from uqflow.metrics.scoring import Summaries, scored

SKILL, CONVERGED = "skill", "converged"
"""The metrics that say whether a fit has worked."""


def skill(summaries: Summaries, y: np.ndarray, training_y: np.ndarray) -> float:
    """The share of guessing's error that it avoids. Guessing repeats the training targets.

    Classes take the kinder of two errors: wrong classes alone would slight a model of a rare
    class, and Brier's score alone one that is right but too sure.
    """
    if "log_probs" in summaries:
        counts = np.bincount(training_y, minlength=summaries["log_probs"].shape[1])
        with np.errstate(divide="ignore"):
            guess = {"log_probs": np.tile(np.log(counts / counts.sum()), (len(y), 1))}
    else:
        guess = {"mean": np.full(len(y), training_y.mean())}
    pairs = zip(_errors(summaries, y), _errors(guess, y), strict=True)
    return max((1 - own / guessed for own, guessed in pairs if guessed > 0), default=0.0)


def _errors(summaries: Summaries, y: np.ndarray) -> list[float]:
    if "log_probs" not in summaries:
        return [scored(["rmse"], summaries, y)["rmse"] ** 2]
    accuracy, brier = scored(["accuracy", "brier"], summaries, y).values()
    return [1 - accuracy, brier]
