"""The HybridBNN paper's four figures."""

import numpy as np
from matplotlib.patches import Rectangle

from uqflow.data.dataset import FINAL
from uqflow.papers.figures.maps import CLASS_COLOURS, MAP_LABELS, Mapped, draw_maps, frame
from uqflow.papers.figures.stds import (
    STD_NAMES,
    draw_histograms,
    histogram_headings,
    histogram_keys,
)
from uqflow.report.figures.curves import draw_over_seeds, key, method_keys
from uqflow.report.figures.regression import BAND_STDS, draw_fit, fit_keys
from uqflow.report.figures.reliability import draw_reliability
from uqflow.report.figures.runs import draw_cll
from uqflow.report.figures.sheet import SQUARE_ROOT, Heading, Panel, Sheet, share_y
from uqflow.report.figures.style import colour_of, line_style
from uqflow.report.labels import data_name
from uqflow.report.results import EntryResults, ExperimentResults, Results

COLUMNS = 3
"""One for each method of the paper."""


def hybrid_fig1(results: Results) -> Sheet:
    """HybridBNN, Figure 1: the toy regression."""
    (experiment,) = results.experiments
    entries, sheet = experiment.entries, Sheet(results)
    panels = sheet.panels(histogram_headings(entries, "A{}", "std"), COLUMNS, 0.7, shared_y=True)
    draw_histograms(panels, entries, "std")
    sheet.legend(histogram_keys())

    # Each seed draws a function of its own, so fits cannot be averaged.
    seed, data = experiment.shown_seed, experiment.data
    train = np.column_stack([data.aid("train"), data.aid("targets")])
    headings = [Heading(f"B{n}", entry.label, f"Seed {seed}") for n, entry in enumerate(entries, 1)]
    panels = sheet.panels(headings, COLUMNS, 0.85, shared_y=True)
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


READINGS = (
    "The paper does not say what its STD is taken over. It is taken over {} here, and over {} in "
    "{}: across draws of the weights, and averaged over classes."
)
SHARES = (0, 0.05, 0.2, 0.5, 1)


def hybrid_fig2(results: Results) -> Sheet:
    """HybridBNN, Figure 2: the two circles."""
    (experiment,) = results.experiments
    entries, seed, sheet = experiment.entries, experiment.shown_seed, Sheet(results)
    sheet.note(READINGS.format("probabilities", "logits", "hybrid_fig2_logits"))

    def row(headings: list[Heading], beside: Heading) -> list[Panel]:
        # Histograms leave a colour bar's room too, so that the columns line up.
        return sheet.panels(headings, COLUMNS, 1, shared_y=True, colour_bar=True, beside=beside)

    *means, data = row(
        _map_headings(entries, "mean"), Heading(f"A{len(entries) + 1}", "Training data")
    )
    *stds, cll = row(_map_headings(entries, "prob_std"), Heading("C", "Test CLL"))
    *histograms, reliability = row(
        histogram_headings(entries, "D{}", "prob_std"), _reliability("E")
    )
    draw_maps({"mean": means, "prob_std": stds}, [Mapped(entry, seed) for entry in entries])
    _draw_data(data, experiment, seed)
    sheet.name_rows(cll, [entry.label for entry in entries])
    draw_cll(cll, entries)
    draw_histograms(histograms, entries, "prob_std")
    for panel in histograms:
        # A saturated softmax puts most inputs in the first bin, which would flatten the rest.
        panel.axes.set_yscale("function", functions=SQUARE_ROOT)
        panel.axes.set(yticks=SHARES, yticklabels=[f"{s:g}" for s in SHARES], ylim=(0, 1.05))
        panel.note("the y axis is stretched near 0.")
    draw_reliability(reliability, entries)
    sheet.legend(histogram_keys() + method_keys(entries))
    return sheet


def hybrid_fig2_logits(results: Results) -> Sheet:
    """Figure 2's panels of the STD, under its other reading."""
    (experiment,) = results.experiments
    entries, sheet = experiment.entries, Sheet(results)
    sheet.note(READINGS.format("logits", "probabilities", "hybrid_fig2"))
    maps, histograms = (
        sheet.panels(headings, COLUMNS, aspect, shared_y=True, colour_bar=True)
        for headings, aspect in (
            (_map_headings(entries, "logit_std"), 1),
            (histogram_headings(entries, "D{}*", "logit_std"), 0.7),
        )
    )
    draw_maps({"logit_std": maps}, [Mapped(entry, experiment.shown_seed) for entry in entries])
    draw_histograms(histograms, entries, "logit_std")
    sheet.legend(histogram_keys())
    return sheet


def _map_headings(entries: list[EntryResults], quantity: str) -> list[Heading]:
    return [Heading(MAP_LABELS[quantity].format(n), e.label) for n, e in enumerate(entries, 1)]


def _reliability(label: str) -> Heading:
    return Heading(label, "Reliability", "Test set")


def _draw_data(panel: Panel, experiment: ExperimentResults, seed: int) -> None:
    (x, y), labels = experiment.data.aid("train").T, experiment.data.aid("targets")
    panel.axes.scatter(x, y, 3, CLASS_COLOURS(labels.astype(float)), linewidths=0)
    frame(panel, experiment.data.plane, experiment.data.aid("train"))
    panel.record(experiment.origin(seed), series="train", x=x, y=y, target=labels)


def hybrid_fig3(results: Results) -> Sheet:
    """HybridBNN, Figure 3: a few MNIST images to train on, and noise as the OOD set."""
    sheet, entries = _against_noise(results)
    sheet.note(READINGS.format("probabilities", "logits", "hybrid_fig3_logits"))
    headings = histogram_headings(entries, "A{}", "prob_std")
    *panels, reliability = sheet.panels(headings, COLUMNS, 1.1, True, beside=_reliability("B"))
    draw_histograms(panels, entries, "prob_std")
    draw_reliability(reliability, entries)
    sheet.legend(histogram_keys() + method_keys(entries))
    return sheet


def hybrid_fig3_logits(results: Results) -> Sheet:
    """Figure 3's panels of the STD, under its other reading."""
    sheet, entries = _against_noise(results)
    sheet.note(READINGS.format("logits", "probabilities", "hybrid_fig3"))
    headings = histogram_headings(entries, "A{}*", "logit_std")
    draw_histograms(sheet.panels(headings, COLUMNS, 0.7, shared_y=True), entries, "logit_std")
    sheet.legend(histogram_keys())
    return sheet


def _against_noise(results: Results) -> tuple[Sheet, list[EntryResults]]:
    (experiment,), sheet = results.experiments, Sheet(results)
    sheet.section(f"{experiment.title} against {data_name(experiment.first_ood)}")
    return sheet, experiment.entries


FEWEST_COLUMNS, MOST_COLUMNS = 4, 7
STD_LOOKS = {"prob_std": {"linestyle": line_style(0)}, "logit_std": {"linestyle": line_style(1)}}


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
    draw_over_seeds(
        panel, entry, positions, per_seed, look, is_share=True, series=metric, step=np.array(steps)
    )
    panel.axes.set_xticks(positions, [*steps[:-1], "last"])
