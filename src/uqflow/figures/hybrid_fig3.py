"""HybridBNN, Figure 3: a few MNIST images to train on, and noise as the OOD set."""

from uqflow.figures.curves import method_keys
from uqflow.figures.reliability import draw_reliability
from uqflow.figures.sheet import Heading, Sheet
from uqflow.figures.spread import draw_histograms, histogram_headings, histogram_keys
from uqflow.figures.stds import BOTH_READINGS
from uqflow.report.names import data_name
from uqflow.report.results import Results

COLUMNS = 3


def make(results: Results) -> Sheet:
    (experiment,) = results.experiments
    entries, sheet = experiment.entries, Sheet(results)
    sheet.section(f"{data_name(experiment.shown.source)} against {data_name(experiment.first_ood)}")
    sheet.note(BOTH_READINGS)
    for std, label in {"prob_std": "A{}", "logit_std": "A{}*"}.items():
        panels = sheet.panels(histogram_headings(entries, label, std), COLUMNS, aspect=0.65)
        draw_histograms(panels, entries, std)
    sheet.legend(histogram_keys())
    (panel,) = sheet.panels([Heading("B", "Reliability", "Test set")], columns=2)
    draw_reliability(panel, entries)
    sheet.legend(method_keys(entries))
    return sheet
