"""Ordering methods by their loss on held-out rows, finding the ties, and dropping the laggards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from uqflow.comparison.contest import Contest
from uqflow.comparison.row_losses import Assessed
from uqflow.core.errors import counted
from uqflow.learning.catalog import NO_SKILL
from uqflow.learning.learner import Arrays
from uqflow.report.intervals import LEVEL, Estimate, estimate

MOST_SURVIVORS = 2
"""On a small table few methods are clearly behind, and all going on would cost five times more."""


@dataclass(frozen=True)
class Standing:
    name: str
    seeds: Sequence[Assessed]
    gap: Estimate
    """How far its validation loss lies above the winner's, on the rows that both predicted."""
    is_dropped: bool

    def pooled(self, split: str, name: str) -> np.ndarray:
        return np.concatenate([assessed[split][name] for assessed in self.seeds])


def is_clear(gap: Estimate) -> bool:
    return gap.margin is not None and gap.mean > gap.margin


def standings(contest: Contest, assessed: dict[str, list[Assessed]]) -> list[Standing]:
    """From best to worst, then those that were dropped, then `no_skill`. No test row is read."""
    held_out = {name: [each["validation"] for each in seeds] for name, seeds in assessed.items()}
    finished = [name for name in assessed if name not in (NO_SKILL, *contest.dropped)]
    winner = min(
        finished, key=lambda name: np.mean([each["loss"].mean() for each in held_out[name]])
    )
    found = [
        Standing(
            name, seeds, gap_between(held_out[name], held_out[winner]), name in contest.dropped
        )
        for name, seeds in assessed.items()
    ]
    return sorted(
        found, key=lambda s: (s.name == NO_SKILL, s.is_dropped, s.name != winner, s.gap[0])
    )


def race(contest: Contest, first: dict[str, Arrays]) -> dict[str, str]:
    """The racers to drop, each with the reason, from every method's losses on the first folds."""
    order = sorted(first, key=lambda name: first[name]["loss"].mean())
    leader, after = order[0], f"after {counted(contest.first_folds, 'fold')}"
    dropped = {}
    survivors: list[str] = []
    for name in (name for name in order if name in contest.racers):
        if is_clear(gap_between([first[name]], [first[leader]])):
            dropped[name] = f"Clearly behind {leader} {after}."
        elif len(survivors) == MOST_SURVIVORS:
            dropped[name] = f"Behind {' and '.join(survivors)} {after}, though not clearly."
        else:
            survivors.append(name)
    return dropped


def gap_between(ours: Sequence[Arrays], best: Sequence[Arrays]) -> Estimate:
    """Over the seeds and the rows that `ours` has."""
    theirs = [b["loss"][np.isin(b["rows"], a["rows"])] for a, b in zip(ours, best, strict=False)]
    return paired_gap([each["loss"] for each in ours], theirs, [each["units"] for each in ours])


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
