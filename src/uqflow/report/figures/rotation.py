"""Panels of what happens to predictions as the test images are turned."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from uqflow.data.settings import ROTATED
from uqflow.report.figures.curves import draw_over_seeds, method_keys, staggered
from uqflow.report.figures.sheet import Heading, Panel, Sheet, share_y
from uqflow.report.figures.style import FAINT_GREY
from uqflow.report.results import EntryResults

METRICS = {
    "accuracy": ("Accuracy", "Share of images"),
    "ece": ("Calibration", "ECE"),
    "entropy": ("Entropy", "Nats"),
    "epistemic": ("Epistemic part", "Nats"),
}
MOST_CURVES = 6


def draw_rotation(sheet: Sheet, entries: Sequence[EntryResults], letters: Iterator[str]) -> None:
    """Many entries are dealt out over several rows, each with its legend."""
    count, rows = math.ceil(len(entries) / MOST_CURVES), []
    for start in range(count):
        shown = entries[start::count]
        headings = [Heading(f"({next(letters)})", title) for title, _ in METRICS.values()]
        rows.append(sheet.panels(headings, len(METRICS), aspect=0.95))
        for panel, metric in zip(rows[-1], METRICS, strict=True):
            _draw_metric(panel, metric, shown, [each for each in entries if each not in shown])
        sheet.legend(method_keys(shown))
    for column in zip(*rows, strict=True):
        share_y(column)
    if count > 1:
        sheet.note("Faint curves are the methods of the other rows on the same network and data.")


def _draw_metric(
    panel: Panel, metric: str, shown: Sequence[EntryResults], others: Sequence[EntryResults]
) -> None:
    angles = shown[0].angles

    def per_seed(entry: EntryResults) -> np.ndarray:
        return np.column_stack([entry.score(metric, f"{ROTATED}{angle}") for angle in angles])

    for entry in others:
        panel.axes.plot(angles, per_seed(entry).mean(0), color=FAINT_GREY, lw=0.6, zorder=0)
    for place, entry in enumerate(shown):
        look = staggered(place, len(shown)) if len(angles) >= 2 * len(shown) else {}
        is_share = metric in ("accuracy", "ece")
        draw_over_seeds(
            panel, entry, angles, per_seed(entry), look, is_share=is_share, series=metric
        )
    panel.label_axes("Degrees anticlockwise", METRICS[metric][1])
    panel.axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 1.5, 3, 4.5, 6, 9, 10]))
    panel.axes.set_ylim(0, 1.03 if metric == "accuracy" else None)
