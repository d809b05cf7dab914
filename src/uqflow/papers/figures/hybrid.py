"""The HybridBNN paper's four figures."""

import numpy as np
from matplotlib.patches import Rectangle

from uqflow.data.dataset import FINAL
from uqflow.papers.figures.maps import CLASS_COLOURS, MAP_LABELS, Mapped, draw_maps
from uqflow.papers.figures.stds import (
    BOTH_READINGS,
    STD_NAMES,
    draw_histograms,
    histogram_headings,
    histogram_keys,
)
from uqflow.report.figures.curves import draw_over_seeds, key, method_keys
from uqflow.report.figures.regression import BAND_STDS, draw_fit, fit_keys
from uqflow.report.figures.reliability import draw_reliability
from uqflow.report.figures.runs import draw_cll
from uqflow.report.figures.sheet import Heading, Panel, Sheet, share_y
from uqflow.report.figures.style import colour_of, line_style
from uqflow.report.labels import data_name
from uqflow.report.results import EntryResults, ExperimentResults, Results

FIG1_COLUMNS = 3


def hybrid_fig1(results: Results) -> Sheet:
    """HybridBNN, Figure 1: the toy regression."""
    (experiment,) = results.experiments
    entries, sheet = experiment.entries, Sheet(results)
    panels = sheet.panels(histogram_headings(entries, "A{}", "std"), FIG1_COLUMNS)
    draw_histograms(panels, entries, "std")
    sheet.legend(histogram_keys())

    # Each seed draws a function of its own, so fits cannot be averaged.
    seed, data = experiment.shown_seed, experiment.data
    train = np.column_stack([data.aid("train"), data.aid("targets")])
    headings = [Heading(f"B{n}", entry.label, f"Seed {seed}") for n, entry in enumerate(entries, 1)]
    panels = sheet.panels(headings, FIG1_COLUMNS, aspect=0.95)
    for panel, entry in zip(panels, entries, strict=True):
        draw_fit(panel, entry, seed, {"std": entry.curves(seed).predicted("std")})
        panel.axes.add_patch(Rectangle(train.min(0), *np.ptp(train, axis=0), fill=False, lw=0.7))
    share_y(panels)
    sheet.legend(fit_keys(f"±{BAND_STDS} STD"))
    sheet.note(
        "The STD is that of the mean across draws of the weights, and leaves out observation "
        "noise. The black box bounds the training data; OOD inputs lie to its right."
    )
    return sheet


FIG2_COLUMNS = 4


def hybrid_fig2(results: Results) -> Sheet:
    """HybridBNN, Figure 2: the two circles."""
    (experiment,) = results.experiments
    entries, seed, sheet = experiment.entries, experiment.shown_seed, Sheet(results)
    sheet.note(BOTH_READINGS)
    rows = {}
    for quantity, label in MAP_LABELS.items():
        titles = [entry.label for entry in entries] + ["Training data"] * (quantity == "mean")
        headings = [Heading(label.format(n), title) for n, title in enumerate(titles, 1)]
        rows[quantity] = sheet.panels(headings, FIG2_COLUMNS, 1, shared_y=True, colour_bar=True)
    draw_maps(rows, [Mapped(entry, seed) for entry in entries])
    _draw_data(rows["mean"][-1], experiment, seed)

    for std, label, beside, draw_beside in (
        ("prob_std", "D{}", Heading("C", "CLL", "Test set"), draw_cll),
        ("logit_std", "D{}*", Heading("E", "Reliability", "Test set"), draw_reliability),
    ):
        *panels, last = sheet.panels(
            [*histogram_headings(entries, label, std), beside], FIG2_COLUMNS, 0.9
        )
        draw_histograms(panels, entries, std)
        draw_beside(last, entries)
    sheet.legend(histogram_keys() + method_keys(entries))
    return sheet


def _draw_data(panel: Panel, experiment: ExperimentResults, seed: int) -> None:
    (x, y), labels = experiment.data.aid("train").T, experiment.data.aid("targets")
    panel.axes.scatter(x, y, 3, CLASS_COLOURS(labels.astype(float)), linewidths=0)
    panel.record(experiment.origin(seed), series="train", x=x, y=y, target=labels)


FIG3_COLUMNS = 3


def hybrid_fig3(results: Results) -> Sheet:
    """HybridBNN, Figure 3: a few MNIST images to train on, and noise as the OOD set."""
    (experiment,) = results.experiments
    entries, sheet = experiment.entries, Sheet(results)
    sheet.section(f"{data_name(experiment.shown.source)} against {data_name(experiment.first_ood)}")
    sheet.note(BOTH_READINGS)
    for std, label in {"prob_std": "A{}", "logit_std": "A{}*"}.items():
        panels = sheet.panels(histogram_headings(entries, label, std), FIG3_COLUMNS, aspect=0.65)
        draw_histograms(panels, entries, std)
    sheet.legend(histogram_keys())
    (panel,) = sheet.panels([Heading("B", "Reliability", "Test set")], columns=2)
    draw_reliability(panel, entries)
    sheet.legend(method_keys(entries))
    return sheet


FEWEST_COLUMNS, MOST_COLUMNS = 4, 7
STD_LOOKS = {
    "prob_std": {"linestyle": line_style(0), "marker": "o"},
    "logit_std": {"linestyle": line_style(1), "marker": "s"},
}


def hybrid_fig4(results: Results) -> Sheet:
    """HybridBNN, Figure 4: the two circles through the rounds of EM."""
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


def _steps(entry: EntryResults) -> list[str]:
    """The rounds that every seed kept before its last one, and then the trained model."""
    first_end = min(entry.curves(seed).e_steps[-1]["round"] for seed in entry.traced)
    snapshots = entry.curves(entry.traced[0]).snapshots
    return [*(step for step in snapshots if int(step) < first_end), FINAL]


def _draw_maps(sheet: Sheet, entry: EntryResults, steps: list[str]) -> None:
    seed = entry.traced[0]
    rounds = [*steps[:-1], f"{entry.curves(seed).e_steps[-1]['round']:.0f} (last)"]
    columns = min(max(len(steps), FEWEST_COLUMNS), MOST_COLUMNS)
    rows = {}
    for quantity, label in MAP_LABELS.items():
        headings = [Heading(label.format(n), "", f"Round {r}") for n, r in enumerate(rounds, 1)]
        rows[quantity] = sheet.panels(headings, columns, 1, shared_y=True, colour_bar=True)
    draw_maps(rows, [Mapped(entry, seed, step) for step in steps])


def _draw_progress(sheet: Sheet, entry: EntryResults, steps: list[str]) -> None:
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
    panel: Panel,
    entry: EntryResults,
    steps: list[str],
    metric: str,
    split: str,
    look: dict[str, str],
) -> None:
    """Rounds are spaced evenly, since most of the change comes in the first few."""
    positions = np.arange(len(steps))
    per_seed = np.column_stack([entry.score(metric, split, step) for step in steps])
    draw_over_seeds(panel, entry, positions, per_seed, look, series=metric, step=np.array(steps))
    panel.axes.set_xticks(positions, [*steps[:-1], "last"])
