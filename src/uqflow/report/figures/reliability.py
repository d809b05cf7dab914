"""The reliability diagram."""

from collections.abc import Sequence

import numpy as np

from uqflow.metrics.calibration import Reliability
from uqflow.metrics.curves import pooled_reliability
from uqflow.report.figures.curves import note_missing_seeds
from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import LIGHT_GREY, line_of
from uqflow.report.results import EntryResults


def draw_reliability(panel: Panel, entries: Sequence[EntryResults]) -> None:
    axes = panel.axes
    axes.plot([0, 1], [0, 1], color=LIGHT_GREY, linewidth=0.8)
    for entry in entries:
        line = line_of(entry)
        pooled = _curve(panel, entry, entry.traced)
        axes.plot(pooled.confidence, pooled.accuracy, **line_of(entry, marker="", linewidth=0.8))
        # A bin of one or two examples says little, and should look it.
        areas = 2 + 40 * np.sqrt(pooled.size / pooled.size.sum())
        look = {"color": line["color"], "marker": line["marker"], "linewidths": 0.4, "zorder": 3}
        axes.scatter(pooled.confidence, pooled.accuracy, areas, clip_on=False, **look)
        for seed in entry.traced if len(entry.traced) > 1 else ():
            own = _curve(panel, entry, (seed,))
            axes.plot(own.confidence, own.accuracy, ".", color=line["color"], alpha=0.3, ms=1.5)
        note_missing_seeds(panel, entry, entry.traced)
    lowest_confidence = 1 / entries[0].experiment.data.classes
    axes.set(xlim=(lowest_confidence - 0.03, 1.03), ylim=(-0.03, 1.03))
    panel.label_axes("Confidence", "Accuracy")
    spread = " Lines pool all seeds, and faint dots are single seeds."
    panel.sheet.note(
        f"{panel.label}: the test set in 15 bins of confidence; markers grow with a bin's size, "
        "and the diagonal is perfect calibration." + spread * (len(entries[0].traced) > 1)
    )


def _curve(panel: Panel, entry: EntryResults, seeds: tuple[int, ...]) -> Reliability:
    curve, origin = pooled_reliability(list(map(entry.curves, seeds))), entry.origin(of=seeds)
    panel.record(origin, series="reliability", x=curve.confidence, y=curve.accuracy, n=curve.size)
    return curve
