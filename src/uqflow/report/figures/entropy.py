"""The CDN paper's panels of the distribution of predictive entropy."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from uqflow.report.figures.curves import draw_over_seeds
from uqflow.report.figures.sheet import Heading, Panel, Sheet
from uqflow.report.labels import data_name
from uqflow.report.results import AUXILIARY_MARK, EntryResults


def draw_entropy_cdfs(sheet: Sheet, entries: Sequence[EntryResults], splits: Sequence[str]) -> None:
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


def _draw_cdf(panel: Panel, entry: EntryResults, split: str) -> None:
    runs = [entry.curves(seed) for seed in entry.traced]
    grid, shares = runs[0].entropies, np.array([run.entropy_cdf(split) for run in runs])
    flagged = entry.trained_on(split)
    look = {"markevery": (len(grid) // 10, len(grid) // 5)}
    draw_over_seeds(
        panel,
        entry,
        grid,
        shares,
        look,
        entry.traced,
        is_share=True,
        series=split,
        trained_on_ood=flagged,
    )
    if flagged:
        panel.sheet.note(entry.auxiliary_note)
