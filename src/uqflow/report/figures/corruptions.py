"""Scores against the severity of each corruption, as in Ovadia et al. (2019)."""

from itertools import count

import numpy as np

from uqflow.data.settings import corrupted_split
from uqflow.metrics.scoring import SCORES
from uqflow.report.figures.curves import draw_over_seeds, method_keys
from uqflow.report.figures.sheet import Heading, Sheet
from uqflow.report.labels import corruption_name
from uqflow.report.results import Results

METRICS = ("accuracy", "nll", "ece")


def corruptions(results: Results) -> Sheet:
    (experiment,) = results.experiments
    sheet, entries, places = Sheet(results), experiment.entries, count(ord("a"))
    for name, severities in experiment.shown.corruptions.items():
        headings = [Heading(f"({chr(next(places))})", corruption_name(name)) for _ in METRICS]
        splits = ["test", *(corrupted_split(name, severity) for severity in severities)]
        x = np.array([0, *severities])
        for panel, metric in zip(sheet.panels(headings, 3, aspect=0.7), METRICS, strict=True):
            for entry in entries:
                per_seed = np.column_stack([entry.score(metric, split) for split in splits])
                draw_over_seeds(
                    panel, entry, x, per_seed, is_share=metric != "nll", series=metric, split=name
                )
            panel.label_axes("Severity", SCORES[metric].label)
            panel.axes.set_xticks(x)
            panel.axes.set_ylim(0, 1 if metric == "accuracy" else None)
    sheet.note("Severity 0 is the whole test set. Methods that predict alike hide each other.")
    sheet.legend(method_keys(entries))
    return sheet
