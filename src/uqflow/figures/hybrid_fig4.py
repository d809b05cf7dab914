"""HybridBNN, Figure 4: the two circles through the rounds of EM."""

import numpy as np

from uqflow.data.predictions import FINAL
from uqflow.figures.curves import draw_over_seeds, key
from uqflow.figures.maps import MAP_LABELS, Mapped, draw_maps
from uqflow.figures.sheet import Heading, Panel, Sheet
from uqflow.figures.stds import STD_NAMES
from uqflow.figures.style import colour_of, line_style
from uqflow.report.results import Entry, Results

FEWEST_COLUMNS, MOST_COLUMNS = 4, 7
STD_LOOKS = {
    "prob_std": {"linestyle": line_style(0), "marker": "o"},
    "logit_std": {"linestyle": line_style(1), "marker": "s"},
}


def make(results: Results) -> Sheet:
    sheet = Sheet(results)
    for entry in results.entries:
        steps = _steps(entry)
        sheet.section(f"{entry.experiment.title}: {entry.label}")
        _draw_maps(sheet, entry, steps)
        _draw_progress(sheet, entry, steps)
    sheet.note(
        "Round 0 is before the first M-step. STDs are across draws of the weights. AUROC is the "
        "chance that an OOD input has a larger STD than a test input."
    )
    return sheet


def _steps(entry: Entry) -> list[str]:
    """The rounds that every seed kept before its last one, and then the trained model."""
    first_end = min(entry.history(seed)[-1]["round"] for seed in entry.seeds)
    return [*(step for step in entry.snapshots(entry.seeds[0]) if int(step) < first_end), FINAL]


def _draw_maps(sheet: Sheet, entry: Entry, steps: list[str]) -> None:
    seed = entry.seeds[0]
    rounds = [*steps[:-1], f"{entry.history(seed)[-1]['round']:.0f} (last)"]
    columns = min(max(len(steps), FEWEST_COLUMNS), MOST_COLUMNS)
    rows = {}
    for quantity, label in MAP_LABELS.items():
        headings = [Heading(label.format(n), "", f"Round {r}") for n, r in enumerate(rounds, 1)]
        rows[quantity] = sheet.panels(headings, columns, 1, shared_y=True, colour_bar=True)
    draw_maps(rows, [Mapped(entry, seed, step) for step in steps])


def _draw_progress(sheet: Sheet, entry: Entry, steps: list[str]) -> None:
    headings = [Heading("C", "Test accuracy"), Heading("D", "OOD separation")]
    accuracy, separation = sheet.panels(headings, columns=2, aspect=0.5)
    _draw_metric(accuracy, entry, steps, "accuracy", "test", {})
    accuracy.label_axes("EM round", "Accuracy")
    for std, look in STD_LOOKS.items():
        _draw_metric(separation, entry, steps, f"auroc_{std}", entry.experiment.first_ood, look)
    separation.label_axes("EM round", "AUROC")
    separation.axes.set_ylim(-0.04, 1.04)
    colour = colour_of(entry)
    sheet.legend([key(f"D: {STD_NAMES[s]}", color=colour, **look) for s, look in STD_LOOKS.items()])


def _draw_metric(
    panel: Panel, entry: Entry, steps: list[str], metric: str, split: str, look: dict[str, str]
) -> None:
    """Rounds are spaced evenly, since most of the change comes in the first few."""
    positions = np.arange(len(steps))
    per_seed = np.column_stack([entry.score(metric, split, step) for step in steps])
    draw_over_seeds(panel, entry, positions, per_seed, look, series=metric, step=np.array(steps))
    panel.axes.set_xticks(positions, [*steps[:-1], "last"])
