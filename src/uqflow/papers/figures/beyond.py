"""What happens to each method's predictions as the test images are turned."""

from string import ascii_lowercase

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.data.settings import ROTATED
from uqflow.papers.tables.beyond import network_names, scale_note
from uqflow.report.figures.curves import draw_over_seeds, method_keys
from uqflow.report.figures.sheet import Heading, Sheet
from uqflow.report.results import Experiment, Results

METRICS = {
    "accuracy": ("Accuracy", "Share of images"),
    "ece": ("Calibration error", "ECE"),
    "entropy": ("Entropy", "Nats"),
    "epistemic": ("Epistemic part of the entropy", "Nats"),
}


def beyond_rotation(results: Results) -> Sheet:
    sheet, letters = Sheet(results), iter(ascii_lowercase)
    for experiment in results.experiments:
        angles, images = _rotations(experiment)
        sheet.section(f"{experiment.title}: {network_names(experiment)}")
        headings = [Heading(f"({next(letters)})", title) for title, _ in METRICS.values()]
        panels = sheet.panels(headings, columns=2, aspect=0.55)
        for panel, (metric, (_, unit)) in zip(panels, METRICS.items(), strict=True):
            for entry in experiment.entries:
                per_seed = np.column_stack([entry.score(metric, f"{ROTATED}{a}") for a in angles])
                draw_over_seeds(panel, entry, angles, per_seed, series=metric)
            panel.label_axes("Rotation (degrees, anticlockwise)", unit)
            panel.axes.set_ylim(bottom=0)
        sheet.legend(method_keys(experiment.entries))
        sheet.note(f"{scale_note(experiment)} Each angle turns the first {images:,} test images.")
    return sheet


def _rotations(experiment: Experiment) -> tuple[np.ndarray, int]:
    """The angles in rising order, and how many images each has."""
    rows = experiment.data.rows
    splits = [split for split in rows if split.startswith(ROTATED)]
    if not splits:
        raise UqflowError(
            f"{experiment.name} has no rotated images. "
            f"Set experiments.{experiment.name}.dataset.rotations."
        )
    return np.sort([int(split.removeprefix(ROTATED)) for split in splits]), rows[splits[0]]
