"""Ordering methods by their loss on held-out rows, finding the ties, and dropping the laggards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uqflow.comparison.row_losses import RowLosses
from uqflow.core.errors import counted
from uqflow.learning.catalog import NO_SKILL
from uqflow.learning.learner import Arrays
from uqflow.metrics.intervals import Estimate, is_clear, paired_gap
from uqflow.predictor.fitting.schedule import Schedule
from uqflow.predictor.fitting.training_rows import SAMPLED_ROWS

MOST_SURVIVORS = 2
"""On a small table few methods are clearly behind, and all going on would cost five times more."""
HOPELESS = 0.05
"""On a sample, a racer may be behind by this share of the leader's loss: it may need more rows."""


@dataclass(frozen=True)
class Standing:
    name: str
    seeds: Sequence[RowLosses]
    gap: Estimate
    """How far its validation loss lies above the winner's, on the rows that both predicted."""
    is_dropped: bool

    def pooled(self, split: str, name: str) -> np.ndarray:
        return np.concatenate([tested[split][name] for tested in self.seeds])


def standings(schedule: Schedule, tested: dict[str, list[RowLosses]]) -> list[Standing]:
    """From best to worst, then those that were dropped, then `no_skill`. No test row is read."""
    held_out = {name: [each["validation"] for each in seeds] for name, seeds in tested.items()}
    finished = [name for name in tested if name not in (NO_SKILL, *schedule.dropped)]
    winner = min(
        finished, key=lambda name: np.mean([each["loss"].mean() for each in held_out[name]])
    )
    found = [
        Standing(
            name, seeds, gap_between(held_out[name], held_out[winner]), name in schedule.dropped
        )
        for name, seeds in tested.items()
    ]
    return sorted(
        found, key=lambda s: (s.name == NO_SKILL, s.is_dropped, s.name != winner, s.gap[0])
    )


def race(schedule: Schedule, first: dict[str, Arrays]) -> dict[str, str]:
    """The racers to drop, each with the reason, from every method's losses in the race."""
    order = sorted(first, key=lambda name: first[name]["loss"].mean())
    leader, after = order[0], f"after {counted(schedule.first_folds, 'fold')}"
    slack, dropped = 0.0, {}
    if schedule.on_sample:
        slack, after = HOPELESS * first[leader]["loss"].mean(), f"on {SAMPLED_ROWS:,} of the rows"
    survivors: list[str] = []
    for name in (name for name in order if name in schedule.racers):
        gap = gap_between([first[name]], [first[leader]])
        if is_clear(gap._replace(mean=gap.mean - slack)):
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
