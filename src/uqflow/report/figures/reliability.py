"""The reliability diagram."""

from collections.abc import Sequence

import numpy as np
from matplotlib.markers import MarkerStyle

from uqflow.metrics.curves import pooled_reliability
from uqflow.report.figures.curves import INTERVAL, interval_of, note_missing_seeds
from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import LIGHT_GREY, line_of
from uqflow.report.results import EntryResults


def draw_reliability(panel: Panel, entries: Sequence[EntryResults]) -> None:
    axes = panel.axes
    chance = 1 / entries[0].experiment.data.classes
    axes.plot([chance, 1], [chance, 1], color=LIGHT_GREY, linewidth=0.8)
    for entry in entries:
        line = line_of(entry)
        pooled = pooled_reliability(list(map(entry.curves, entry.traced)))
        axes.plot(pooled.confidence, pooled.accuracy, **line_of(entry, marker="", linewidth=0.8))
        # A bin of one or two examples says little, and should look it.
        areas = 2 + 40 * np.sqrt(pooled.size / pooled.size.sum())
        marker = MarkerStyle(line["marker"], "none" if line["fillstyle"] == "none" else None)
        look = {"color": line["color"], "marker": marker, "linewidths": 0.4, "zorder": 3}
        axes.scatter(pooled.confidence, pooled.accuracy, areas, clip_on=False, **look)
        low = high = None
        if len(entry.traced) > 1:
            low, high = _intervals(entry)
            axes.vlines(pooled.confidence, low, high, line["color"], linewidth=0.6, alpha=0.6)
        points = {"x": pooled.confidence, "y": pooled.accuracy, "n": pooled.size}
        panel.record(
            entry.origin(of=entry.traced), series="reliability", **points, low=low, high=high
        )
        note_missing_seeds(panel, entry, entry.traced)
    axes.set(xlim=(chance - 0.03, 1.03), ylim=(axes.dataLim.y0 - 0.03, 1.03))
    panel.label_axes("Confidence", "Accuracy")
    spread = f" Curves pool all seeds, and a bar is the {INTERVAL} over seeds."
    panel.sheet.note(
        f"{panel.label}: the test set in 15 bins of confidence; markers grow with a bin's size, "
        "and the diagonal is perfect calibration." + spread * (len(entries[0].traced) > 1)
    )


def _intervals(entry: EntryResults) -> np.ndarray:
    """Of each filled bin's pooled accuracy, which is a ratio of two sums over seeds."""
    tests = [entry.curves(seed).test for seed in entry.traced]
    right, size = (np.array([test[name] for test in tests]) for name in ("right", "size"))
    right, size = right[:, size.any(0)], size[:, size.any(0)]
    accuracy = right.sum(0) / size.sum(0)
    # By the delta method, the ratio varies as the mean of these does.
    ends = interval_of(accuracy + (right - accuracy * size) / size.mean(0), most=1)
    # A bin that one seed alone fills shows nothing of how seeds differ.
    return np.where((size > 0).sum(0) > 1, ends, [[0], [1]])
