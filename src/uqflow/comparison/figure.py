"""A comparison's figure: predicted against actual, the gaps to the winner, calibration and risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uqflow.comparison.folder import EXPERIMENT
from uqflow.comparison.ranking import Standing
from uqflow.metrics.calibration import reliability_curve
from uqflow.metrics.curves import KEPT_SHARES, LEVELS, risk_curve
from uqflow.metrics.intervals import is_clear
from uqflow.metrics.scoring import central_coverage
from uqflow.report.figures.curves import key
from uqflow.report.figures.sheet import Heading, Panel, Sheet, shortened
from uqflow.report.figures.style import GREY, LIGHT_GREY
from uqflow.report.results import Results
from uqflow.report.selection import Selection

LOOKS: list[dict[str, Any]] = [
    {"color": colour, "marker": marker}
    for colour, marker in zip(("#0072B2", "#E69F00", "#009E73", "#CC79A7"), "os^D", strict=True)
]
MISS_COLOUR = "#D55E00"
SHOWN_ROWS, SHOWN_CLASSES = 200, 12


def make(ranked: Sequence[Standing], classes: Sequence[str]) -> Sheet:
    best = [standing for standing in ranked[:-1] if not standing.is_dropped][: len(LOOKS)]
    sheet = Sheet(Results(Selection(root="", experiments={})))
    headings = [
        Heading("(a)", f"Predicted against actual, for {best[0].name}"),
        Heading("(b)", f"Validation {'NLL' if classes else 'CRPS'} above the winner's"),
    ]
    actual, gaps = sheet.panels(headings, 2, aspect=0.9)
    if classes:
        _draw_confusion(actual, best[0], classes)
    else:
        _draw_intervals(actual, best[0])
    _draw_gaps(gaps, ranked[:-1] if len(ranked) > 2 else ranked)
    headings = [Heading("(c)", "Calibration"), Heading("(d)", "Error among the surest rows")]
    calibration, risk = sheet.panels(headings, 2)
    _draw_calibration(calibration, best, bool(classes))
    _draw_risk(risk, best, bool(classes))
    sheet.legend([key(each.name, **look) for each, look in zip(best, LOOKS, strict=False)])
    return sheet


def origin(standing: Standing) -> dict[str, Any]:
    return {"experiment": EXPERIMENT, "method": standing.name, "seeds": len(standing.seeds)}


def _draw_intervals(panel: Panel, winner: Standing) -> None:
    test = winner.seeds[0]["test"]
    rows = np.random.default_rng(0).permutation(len(test["y"]))[:SHOWN_ROWS]
    y, mean = test["y"][rows], test["mean"][rows]
    lower, upper = (test.get(name, test["mean"])[rows] for name in ("lower", "upper"))
    is_covered = test.get("covered", np.ones(len(test["y"]), bool))[rows]
    panel.record(origin(winner), series="predicted", x=mean, y=y, low=lower, high=upper)
    # Far from 0, tick labels would all read the same.
    base = float(f"{y.mean():.3g}") if abs(y.mean()) > 1e3 * np.ptp(y) else 0
    y, mean, lower, upper = (values - base for values in (y, mean, lower, upper))
    less = f", less {base:g}" if base else ""
    panel.axes.axline((mean[0], mean[0]), slope=1, color=GREY, linewidth=0.6)
    panel.axes.vlines(mean, lower, upper, LOOKS[0]["color"], linewidth=0.8, alpha=0.3)
    for chosen, colour, marker in (
        (is_covered, LOOKS[0]["color"], "."),
        (~is_covered, MISS_COLOUR, "x"),
    ):
        panel.axes.plot(mean[chosen], y[chosen], marker, color=colour)
    panel.label_axes(f"Predicted{less}", f"Actual{less}")
    panel.sheet.note(
        f"(a): {len(rows)} test rows. A bar is a 90% interval, and a cross is a truth outside it."
    )


def _draw_confusion(panel: Panel, winner: Standing, classes: Sequence[str]) -> None:
    test = winner.seeds[0]["test"]
    shown = np.sort(np.argsort(-np.bincount(test["y"], None, len(classes)))[:SHOWN_CLASSES])
    predicted = test["log_probs"].argmax(1)
    counts = np.array([[np.sum((test["y"] == a) & (predicted == p)) for p in shown] for a in shown])
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    panel.axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        panel.axes.text(column, row, str(count or ""), ha="center", va="center", color=colour)
    names = [shortened(classes[index], 7) for index in shown]
    across = names if len(shown) <= 6 else [name[:3] for name in names]
    panel.axes.set_xticks(range(len(shown)), across)
    panel.axes.set_yticks(range(len(shown)), names)
    grid = {"x": np.tile(shown, len(shown)), "y": np.repeat(shown, len(shown))}
    panel.record(origin(winner), series="confusion", **grid, n=counts.ravel())
    panel.label_axes("Predicted", "Actual")
    some = f", for the {len(shown)} commonest classes" * (len(shown) < len(classes))
    panel.sheet.note(f"(a): counts of test rows{some}. Those on the diagonal are right.")


def _draw_gaps(panel: Panel, ranked: Sequence[Standing]) -> None:
    panel.axes.axvline(0, color=LIGHT_GREY, linewidth=0.8)
    for place, standing in enumerate(ranked):
        gap, margin = standing.gap
        colour = "#999999" if standing.is_dropped else "black"
        fill = "white" if is_clear(standing.gap) else colour
        panel.axes.errorbar(gap, place, None, margin, "o", color=colour, markerfacecolor=fill, ms=4)
        panel.record(origin(standing), series="gap", y=gap, margin=margin)
    panel.axes.set_yticks(range(len(ranked)), [shortened(standing.name, 11) for standing in ranked])
    panel.axes.set_ylim(len(ranked) - 0.5, -0.5)
    panel.label_axes("Further right is worse", "")
    panel.sheet.note(
        "(b): paired 95% intervals. A filled marker's interval reaches 0, so it may be as good as "
        "the winner."
        + " Grey methods ran only the first folds."
        * any(s.is_dropped for s in ranked)
    )


def _draw_calibration(panel: Panel, best: Sequence[Standing], classifies: bool) -> None:
    panel.axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    for standing, look in zip(best, LOOKS, strict=False):
        if classifies:
            probs = np.exp(standing.pooled("test", "log_probs"))
            x, y, _ = reliability_curve(probs, standing.pooled("test", "y"), bins=10)
        else:
            x, y = LEVELS, central_coverage(standing.pooled("test", "cdf"), LEVELS)
        panel.axes.plot(x, y, **look)
        panel.record(origin(standing), series="reliability" if classifies else "coverage", x=x, y=y)
    if classifies:
        panel.label_axes("How sure it was", "How often it was right")
    else:
        panel.label_axes("Level of the central interval", "Share of rows inside it")
    panel.sheet.note("(c): on the test rows. Below the diagonal, a method is too sure of itself.")


def _draw_risk(panel: Panel, best: Sequence[Standing], classifies: bool) -> None:
    for standing, look in zip(best, LOOKS, strict=False):
        tests = (tested["test"] for tested in standing.seeds)
        risk = np.mean([risk_curve(test, test["y"]) for test in tests], 0)
        panel.axes.plot(KEPT_SHARES, risk, clip_on=False, **look)
        panel.record(origin(standing), series="risk", x=KEPT_SHARES, y=risk)
    panel.axes.set_ylim(bottom=0)
    panel.label_axes("Share of rows kept, surest first", "Error rate" if classifies else "RMSE")
    panel.sheet.note(
        "(d): the test error that is left after setting the least certain rows aside. It falls to "
        "the left if the uncertainty is worth acting on."
    )
