"""The CDN paper's panels of the distribution of predictive entropy."""

import math
from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from uqflow.metrics.scoring import entropy
from uqflow.report.figures.curves import draw_over_seeds
from uqflow.report.figures.sheet import Heading, Panel, Sheet
from uqflow.report.labels import data_name
from uqflow.report.results import AUXILIARY_MARK, Entry

POINTS = 201


def draw_entropy_cdfs(sheet: Sheet, entries: Sequence[Entry], splits: Sequence[str]) -> None:
    """One panel for each split, labelled from (a) on."""
    source = entries[0].experiment.shown.source
    headings = [
        Heading(
            f"({letter})",
            data_name(source if split == "test" else split)
            + AUXILIARY_MARK * any(entry.trained_on(split) for entry in entries),
            "Test set" if split == "test" else "Out of distribution",
        )
        for letter, split in zip(ascii_lowercase, splits, strict=False)
    ]
    panels = sheet.panels(headings, columns=2 if len(splits) in (2, 4) else 3, aspect=0.7)
    for panel, split in zip(panels, splits, strict=True):
        for entry in entries:
            _draw_cdf(panel, entry, split)
        panel.axes.set_ylim(-0.02, 1.02)
        panel.label_axes("Entropy (nats)", "Cumulative share")


def _draw_cdf(panel: Panel, entry: Entry, split: str) -> None:
    log_probs = [entry.predictions(seed, split)["log_probs"] for seed in entry.seeds]
    largest = math.log(log_probs[0].shape[1])
    grid = np.linspace(0, largest, POINTS)
    # Rounding can put a uniform prediction's entropy a little above the largest possible.
    entropies = [np.sort(entropy(each).clip(max=largest)) for each in log_probs]
    shares = np.array([np.searchsorted(each, grid, "right") / len(each) for each in entropies])
    flagged = entry.trained_on(split)
    look = {"markevery": (POINTS // 10, POINTS // 5)}
    draw_over_seeds(panel, entry, grid, shares, look, series=split, trained_on_ood=flagged)
    if flagged:
        panel.sheet.note(entry.auxiliary_note)
