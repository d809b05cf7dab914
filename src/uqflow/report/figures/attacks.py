"""Panels of accuracy and entropy against the strength of an attack."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from uqflow.report.figures.curves import draw_over_seeds, method_keys
from uqflow.report.figures.sheet import SQUARE_ROOT, Heading, Panel, Sheet, share_y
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
    is_share = metric == "accuracy"
    draw_over_seeds(
        panel, entry, eps, per_seed, look, seeds, is_share=is_share, series=metric, attack=attack
    )
    panel.label_axes("Perturbation ε (L∞)", METRICS[metric])
    if is_share:
        panel.axes.set_ylim(-0.02, 1.02)
    else:
        panel.axes.update_datalim([(eps[0], 0)])


def draw_authors_attack(
    sheet: Sheet, entries: Sequence[EntryResults], labels: Sequence[str]
) -> None:
    subject = f"{entries[0].experiment.title}, “authors” protocol"
    headings = [
        Heading(label, f"{metric.capitalize()} under attack", subject)
        for label, metric in zip(labels, METRICS, strict=True)
    ]
    sheet.note(PROTOCOL_NOTES["authors"])
    for metric, panel in zip(METRICS, sheet.panels(headings, 2, aspect=0.7), strict=True):
        for entry in entries:
            draw_attack(panel, entry, "authors", metric)


def draw_protocols(sheet: Sheet, entries: Sequence[EntryResults], letters: Iterator[str]) -> None:
    """A row for each metric, and a column for each attack on the entries."""
    attacks = [attack for attack in PROTOCOL_NOTES if attack in entries[0].shown.attacks]
    for metric in METRICS:
        headings = [Heading(f"({next(letters)})", f"“{attack}”") for attack in attacks]
        panels = sheet.panels(headings, len(headings), aspect=0.55, shared_y=True)
        for panel, attack in zip(panels, attacks, strict=True):
            for entry in entries:
                draw_attack(panel, entry, attack, metric)
            sheet.note(PROTOCOL_NOTES[attack])
            if attack == "pgd":
                _stretch_near_zero(panel)
        share_y(panels)
    sheet.legend(method_keys(entries))


def _stretch_near_zero(panel: Panel) -> None:
    """PGD does its harm at the smallest radii."""
    if (largest := panel.axes.dataLim.x1) > 0:
        panel.axes.set_xscale("function", functions=SQUARE_ROOT)
        panel.axes.set_xticks(ticks := largest * np.array([0, 0.05, 0.2, 0.5, 1]))
        panel.axes.set_xticklabels(f"{tick:.3g}" for tick in ticks)
        panel.axes.set_xlim(-0.002 * largest, 1.1 * largest)
        panel.note("the axis of ε is stretched near 0.")
