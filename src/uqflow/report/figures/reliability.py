"""The reliability diagram."""

from collections.abc import Sequence

import numpy as np

from uqflow.metrics.calibration import Reliability, reliability_curve
from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import LIGHT_GREY, line_of
from uqflow.report.results import Entry


def draw_reliability(panel: Panel, entries: Sequence[Entry]) -> None:
    axes = panel.axes
    axes.plot([0, 1], [0, 1], color=LIGHT_GREY, linewidth=0.8)
    for entry in entries:
        line = line_of(entry)
        pooled = _curve(panel, entry, None)
        axes.plot(pooled.confidence, pooled.accuracy, **line_of(entry, marker="", linewidth=0.8))
        # A bin of one or two examples says little, and should look it.
        areas = 2 + 40 * np.sqrt(pooled.size / pooled.size.sum())
        look = {"color": line["color"], "marker": line["marker"], "linewidths": 0.4, "zorder": 3}
        axes.scatter(pooled.confidence, pooled.accuracy, areas, clip_on=False, **look)
        for seed in entry.seeds if len(entry.seeds) > 1 else ():
            own = _curve(panel, entry, seed)
            axes.plot(own.confidence, own.accuracy, ".", color=line["color"], alpha=0.3, ms=1.5)
    lowest_confidence = 1 / entries[0].experiment.dataset(entries[0].seeds[0]).facts.classes
    axes.set(xlim=(lowest_confidence - 0.03, 1.03), ylim=(-0.03, 1.03))
    panel.label_axes("Confidence", "Accuracy")
    spread = " Lines pool all seeds, and faint dots are single seeds."
    panel.sheet.note(
        f"{panel.label}: the test set in 15 bins of confidence; markers grow with a bin's size, "
        "and the diagonal is perfect calibration." + spread * (len(entries[0].seeds) > 1)
    )


def _curve(panel: Panel, entry: Entry, seed: int | None) -> Reliability:
    """One seed's curve, or that of all seeds' predictions together."""
    seeds = entry.seeds if seed is None else (seed,)
    curve = reliability_curve(
        np.exp(np.concatenate([entry.predictions(each, "test")["log_probs"] for each in seeds])),
        np.concatenate([entry.experiment.dataset(each).y("test") for each in seeds]),
    )
    origin = entry.origin(seed)
    panel.record(origin, series="reliability", x=curve.confidence, y=curve.accuracy, n=curve.size)
    return curve
