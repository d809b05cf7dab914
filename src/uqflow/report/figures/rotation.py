"""Panels of what happens to predictions as the test images are turned."""

from collections.abc import Iterator, Sequence

import numpy as np

from uqflow.data.settings import ROTATED
from uqflow.report.figures.curves import draw_over_seeds
from uqflow.report.figures.sheet import Heading, Sheet
from uqflow.report.results import EntryResults

METRICS = {
    "accuracy": ("Accuracy", "Share of images"),
    "ece": ("Calibration error", "ECE"),
    "entropy": ("Entropy", "Nats"),
    "epistemic": ("Epistemic part of the entropy", "Nats"),
}


def draw_rotation(sheet: Sheet, entries: Sequence[EntryResults], letters: Iterator[str]) -> None:
    angles = entries[0].angles
    headings = [Heading(f"({next(letters)})", title) for title, _ in METRICS.values()]
    panels = sheet.panels(headings, columns=2, aspect=0.55)
    for panel, (metric, (_, unit)) in zip(panels, METRICS.items(), strict=True):
        for entry in entries:
            per_seed = np.column_stack([entry.score(metric, f"{ROTATED}{a}") for a in angles])
            draw_over_seeds(panel, entry, angles, per_seed, series=metric)
        panel.label_axes("Rotation (degrees, anticlockwise)", unit)
        panel.axes.set_ylim(bottom=0)
