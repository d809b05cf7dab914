"""The CDN paper's toy regressions: one panel for each method, one block for each data set."""

from collections.abc import Callable, Sequence
from string import ascii_uppercase

import numpy as np

from uqflow.core.errors import counted
from uqflow.report.figures.regression import BAND_STDS, draw_fit, fit_keys
from uqflow.report.figures.sheet import Heading, Sheet
from uqflow.report.results import EntryResults, Results

NOISE_NAMES = {"learned": "Noise: learned", "input": "Noise: by input"}
NOTES = (
    "Panels show the first seed alone, because each seed draws data of its own.",
    "The y axis is cropped around the training data. The CSV file has the bands in full.",
)
TWO_BANDS = (
    "The darker band holds the spread of the draws' means alone, which is all that the CDN's "
    "authors draw in their code. The lighter adds the method's observation noise, and is the one "
    "to compare with the data. That noise has a fixed variance σ², one learned level, or a "
    "variance that the network outputs for each input, as each panel says."
)
BANDS = {"total_std": f"±{BAND_STDS} STD with noise", "std": f"±{BAND_STDS} STD without"}


def toy_regressions(
    results: Results,
    columns: int,
    aspect: float,
    subtitles: Sequence[Callable[[EntryResults], str]],
    bands: Sequence[str] = tuple(BANDS),
) -> Sheet:
    """Each of `subtitles` gives one line below a network's title."""
    sheet = Sheet(results)
    for letter, experiment in zip(ascii_uppercase, results.experiments, strict=False):
        seed, targets = experiment.shown_seed, experiment.data.aid("targets")
        sheet.section(f"{experiment.title}: {len(targets)} points, seed {seed}")
        headings = [
            Heading(
                f"{letter}{number}",
                entry.shown.own_label or entry.shown.label,
                "\n".join(line(entry) for line in subtitles if entry.shown.is_network),
            )
            for number, entry in enumerate(experiment.entries, 1)
        ]
        reach = 2 * np.abs(targets).max()
        panels = sheet.panels(headings, columns, aspect, shared_y=True)
        for panel, entry in zip(panels, experiment.entries, strict=True):
            std, noise_std = map(entry.curves(seed).predicted, ("std", "noise_std"))
            stds = {"total_std": np.hypot(std, noise_std), "std": std}
            draw_fit(panel, entry, seed, {band: stds[band] for band in bands})
            panel.axes.set_ylim(-reach, reach)
    sheet.legend(fit_keys(*(BANDS[band] for band in bands)))
    for note in (*NOTES, *[TWO_BANDS] * (len(bands) > 1)):
        sheet.note(note)
    return sheet


def _noise_name(entry: EntryResults) -> str:
    variance = entry.recipe["observation"]["variance"]
    return NOISE_NAMES.get(variance) or f"Noise: σ² = {variance:g}"


def _steps(entry: EntryResults) -> str:
    return counted(entry.recipe["training"]["steps"], "step")


FIG5_COLUMNS, FIG5_ASPECT = 6, 1.45


def cdn_fig5(results: Results) -> Sheet:
    """CDN, Figure 5: every method on the two toy regressions."""
    sheet = toy_regressions(results, FIG5_COLUMNS, FIG5_ASPECT, [_steps], ["total_std"])
    sheet.note(
        "Bands are of the predictive distribution, with each method's observation noise. "
        "The CDN's authors leave that out in their code, and cdn_fig5_noise shows both."
    )
    return sheet


def cdn_fig5_noise(results: Results) -> Sheet:
    """How much of each band of Figure 5 is observation noise."""
    return toy_regressions(results, FIG5_COLUMNS, FIG5_ASPECT, [_noise_name])


def cdn_toy_ablation(results: Results) -> Sheet:
    """By length of training and by training samples (the paper's footnote 11)."""
    return toy_regressions(results, 4, 0.72, [_training, _noise_name])


def _training(entry: EntryResults) -> str:
    samples = entry.recipe["options"].get("samples", 1)
    return f"{_steps(entry)}, {counted(samples, 'sample')}"
