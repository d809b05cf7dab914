"""The CDN paper's toy regressions: one panel for each method, one block for each data set."""

from collections.abc import Callable
from string import ascii_uppercase

import numpy as np

from uqflow.core.errors import counted
from uqflow.report.figures.regression import BAND_STDS, draw_fit, fit_keys
from uqflow.report.figures.sheet import Heading, Sheet
from uqflow.report.results import EntryResults, Results

NOISE_NAMES = {"learned": "Noise: learned", "input": "Noise: by input"}
NOTES = (
    "Panels show the first seed alone, because each seed draws data of its own.",
    "Every method gets the same two bands. The darker holds the spread of the draws' means alone, "
    "which is all that the CDN's authors draw. The lighter adds the method's observation noise, "
    "and is the one to compare with the data. That noise has a fixed variance σ², one learned "
    "level, or a variance that the network outputs for each input, as each panel says.",
    "The y axis is cropped around the training data. The CSV file has the bands in full.",
)


def toy_regressions(
    results: Results, columns: int, describe: Callable[[EntryResults], str]
) -> Sheet:
    """`describe` gives the lines below a panel's title."""
    sheet = Sheet(results)
    for letter, experiment in zip(ascii_uppercase, results.experiments, strict=False):
        seed, targets = experiment.shown_seed, experiment.data.aid("targets")
        sheet.section(f"{experiment.title}: {len(targets)} points, seed {seed}")
        headings = [
            Heading(
                f"{letter}{number}",
                entry.shown.own_label or entry.shown.label,
                f"{describe(entry)}\n{_noise_name(entry)}" if entry.shown.is_network else "\n",
            )
            for number, entry in enumerate(experiment.entries, 1)
        ]
        reach = 2 * np.abs(targets).max()
        panels = sheet.panels(headings, columns, aspect=0.22 * columns, shared_y=True)
        for panel, entry in zip(panels, experiment.entries, strict=True):
            std, noise_std = map(entry.curves(seed).predicted, ("std", "noise_std"))
            draw_fit(panel, entry, seed, {"total_std": np.hypot(std, noise_std), "std": std})
            panel.axes.set_ylim(-reach, reach)
            panel.axes.locator_params("x", nbins=4)
    sheet.legend(fit_keys(f"±{BAND_STDS} STD with noise", f"±{BAND_STDS} STD without"))
    for note in NOTES:
        sheet.note(note)
    return sheet


def _noise_name(entry: EntryResults) -> str:
    variance = entry.recipe["observation"]["variance"]
    return NOISE_NAMES.get(variance) or f"Noise: σ² = {variance:g}"


def _steps(entry: EntryResults) -> str:
    return counted(entry.recipe["training"]["steps"], "step")


FIG5_COLUMNS = 6


def cdn_fig5(results: Results) -> Sheet:
    """CDN, Figure 5: every method on the two toy regressions."""
    return toy_regressions(results, FIG5_COLUMNS, _steps)


ABLATION_COLUMNS = 4


def cdn_toy_ablation(results: Results) -> Sheet:
    """By length of training and by training samples (the paper's footnote 11)."""
    return toy_regressions(results, ABLATION_COLUMNS, _training)


def _training(entry: EntryResults) -> str:
    samples = entry.recipe["options"].get("samples", 1)
    return f"{_steps(entry)}, {counted(samples, 'sample')}"
