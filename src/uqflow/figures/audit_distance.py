"""Whether each method's STD grows with the distance from the training data."""

import numpy as np

from uqflow.data.dataset import GRID, Dataset
from uqflow.figures.curves import draw_over_seeds, method_keys
from uqflow.figures.sheet import Heading, Panel, Sheet
from uqflow.figures.stds import STD_NAMES, mean_auroc, tick_powers_of_ten
from uqflow.report.results import Entry, Results

BIN_WIDTH = 0.2
STDS = {"(a)": "logit_std", "(b)": "prob_std"}


def make(results: Results) -> Sheet:
    (experiment,) = results.experiments
    sheet = Sheet(results)
    bins = [_distance_bins(experiment.dataset(seed)) for seed in experiment.seeds]
    headings = [Heading(label, STD_NAMES[std]) for label, std in STDS.items()]
    logits, probabilities = panels = sheet.panels(headings, columns=2, aspect=0.62)
    for panel, std in zip(panels, STDS.values(), strict=True):
        for entry in experiment.entries:
            _draw_medians(panel, entry, std, bins)
            panel.record(entry.origin(), series=f"auroc_{std}", y=mean_auroc(entry, std))
        panel.label_axes("Distance to the nearest training point", "Median STD")
    logits.axes.set_yscale("log")
    tick_powers_of_ten(logits.axes.yaxis)
    probabilities.axes.set_ylim(-0.02, 0.52)

    sheet.legend(method_keys(experiment.entries, _with_aurocs))
    sheet.note(
        f"Each point is the median over a grid's inputs in a bin {BIN_WIDTH} wide. The outer "
        "circle's radius is 1."
    )
    sheet.note(
        "In brackets: the chance that an OOD input has a larger STD than a test input (AUROC), "
        "for logits and for probabilities, as a mean over seeds."
    )
    return sheet


def _distance_bins(dataset: Dataset) -> np.ndarray:
    """The bin of each grid point."""
    offsets = dataset.arrays[f"plot/{GRID}"][:, None] - dataset.arrays["plot/train"]
    return (np.linalg.norm(offsets, axis=-1).min(1) / BIN_WIDTH).astype(int)


def _draw_medians(panel: Panel, entry: Entry, std: str, bins: list[np.ndarray]) -> None:
    filled = np.array(sorted(set.intersection(*map(set, bins))))
    per_seed = []
    for seed, bin_of in zip(entry.seeds, bins, strict=True):
        values = entry.predictions(seed, GRID)[std]
        per_seed.append([np.median(values[bin_of == each]) for each in filled])
    draw_over_seeds(panel, entry, (filled + 0.5) * BIN_WIDTH, np.array(per_seed), series=std)


def _with_aurocs(entry: Entry) -> str:
    return f"{entry.label} ({', '.join(f'{mean_auroc(entry, std):.3f}' for std in STDS.values())})"
