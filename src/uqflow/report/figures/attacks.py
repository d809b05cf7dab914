"""Panels of accuracy and entropy against the strength of an attack."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from uqflow.report.figures.curves import draw_over_seeds, method_keys
from uqflow.report.figures.sheet import Heading, Panel, Sheet, share_y
from uqflow.report.labels import data_name
from uqflow.report.results import EntryResults

METRICS = {"accuracy": "Accuracy", "entropy": "Mean entropy (nats)"}
PROTOCOL_NOTES = {
    "authors": "The “authors” protocol is FGSM in which each predictive draw gets an "
    "adversarial image of its own, aimed at the model's own label, with a gradient that mixes "
    "independent draws of the weights. As in their code, that gradient underflows on a confident "
    "draw and leaves the image unchanged. Ensembles and DPN use their exact mean throughout.",
    "fgsm": "“fgsm” is what the CDN paper's text describes: one pass with the true label, "
    "without underflow, gives one input, which all predictive draws see.",
    "pgd": "“pgd” takes many small steps against the mean probability over draws, and gives one "
    "image, which all predictive draws see.",
}


def draw_attack(
    panel: Panel,
    entry: EntryResults,
    attack: str,
    metric: str,
    look: Mapping[str, Any] | None = None,
) -> None:
    eps, per_seed, seeds = entry.under_attack(attack, metric)
    draw_over_seeds(panel, entry, eps, per_seed, look, seeds, series=metric, attack=attack)
    panel.label_axes("Perturbation ε (L∞)", METRICS[metric])
    if metric == "accuracy":
        panel.axes.set_ylim(-0.02, 1.02)
    else:
        panel.axes.update_datalim([(eps[0], 0)])


def authors_panels(sheet: Sheet, labels: Sequence[str], subject: str) -> dict[str, Panel]:
    """A row with an empty panel for each metric."""
    headings = [
        Heading(label, f"{metric.capitalize()} under attack", f"{subject}, “authors” protocol")
        for label, metric in zip(labels, METRICS, strict=True)
    ]
    sheet.note(PROTOCOL_NOTES["authors"])
    return dict(zip(METRICS, sheet.panels(headings, columns=2, aspect=0.7), strict=True))


def draw_authors_attack(
    sheet: Sheet, entries: Sequence[EntryResults], labels: Sequence[str]
) -> None:
    subject = data_name(entries[0].experiment.shown.source)
    for metric, panel in authors_panels(sheet, labels, subject).items():
        for entry in entries:
            draw_attack(panel, entry, "authors", metric)


def draw_protocols(sheet: Sheet, entries: Sequence[EntryResults], letters: Iterator[str]) -> None:
    """A row for each metric, and a column for each attack on the entries."""
    attacks = [attack for attack in PROTOCOL_NOTES if attack in entries[0].shown.attacks]
    for metric in METRICS:
        headings = [Heading(f"({next(letters)})", f"“{attack}”") for attack in attacks]
        panels = sheet.panels(headings, len(headings), aspect=0.62, shared_y=True)
        for panel, attack in zip(panels, attacks, strict=True):
            for entry in entries:
                draw_attack(panel, entry, attack, metric)
            sheet.note(PROTOCOL_NOTES[attack])
        share_y(panels)
    sheet.legend(method_keys(entries))
