"""Panels that show single runs as points, where a mean would hide how they differ."""

from collections.abc import Sequence

import numpy as np
from matplotlib.markers import CARETDOWNBASE

from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import line_of
from uqflow.report.results import Entry


def draw_seeds(panel: Panel, entries: Sequence[Entry], metric: str, split: str, unit: str) -> None:
    for place, entry in enumerate(entries):
        values, look = entry.score(metric, split), line_of(entry, linestyle="")
        offsets = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        panel.axes.plot(place + offsets, values, **look)
        panel.axes.hlines(values.mean(), place - 0.4, place + 0.4, look["color"], linewidth=0.7)
        flagged = entry.trained_on(split)
        for seed, value in zip(entry.seeds, values.tolist(), strict=True):
            origin = entry.origin(seed)
            panel.record(origin, series=metric, split=split, y=value, trained_on_ood=flagged)
        if flagged:
            panel.sheet.note(entry.auxiliary_note)
    panel.axes.set_xticks([])
    panel.label_axes("Methods, in the legend's order", unit)
    panel.sheet.note("Each marker is one seed, and the line through them is their mean.")


def draw_cll(panel: Panel, entries: Sequence[Entry]) -> None:
    seeds = list(dict.fromkeys(seed for entry in entries for seed in entry.seeds))
    scores = {(e, seed): e.repeats(seed, "cll") for e in entries for seed in e.seeds}
    # One resplit whose temperature went to its bound would flatten all the others.
    middles = [np.quantile(each, (0.25, 0.75)) for each in scores.values()]
    floor = np.min(middles) - np.ptp(middles)
    offsets = dict(zip(entries, np.linspace(-0.5, 0.5, len(entries) + 2)[1:-1], strict=True))
    for (entry, seed), values in scores.items():
        look = line_of(entry, linestyle="", markersize=2, alpha=0.6)
        x, is_low = np.full(len(values), seeds.index(seed) + offsets[entry]), values < floor
        panel.axes.plot(x[~is_low], values[~is_low], **look)
        look.update(marker=CARETDOWNBASE, markersize=5)
        panel.axes.plot(x[is_low], values[is_low].clip(floor), **look)
        panel.record(entry.origin(seed), series="cll", y=values)
    ticks = slice(None, None, 1 + len(seeds) // 7)
    panel.axes.set_xticks(range(len(seeds))[ticks], map(str, seeds[ticks]))
    panel.axes.set_xlim(-0.5, len(seeds) - 0.5)
    panel.label_axes("Seed", "Log-likelihood")
    panel.note("the calibrated log-likelihood, with one marker for each resplit of the test set.")
    if (lowest := min(values.min() for values in scores.values())) < floor:
        panel.note(f"wedges at the bottom stand for values below the axis, down to {lowest:.3g}.")
