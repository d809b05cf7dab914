"""HybridBNN, Figure 1: the toy regression."""

import numpy as np
from matplotlib.patches import Rectangle

from uqflow.data.dataset import GRID
from uqflow.figures.regression import BAND_STDS, draw_fit, fit_keys
from uqflow.figures.sheet import Heading, Sheet, share_y
from uqflow.figures.spread import draw_histograms, histogram_headings, histogram_keys
from uqflow.report.results import Results

COLUMNS = 3


def make(results: Results) -> Sheet:
    (experiment,) = results.experiments
    entries, sheet = experiment.entries, Sheet(results)
    panels = sheet.panels(histogram_headings(entries, "A{}", "std"), COLUMNS)
    draw_histograms(panels, entries, "std")
    sheet.legend(histogram_keys())

    # Each seed draws a function of its own, so fits cannot be averaged.
    seed = experiment.seeds[0]
    data = experiment.dataset(seed)
    train = np.column_stack([data.x("train"), data.y("train")])
    headings = [Heading(f"B{n}", entry.label, f"Seed {seed}") for n, entry in enumerate(entries, 1)]
    panels = sheet.panels(headings, COLUMNS, aspect=0.95)
    for panel, entry in zip(panels, entries, strict=True):
        draw_fit(panel, entry, seed, {"std": entry.predictions(seed, GRID)["std"]})
        panel.axes.add_patch(Rectangle(train.min(0), *np.ptp(train, axis=0), fill=False, lw=0.7))
    share_y(panels)
    sheet.legend(fit_keys(f"±{BAND_STDS} STD"))
    sheet.note(
        "The STD is that of the mean across draws of the weights, and leaves out observation "
        "noise. The black box bounds the training data; OOD inputs lie to its right."
    )
    return sheet
