"""The winner along time: what it predicted beside what came, its errors, and its coverage."""

import numpy as np
from matplotlib import dates
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from uqflow.comparison.figure import LOOKS, origin
from uqflow.comparison.ranking import Standing
from uqflow.data.prepared import Prepared
from uqflow.metrics.scoring import COVERAGE_LEVEL, row_errors
from uqflow.report.figures.curves import key
from uqflow.report.figures.sheet import Heading, Sheet, shortened
from uqflow.report.figures.style import GREY
from uqflow.report.results import Results
from uqflow.report.selection import Selection

SPLITS = {"validation": "Held out in a fold", "test": "Test rows"}
MOST_POINTS, MOST_STRETCHES, ROWS_IN_A_SHARE = 300, 30, 20
SECONDS_IN_A_DAY = 86_400


def make(winner: Standing, prepared: Prepared) -> Sheet:
    schema, labels, tested = prepared.schema, prepared.labels, winner.seeds[0]
    assert labels.times is not None
    column = next(each for each in schema.columns if each.role == "time")
    is_date = column.kind == "date"
    times = labels.times / (SECONDS_IN_A_DAY if is_date else 1)
    y, name, points = labels.targets, shortened(str(schema.target), 24), MOST_POINTS
    if schema.classes:
        # Of two classes, the rarer is the event. Of many, the rarest would hardly show.
        counts = np.bincount(y)
        code = counts.argmin() if len(counts) == 2 else counts.argmax()
        y, name = y == code, f"Share of {shortened(schema.classes[code], 18)}"
        points = min(2 * MOST_STRETCHES, max(4, len(y) // ROWS_IN_A_SHARE))

    sheet, source = Sheet(Results(Selection(root="", experiments={}))), origin(winner)
    (course,) = sheet.panels([Heading("(a)", f"Actual and predicted, for {winner.name}")], 1, 0.33)
    headings = [Heading("(b)", "Error")] + [Heading("(c)", "Coverage")] * (
        "covered" in tested["test"]
    )
    errors, *coverage = sheet.panels(headings, 2, 0.55)
    # A point never mixes rows that were predicted with rows that were not, so the lines compare.
    parts = np.zeros(len(y), int)
    for number, split in enumerate(SPLITS, 1):
        parts[tested[split]["rows"]] = number
    point = np.unique(_stretches(times, points) * 3 + parts, return_inverse=True)[1]
    x, actual = _means(point, times, y)
    course.axes.plot(np.sort(x), actual[x.argsort()], color=GREY, linewidth=0.7, zorder=3)
    course.record(source, series="actual", x=x, y=actual)
    is_pooled = len(x) < len(y)
    for split, look in zip(SPLITS, LOOKS, strict=False):
        own = tested[split]
        rows, colour = own["rows"], look["color"]
        predicted = np.exp(own["log_probs"][:, code]) if schema.classes else own["mean"]
        x, mean = _means(point[rows], times[rows], predicted)
        course.axes.plot(x, mean, ".-", color=colour, markersize=2)
        bounds = {}
        if "lower" in own and not is_pooled:
            _, low, high = _means(point[rows], times[rows], own["lower"], own["upper"])
            course.axes.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
            bounds = {"low": low, "high": high}
        course.record(source, series=f"predicted {split}", x=x, y=mean, **bounds)
        count = min(
            MOST_STRETCHES * len(rows) // int(np.sum(parts > 0)), len(rows) // ROWS_IN_A_SHARE
        )
        stretch = _stretches(times[rows], max(1, count))
        shown = {"error": row_errors(own, own["y"])}
        shown |= {"coverage": own["covered"]} if coverage else {}
        for panel, (series, values) in zip([errors, *coverage], shown.items(), strict=True):
            x, mean = _means(stretch, times[rows], values)
            panel.axes.plot(x, mean, clip_on=False, **look)
            panel.record(source, series=f"{series} {split}", x=x, y=mean)

    errors.axes.set_ylim(0, 1.1 * errors.axes.get_ylim()[1])
    for panel in coverage:
        panel.axes.axhline(COVERAGE_LEVEL, color=GREY, linewidth=0.6)
        panel.axes.set_ylim(min(0.5, panel.axes.get_ylim()[0]), 1)
    y_labels = name, "Error rate" if schema.classes else "Mean error", "Rows whose truth was held"
    for panel, label in zip([course, errors, *coverage], y_labels, strict=False):
        is_share = schema.classes or label is y_labels[2]
        panel.axes.yaxis.set_major_formatter(PercentFormatter(1) if is_share else ScalarFormatter())
        panel.axes.xaxis.set_major_formatter(ScalarFormatter())
        if is_date:
            panel.axes.xaxis.set_major_locator(
                ticks := dates.AutoDateLocator(minticks=3, maxticks=7)
            )
            panel.axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))
        panel.label_axes(shortened(column.name, 40), label)
    lines = [key(label, **look) for label, look in zip(SPLITS.values(), LOOKS, strict=False)]
    sheet.legend([key("Actual", color=GREY), *lines])
    if is_pooled:
        course.note("each point is the mean of the rows at one time, or in a stretch of time.")
    elif "lower" in tested["test"]:
        course.note(f"the shading is the {COVERAGE_LEVEL:.0%} interval.")
    course.note("a fold is predicted from the rows before it, so the earliest have no prediction.")
    for panel in (errors, *coverage):
        panel.note("each point is a stretch of time.")
    for panel in coverage:
        panel.note("the line is the promise. The folds' rows sized it, so only test rows test it.")
    return sheet


def _stretches(times: np.ndarray, most: int) -> np.ndarray:
    """Each row's, in order. They have about as many rows each, and no time is divided."""
    if len(np.unique(times)) <= most:
        return np.unique(times, return_inverse=True)[1]
    return np.sort(times).searchsorted(times) * most // len(times)


def _means(keys: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    _, place, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return [np.bincount(place, values) / sizes for values in columns]
