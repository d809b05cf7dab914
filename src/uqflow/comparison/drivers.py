"""Which columns a model relies on, by shuffling each among rows that it has not seen."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from uqflow.core.deadline import stop_if_late
from uqflow.data.prepared import Prepared
from uqflow.learning.learner import Arrays
from uqflow.metrics.intervals import FEW_UNITS, mean_over_units
from uqflow.metrics.scoring import row_errors, row_nll
from uqflow.predictor.predictor import Predictor

ROWS_IN_A_ROUND, ROWS_FOR_NETWORKS = 4000, 1200
"""They bound the work, whatever the table. A network's many draws make each row slow."""
ROWS_AT_ONCE = 500
"""Between batches, the clock is looked at."""
MOST_ROWS, MOST_REPEATS = 1000, 5
"""For each column. Few test rows are shuffled several times."""
MOST_COLUMNS, KEPT_SHARE = 40, 0.25
"""More are first shuffled in so many blocks, round by round, of which this share goes on."""


def drivers(predictor: Predictor, prepared: Prepared, units: np.ndarray) -> list[dict[str, Any]]:
    """Each column's effects, largest first. `units` are the test rows'. It may be `OutOfTime`."""
    names = [column.name for column in prepared.schema.features]
    while len(names) > MOST_COLUMNS:
        blocks = [each.tolist() for each in np.array_split(np.array(names, object), MOST_COLUMNS)]
        found = _shuffled(predictor, prepared, units, blocks)
        effects = np.array([[each["prediction"], each["uncertainty"]] for each in found])
        # A block goes on for its place by either effect.
        places = (-effects).argsort(0).argsort(0).min(1)
        wanted = max(MOST_COLUMNS, KEPT_SHARE * len(names))
        order = places.argsort(kind="stable")
        fit = np.cumsum([len(blocks[place]) for place in order]) <= wanted
        names = [name for place in np.sort(order[fit]) for name in blocks[place]]
    found = _shuffled(predictor, prepared, units, [[name] for name in names])
    named = [{"column": name} | each for name, each in zip(names, found, strict=True)]
    return sorted(named, key=lambda each: -each["prediction"])


def _shuffled(
    predictor: Predictor, prepared: Prepared, units: np.ndarray, blocks: list[list[str]]
) -> list[dict[str, Any]]:
    order = np.random.default_rng(0).permutation(tests := len(prepared.test))
    has_draws = any("recipes" in own[0].learner.settings for own in predictor.members.values())
    budget = ROWS_FOR_NETWORKS if has_draws else ROWS_IN_A_ROUND
    size = min(MOST_ROWS, budget // len(blocks), tests * min(MOST_REPEATS, tests - 1))
    # Each row takes the values of the next in a random order, then of the one after: never its own.
    turns, places = np.divmod(np.arange(size), tests)
    own, others = order[places], order[(places + turns + 1) % tests]
    rows, donors = (
        prepared.features.iloc[prepared.test[each]].reset_index(drop=True) for each in (own, others)
    )
    y, units = prepared.labels.targets[prepared.test[own]], units[own]

    def predicted(blocks: list[list[str]]) -> Iterator[Arrays]:
        for start in range(0, len(blocks), step := max(1, ROWS_AT_ONCE // size)):
            stop_if_late()
            frames = [
                pd.concat([rows.drop(columns=block), donors[block]], axis=1)[rows.columns]
                for block in blocks[start : start + step]
            ]
            found = predictor.summarize(pd.concat(frames, ignore_index=True))
            for first in range(0, size * len(frames), size):
                yield {name: values[first : first + size] for name, values in found.items()}

    results = predicted([[], *blocks])
    before = next(results)
    shown = tqdm(results, "Shuffling columns", len(blocks), leave=False, delay=2)
    used = {"rows": min(size, tests)}
    return [used | _effects(predictor, before, after, y, units) for after in shown]


def _effects(
    predictor: Predictor, before: Arrays, after: Arrays, y: np.ndarray, units: np.ndarray
) -> dict[str, Any]:
    if "log_probs" in before:
        moved = np.abs(np.exp(after["log_probs"]) - np.exp(before["log_probs"])).sum(1) / 2
        lost = row_nll(after, y) - row_nll(before, y)
    else:
        moved = np.abs(after["mean"] - before["mean"])
        lost = row_errors(after, y) - row_errors(before, y)
    doubt = (predictor.uncertainty(after) - predictor.uncertainty(before)).abs().mean()
    loss, margin = mean_over_units(lost, units)
    return {
        "prediction": float(moved.mean()),
        "loss": loss,
        "loss_margin": margin if len(np.unique(units)) >= FEW_UNITS else None,
        "uncertainty": float(doubt["total"]),
        "epistemic": float(doubt["epistemic"]),
    }
