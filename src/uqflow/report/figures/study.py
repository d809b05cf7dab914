"""The figures that any experiment has. The papers' figures are made of the same panels."""

from collections.abc import Sequence

import numpy as np

from uqflow.metrics.curves import KEPT_SHARES, LEVELS
from uqflow.report.figures.attacks import draw_protocols
from uqflow.report.figures.curves import draw_over_seeds, method_keys
from uqflow.report.figures.entropy import draw_entropy_cdfs
from uqflow.report.figures.reliability import draw_reliability
from uqflow.report.figures.rotation import draw_rotation
from uqflow.report.figures.runs import draw_cll, draw_seeds
from uqflow.report.figures.sheet import Heading, Panel, Sheet, panel_letters
from uqflow.report.figures.style import LIGHT_GREY
from uqflow.report.labels import data_name
from uqflow.report.results import EntryResults, Results


def reliability(results: Results) -> Sheet:
    sheet, panel, entries = _one_panel(results, "Reliability")
    if entries[0].has_score("accuracy"):
        draw_reliability(panel, entries)
    else:
        panel.axes.plot([0, 1], [0, 1], color=LIGHT_GREY, linewidth=0.8)
        _draw_test_curves(panel, entries, "coverage", LEVELS)
        panel.label_axes("Level of the central interval", "Share of rows inside it")
        sheet.note("The diagonal is perfect calibration. Below it, intervals are too narrow.")
    sheet.legend(method_keys(entries))
    return sheet


def cll(results: Results) -> Sheet:
    (experiment,) = results.experiments
    sheet, entries = Sheet(results), experiment.entries
    heading = Heading("(a)", "Calibrated log-likelihood", f"{experiment.title}, test set")
    (panel,) = sheet.named_rows([heading], [entry.label for entry in entries], row_height=0.3)
    draw_cll(panel, entries)
    return sheet


def risk(results: Results) -> Sheet:
    sheet, panel, entries = _one_panel(results, "Error among the surest rows")
    _draw_test_curves(panel, entries, "risk", KEPT_SHARES)
    classifies = entries[0].has_score("accuracy")
    panel.label_axes("Share of rows kept", "Error rate" if classifies else "RMSE")
    sheet.note(f"Rows are ordered by their {'entropy' if classifies else 'predictive STD'}.")
    sheet.legend(method_keys(entries))
    return sheet


def entropy(results: Results) -> Sheet:
    (experiment,) = results.experiments
    sheet = Sheet(results)
    draw_entropy_cdfs(sheet, experiment.entries, ("test", *experiment.shown.ood))
    sheet.legend(method_keys(experiment.entries))
    return sheet


def attacks(results: Results) -> Sheet:
    sheet = Sheet(results)
    draw_protocols(sheet, results.entries, panel_letters())
    return sheet


def shift(results: Results) -> Sheet:
    (experiment,) = results.experiments
    sheet, letters, entries = Sheet(results), panel_letters(), experiment.entries
    ood = experiment.shown.ood
    headings = [Heading(f"({next(letters)})", data_name(name), "Detection") for name in ood]
    for panel, name in zip(
        sheet.named_rows(headings, [e.label for e in entries]), ood, strict=True
    ):
        draw_seeds(panel, entries, "auroc", name, "AUROC")
        panel.axes.axvline(0.5, color=LIGHT_GREY, linewidth=0.8)
        sheet.note("AUROC tells test inputs from shifted ones. The grey line is chance.")
    if len(entries[0].angles):
        draw_rotation(sheet, entries, letters)
    return sheet


def _one_panel(results: Results, title: str) -> tuple[Sheet, Panel, list[EntryResults]]:
    (experiment,) = results.experiments
    sheet = Sheet(results)
    (panel,) = sheet.panels([Heading("(a)", title, f"{experiment.title}, test set")], 1, 0.55)
    return sheet, panel, experiment.entries


def _draw_test_curves(
    panel: Panel, entries: Sequence[EntryResults], name: str, x: np.ndarray
) -> None:
    for entry in entries:
        per_seed = np.array([entry.curves(seed).test[name] for seed in entry.traced])
        is_share, look = name == "coverage" or entry.has_score("accuracy"), {"markevery": 2}
        draw_over_seeds(
            panel, entry, x, per_seed, look, entry.traced, is_share=is_share, series=name
        )
