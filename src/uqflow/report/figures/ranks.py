"""A suite's methods in the order of their mean ranks."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from uqflow.metrics.scoring import SCORES
from uqflow.report.figures.sheet import Heading, Sheet
from uqflow.report.figures.style import colour_of, line_of
from uqflow.report.results import Results
from uqflow.report.suites import origin_over, ranks_of


def ranks(results: Results, metrics: Sequence[str], **_: object) -> Sheet:
    sheet, first = Sheet(results), {entry.name: entry for entry in results.experiments[0].entries}
    headings = [
        Heading(f"({letter})", SCORES[metric].label)
        for letter, metric in zip(ascii_lowercase, metrics, strict=False)
    ]
    for panel, metric in zip(sheet.panels(headings, 2, aspect=0.7), metrics, strict=True):
        by_name = ranks_of(results, metric)
        for place, name in enumerate(sorted(by_name, key=lambda name: by_name[name].mean())):
            own, entry = by_name[name], first[name]
            beside = place + np.linspace(-0.3, 0.3, len(own) + 2)[1:-1]
            panel.axes.plot(own, beside, **line_of(entry, linestyle="", marker=".", alpha=0.5))
            panel.axes.plot(own.mean(), place, **line_of(entry, linestyle="", markersize=7))
            label = sheet.label_in(panel, entry.plain_label, (len(by_name) + 0.5, place))
            label.set_color(colour_of(entry))
            origin = origin_over([each for each in results.entries if each.name == name])
            for experiment, rank in zip(results.experiments, own.tolist(), strict=True):
                panel.record(origin, experiment=experiment.name, series=metric, x=rank)
        count = max(len(by_name), 1)
        panel.axes.set(xlim=(0.6, 1.6 * count + 0.6), ylim=(count - 0.4, -0.6), yticks=[])
        panel.axes.set_xticks(range(1, count + 1))
        panel.axes.spines["left"].set_visible(False)
        panel.axes.spines["bottom"].set_bounds(1, count)
        panel.label_axes("Rank (1 is the best)", "")
    sheet.note("A large marker is the mean rank, and each dot is one data set's.")
    return sheet
