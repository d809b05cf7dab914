"""HybridBNN, Figure 2: the two circles."""

from collections.abc import Sequence

import numpy as np

from uqflow.figures.curves import method_keys
from uqflow.figures.maps import CLASS_COLOURS, MAP_LABELS, Mapped, draw_maps
from uqflow.figures.reliability import draw_reliability
from uqflow.figures.sheet import Heading, Panel, Sheet
from uqflow.figures.spread import draw_histograms, histogram_headings, histogram_keys
from uqflow.figures.stds import BOTH_READINGS
from uqflow.figures.style import line_of
from uqflow.report.results import Entry, Experiment, Results

COLUMNS = 4


def make(results: Results) -> Sheet:
    (experiment,) = results.experiments
    entries, seed, sheet = experiment.entries, experiment.seeds[0], Sheet(results)
    sheet.note(BOTH_READINGS)
    rows = {}
    for quantity, label in MAP_LABELS.items():
        titles = [entry.label for entry in entries] + ["Training data"] * (quantity == "mean")
        headings = [Heading(label.format(n), title) for n, title in enumerate(titles, 1)]
        rows[quantity] = sheet.panels(headings, COLUMNS, 1, shared_y=True, colour_bar=True)
    draw_maps(rows, [Mapped(entry, seed) for entry in entries])
    _draw_data(rows["mean"][-1], experiment, seed)

    for std, label, beside, draw_beside in (
        ("prob_std", "D{}", Heading("C", "CLL", "Test set"), _draw_cll),
        ("logit_std", "D{}*", Heading("E", "Reliability", "Test set"), draw_reliability),
    ):
        *panels, last = sheet.panels(
            [*histogram_headings(entries, label, std), beside], COLUMNS, 0.9
        )
        draw_histograms(panels, entries, std)
        draw_beside(last, entries)
    sheet.legend(histogram_keys() + method_keys(entries))
    return sheet


def _draw_data(panel: Panel, experiment: Experiment, seed: int) -> None:
    data = experiment.dataset(seed)
    (x, y), labels = data.arrays["plot/train"].T, data.y("train")
    panel.axes.scatter(x, y, 3, CLASS_COLOURS(labels.astype(float)), linewidths=0)
    panel.record(experiment.origin(seed), series="train", x=x, y=y, target=labels)


def _draw_cll(panel: Panel, entries: Sequence[Entry]) -> None:
    seeds = entries[0].seeds
    offsets = np.linspace(-0.5, 0.5, len(entries) + 2)[1:-1]
    for entry, offset in zip(entries, offsets, strict=True):
        look = line_of(entry, linestyle="", markersize=2, alpha=0.6)
        for position, seed in enumerate(seeds):
            scores = entry.repeats(seed, "cll")
            panel.axes.plot(np.full(len(scores), position + offset), scores, **look)
            panel.record(entry.origin(seed), series="cll", y=scores)
    ticks = slice(None, None, 1 + len(seeds) // 7)
    panel.axes.set_xticks(range(len(seeds))[ticks], map(str, seeds[ticks]))
    panel.axes.set_xlim(-0.5, len(seeds) - 0.5)
    panel.label_axes("Seed", "Log-likelihood")
    panel.sheet.note(
        "C: the calibrated log-likelihood, with one marker for each resplit of the test set."
    )
