"""A comparison's figure: the gaps to the winner, calibration, and risk against coverage."""

import numpy as np

from uqflow.comparison.ranking import Standing, standings
from uqflow.metrics.scoring import uncertainties
from uqflow.report.figures.curves import method_keys
from uqflow.report.figures.reliability import draw_reliability
from uqflow.report.figures.sheet import Heading, Panel, Sheet
from uqflow.report.figures.style import GREY, LIGHT_GREY, line_of
from uqflow.report.results import Entry, Results

CURVES = 5
LEVELS = np.linspace(0, 1, 21)
KEPT_SHARES = np.linspace(0.1, 1, 19)


def make(results: Results) -> Sheet:
    (experiment,) = results.experiments
    ranked = [standing for standing in standings(experiment) if standing.entry]
    best = [standing.entry for standing in ranked[:CURVES] if standing.entry]
    classifies = bool(experiment.dataset(experiment.seeds[0]).facts.classes)
    sheet = Sheet(results)
    (gaps,) = sheet.panels([Heading("(a)", "Validation NLL above the winner's")], 1, aspect=0.25)
    _draw_gaps(gaps, ranked)
    headings = [Heading("(b)", "Calibration"), Heading("(c)", "Risk against coverage")]
    calibration, risk = sheet.panels(headings, 2)
    (draw_reliability if classifies else _draw_coverage)(calibration, best)
    _draw_risk(risk, best, classifies)
    sheet.legend(method_keys(best, lambda entry: entry.name))
    return sheet


def _draw_gaps(panel: Panel, ranked: list[Standing]) -> None:
    panel.axes.axhline(0, color=LIGHT_GREY, linewidth=0.8)
    names = []
    for place, standing in enumerate(ranked):
        assert standing.entry
        look, (gap, margin) = line_of(standing.entry, linestyle=""), standing.gap
        fill = "white" if standing.is_beaten else look["color"]
        panel.axes.errorbar(place, gap, margin, markersize=5, markerfacecolor=fill, **look)
        panel.record(standing.entry.origin(), series="gap", y=gap, margin=margin)
        names.append(standing.entry.name)
    panel.axes.set_xticks(range(len(names)), names)
    panel.axes.set_xlim(-0.5, len(names) - 0.5)
    panel.label_axes("", "Nats a row")
    panel.sheet.note(
        "(a): paired 95% intervals. A filled marker is tied with the winner: its interval reaches "
        f"0. (b) and (c) show the best {min(CURVES, len(names))} methods on the test rows."
    )


def _draw_coverage(panel: Panel, entries: list[Entry]) -> None:
    panel.axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    for entry in entries:
        cdf = np.concatenate([entry.predictions(seed, "test")["cdf"] for seed in entry.seeds])
        covered = (np.abs(cdf - 0.5) <= LEVELS[:, None] / 2).mean(1)
        panel.axes.plot(LEVELS, covered, **line_of(entry))
        panel.record(entry.origin(), series="coverage", x=LEVELS, y=covered)
    panel.label_axes("Level of the central interval", "Share of rows inside it")
    panel.sheet.note(
        "(b): each method's own intervals, before the conformal correction, over all seeds. Below "
        "the diagonal they are too narrow."
    )


def _draw_risk(panel: Panel, entries: list[Entry], classifies: bool) -> None:
    for entry in entries:
        risk = np.mean([_risk(entry, seed, classifies) for seed in entry.seeds], 0)
        panel.axes.plot(KEPT_SHARES, risk, clip_on=False, **line_of(entry))
        panel.record(entry.origin(), series="risk", x=KEPT_SHARES, y=risk)
    panel.axes.set_ylim(bottom=0)
    panel.label_axes("Share of rows kept, surest first", "Error rate" if classifies else "RMSE")
    panel.sheet.note(
        "(c): the error that is left after setting the least certain rows aside, as a mean over "
        "seeds. It falls to the left if the uncertainty is worth acting on."
    )


def _risk(entry: Entry, seed: int, classifies: bool) -> np.ndarray:
    summaries, y = entry.predictions(seed, "test"), entry.experiment.dataset(seed).y("test")
    errors = summaries["log_probs"].argmax(1) != y if classifies else (summaries["mean"] - y) ** 2
    doubt = uncertainties(summaries)["entropy" if classifies else "total_std"]
    kept = np.maximum(1, np.round(KEPT_SHARES * len(y)).astype(int))
    means = np.cumsum(errors[np.argsort(doubt, kind="stable")])[kept - 1] / kept
    return means if classifies else np.sqrt(means)
