"""Panels that show single runs as points, in a row for each entry."""

from collections.abc import Sequence

import numpy as np
from matplotlib.markers import CARETLEFTBASE

from uqflow.metrics.intervals import estimate
from uqflow.report.figures.curves import INTERVAL
from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import colour_of, line_of
from uqflow.report.results import EntryResults

MEAN = f"The upright line is the mean over seeds, and the shading is its {INTERVAL}."


def draw_seeds(
    panel: Panel, entries: Sequence[EntryResults], metric: str, split: str, unit: str
) -> None:
    """`metric` lies between 0 and 1."""
    for place, entry in enumerate(entries):
        values = entry.score(metric, split)
        panel.axes.plot(
            values, _beside(place, entry), **line_of(entry, linestyle="", markersize=2.5)
        )
        _draw_mean(panel, place, entry, values, (0, 1), series=f"mean_{metric}", split=split)
        flagged = entry.trained_on(split)
        for seed, value in zip(entry.seeds, values.tolist(), strict=True):
            origin = entry.origin(seed)
            panel.record(origin, series=metric, split=split, y=value, trained_on_ood=flagged)
        if flagged:
            panel.sheet.note(entry.auxiliary_note)
    panel.axes.set_xlabel(unit)
    panel.sheet.note(f"Each marker is one seed. {MEAN}")
    for note in panel.sheet.results.ood_score_notes if metric == "auroc" else ():
        panel.sheet.note(note)


def draw_cll(panel: Panel, entries: Sequence[EntryResults]) -> None:
    scores = {entry: [entry.repeats(seed, "cll") for seed in entry.seeds] for entry in entries}
    # One resplit whose temperature went to its bound would flatten all the others.
    middles = [np.quantile(run, (0.25, 0.75)) for runs in scores.values() for run in runs]
    floor = np.min(middles) - np.ptp(middles)
    for place, (entry, runs) in enumerate(scores.items()):
        dot = line_of(entry, linestyle="", marker=".", markersize=2, alpha=0.6)
        wedge = dot | {"marker": CARETLEFTBASE, "markersize": 5}
        for seed, y, values in zip(entry.seeds, _beside(place, entry), runs, strict=True):
            for shown, look in ((values >= floor, dot), (values < floor, wedge)):
                panel.axes.plot(values[shown].clip(floor), np.full(shown.sum(), y), **look)
            panel.record(entry.origin(seed), series="cll", y=values)
        if np.mean(runs) >= floor:
            _draw_mean(panel, place, entry, np.mean(runs, 1), (-np.inf, 0), series="mean_cll")
    panel.axes.set_xlabel("Log-likelihood")
    panel.note(
        "the calibrated log-likelihood. Each row of dots is one seed's resplits of the test set. "
        + MEAN
    )
    if (lowest := min(np.min(runs) for runs in scores.values())) < floor:
        panel.note(f"wedges at the left stand for values past the axis, down to {lowest:.3g}.")


def _beside(place: int, entry: EntryResults) -> np.ndarray:
    """A y for each of the entry's seeds."""
    return place + np.linspace(-0.4, 0.4, len(entry.seeds) + 2)[1:-1]


def _draw_mean(
    panel: Panel,
    place: int,
    entry: EntryResults,
    per_seed: np.ndarray,
    possible: tuple[float, float],
    **columns: str,
) -> None:
    found, row = estimate(per_seed), (place - 0.42, place + 0.42)
    panel.axes.vlines(found.mean, *row, "black", linewidth=0.7, zorder=3)
    low = high = None
    if found.margin is not None:
        low, high = np.clip(np.array(found.bounds), *possible).tolist()
        panel.axes.fill_betweenx(row, low, high, color=colour_of(entry), alpha=0.22, linewidth=0)
    panel.record(entry.origin(), **columns, y=found.mean, low=low, high=high)
