"""Panels that show single runs as points, where a mean would hide how they differ."""

from collections.abc import Sequence

import numpy as np
from matplotlib.markers import CARETDOWNBASE

from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import colour_of, line_of
from uqflow.report.results import EntryResults


def draw_seeds(
    panel: Panel, entries: Sequence[EntryResults], metric: str, split: str, unit: str
) -> None:
    for place, entry in enumerate(entries):
        values = entry.score(metric, split)
        panel.axes.plot(_beside(place, entry), values, **line_of(entry, linestyle=""))
        _draw_mean(panel, place, entry, values.mean())
        flagged = entry.trained_on(split)
        for seed, value in zip(entry.seeds, values.tolist(), strict=True):
            origin = entry.origin(seed)
            panel.record(origin, series=metric, split=split, y=value, trained_on_ood=flagged)
        if flagged:
            panel.sheet.note(entry.auxiliary_note)
    panel.axes.set_xticks([])
    panel.label_axes("Methods, in the legend's order", unit)
    panel.sheet.note("Each marker is one seed, and the line through them is their mean.")
    for note in panel.sheet.results.ood_score_notes if metric == "auroc" else ():
        panel.sheet.note(note)


def draw_cll(panel: Panel, entries: Sequence[EntryResults]) -> None:
    scores = {entry: [entry.repeats(seed, "cll") for seed in entry.seeds] for entry in entries}
    # One resplit whose temperature went to its bound would flatten all the others.
    middles = [np.quantile(run, (0.25, 0.75)) for runs in scores.values() for run in runs]
    floor = np.min(middles) - np.ptp(middles)
    for place, (entry, runs) in enumerate(scores.items()):
        dot = line_of(entry, linestyle="", marker=".", markersize=2, alpha=0.6)
        wedge = dot | {"marker": CARETDOWNBASE, "markersize": 5}
        for seed, x, values in zip(entry.seeds, _beside(place, entry), runs, strict=True):
            for shown, look in ((values >= floor, dot), (values < floor, wedge)):
                panel.axes.plot(np.full(shown.sum(), x), values[shown].clip(floor), **look)
            panel.record(entry.origin(seed), series="cll", y=values)
        if (mean := float(np.mean(runs))) >= floor:
            _draw_mean(panel, place, entry, mean)
    panel.axes.set_xticks([])
    panel.label_axes("Seeds of each method", "Log-likelihood")
    panel.note(
        "the calibrated log-likelihood, with methods in the legend's order. Each column of dots is "
        "one seed's resplits of the test set, and a line is a method's mean."
    )
    if (lowest := min(np.min(runs) for runs in scores.values())) < floor:
        panel.note(f"wedges at the bottom stand for values below the axis, down to {lowest:.3g}.")


def _beside(place: int, entry: EntryResults) -> np.ndarray:
    """An x for each of the entry's seeds."""
    return place + np.linspace(-0.4, 0.4, len(entry.seeds) + 2)[1:-1]


def _draw_mean(panel: Panel, place: int, entry: EntryResults, mean: float) -> None:
    panel.axes.hlines(mean, place - 0.4, place + 0.4, colour_of(entry), linewidth=0.7)
