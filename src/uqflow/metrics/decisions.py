"""Acting on probabilities: decisions and their cost, thresholds, and handing rows to a person.

`costs` has, for each class, the cost of deciding otherwise in a row of that class.
"""

from typing import Any

import numpy as np

from uqflow.metrics.conformal import NEW_CLASS
from uqflow.metrics.intervals import Estimate, mean_over_units

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
HANDED_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)


def decide(probs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Each row's class of least expected cost."""
    return (probs * costs).argmax(-1)


def row_costs(decided: np.ndarray | int, y: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """A class that the model does not know was given no cost, and so has the usual 1."""
    return np.where(y == NEW_CLASS, 1.0, costs[y] * (decided != y))


def best_fixed_decision(y: np.ndarray, costs: np.ndarray) -> int:
    """The one class that costs least as the decision for all of these rows."""
    return int(decide(np.bincount(y[y != NEW_CLASS], minlength=len(costs)), costs))


def roc_auc(scores: np.ndarray, y: np.ndarray, units: np.ndarray) -> Estimate | None:
    """The mean over the classes in `y`, each against the rest. One class alone gives none.

    The margin is DeLong's, from each row's influence, which is summed within units.
    """
    if len(present := np.unique(y)) < 2:
        return None
    values = np.zeros(len(y))
    for code in present:
        is_own, column = y == code, scores[:, code]
        own, rest = column[is_own], column[~is_own]
        beats, is_beaten = _share_below(rest, own), 1 - _share_below(own, rest)
        area = beats.mean()
        values[is_own] += area + (beats - area) / is_own.mean()
        values[~is_own] += area + (is_beaten - area) / (1 - is_own.mean())
    return mean_over_units(values / len(present), units)


def _share_below(others: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A tie counts half."""
    ordered = np.sort(others)
    below, up_to = ordered.searchsorted(values), ordered.searchsorted(values, "right")
    return (below + up_to) / (2 * len(ordered))


def at_threshold(probs: np.ndarray, is_own: np.ndarray, threshold: float) -> dict[str, Any]:
    """What comes of flagging the rows whose probability of one class is at least that."""
    is_flagged = probs >= threshold
    return {
        "threshold": threshold,
        "flagged": int(is_flagged.sum()),
        "precision": float(is_own[is_flagged].mean()) if is_flagged.any() else None,
        "recall": float(is_flagged[is_own].mean()),
        "false_alarms": float(is_flagged[~is_own].mean()),
    }


def handing_over(probs: np.ndarray, y: np.ndarray, costs: np.ndarray) -> list[dict[str, Any]]:
    """What is left if a person decides no row, and then those of the highest expected cost.

    With costs of 1, that is the chance that the likeliest class is wrong. Equal rows stay together.
    """
    paid, weighted = row_costs(decide(probs, costs), y, costs), probs * costs
    expected = weighted.sum(1) - weighted.max(1)
    cuts = np.quantile(expected, 1 - np.array([0, *HANDED_SHARES]), method="higher")
    return [
        {
            "above": float(cut),
            "handed": float(np.mean(expected > cut)),
            "cost_of_rest": float(paid[expected <= cut].mean()),
            "avoided": float(paid[expected > cut].sum() / paid.sum()) if paid.any() else 0.0,
        }
        for cut in np.unique(cuts)[::-1]
    ]
