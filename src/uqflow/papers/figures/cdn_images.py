"""The CDN paper's figures of entropy and attacks on images, and the audit of those attacks."""

from collections.abc import Callable
from string import ascii_lowercase

import numpy as np
from matplotlib.ticker import FixedLocator

from uqflow.report.figures.attacks import (
    PROTOCOL_NOTES,
    draw_attack,
    draw_authors_attack,
    draw_protocols,
)
from uqflow.report.figures.curves import key, method_keys
from uqflow.report.figures.entropy import draw_entropy_cdfs
from uqflow.report.figures.runs import draw_seeds
from uqflow.report.figures.sheet import TICK_FORMAT, Heading, Panel, Sheet
from uqflow.report.figures.style import colour_of, line_style
from uqflow.report.labels import data_name
from uqflow.report.results import EntryResults, Results


def entropy_and_attack(
    results: Results, group: str, name_of: Callable[[EntryResults], str]
) -> Sheet:
    """(a) and (b) show the entries of `group`, if it has any; (c) and (d) those attacked."""
    (experiment,) = results.experiments
    entries = experiment.entries
    compared = [entry for entry in entries if group in entry.shown.groups] or entries
    attacked = [entry for entry in entries if entry.shown.attacks]
    sheet = Sheet(results)
    sheet.note("The legend gives each method's test accuracy in brackets.")
    draw_entropy_cdfs(sheet, compared, ("test", experiment.first_ood))
    if attacked:
        draw_authors_attack(sheet, attacked, ("(c)", "(d)"))

    accuracy = {entry: float(entry.score("accuracy").mean()) for entry in (*compared, *attacked)}
    for entry, value in accuracy.items():
        sheet.numbers.add({"panel": "legend", **entry.origin(), "series": "accuracy", "y": value})
    sheet.legend(method_keys(accuracy, lambda entry: f"{name_of(entry)} ({accuracy[entry]:.3f})"))
    for panels, shown, others in (("(a, b)", compared, attacked), ("(c, d)", attacked, compared)):
        if others and (only := [name_of(entry) for entry in shown if entry not in others]):
            sheet.note(f"Only in {panels}: {'; '.join(only)}.")
    return sheet


def cdn_fig1(results: Results) -> Sheet:
    """CDN, Figure 1: every method's entropy in and out of distribution, and under attack."""
    return entropy_and_attack(results, "comparison", lambda entry: entry.label)


def cdn_fig3(results: Results) -> Sheet:
    """CDN, Figure 3: the objectives, each approximated with 1 and with 10 samples."""
    sheet = entropy_and_attack(results, "objectives", _objective_name)
    sheet.note("The number after a name is how many draws of the weights a training step takes.")
    return sheet


def _objective_name(entry: EntryResults) -> str:
    """The paper's `Objective-S`, unless the config gives a label."""
    options = entry.recipe["options"]
    if entry.shown.own_label or "samples" not in options:
        return entry.label
    objective = f", {options['objective'].upper()}" if "objective" in options else ""
    return f"{entry.label}{objective}-{options['samples']}"


MARKERS = {"accuracy": "o", "entropy": "x"}
"""The paper's."""


def cdn_fig4(results: Results) -> Sheet:
    """CDN, Figure 4: attacks that average several forward and backward passes."""
    sheet = Sheet(results)
    for letter, entry in zip(ascii_lowercase, results.entries, strict=False):
        subject = f"{entry.label}, {entry.experiment.title}, “authors” protocol"
        heading = Heading(f"({letter})", "Accuracy and entropy under attack", subject)
        (panel,) = sheet.panels([heading], 1, aspect=0.5)
        keys, colour = [], colour_of(entry)
        for index, attack in enumerate(entry.shown.attacks):
            line = {"color": colour, "linestyle": line_style(index)}
            for metric, marker in MARKERS.items():
                draw_attack(
                    panel, entry, attack, metric, line | {"marker": marker, "markersize": 4}
                )
            keys.append(key(f"{attack.removeprefix('authors') or 1}-sample attack", **line))
        panel.axes.set_ylabel("Accuracy; mean entropy (nats)")
        panel.axes.autoscale(axis="y")
        point = {"color": colour, "linestyle": "", "markersize": 4}
        sheet.legend(keys + [key(m.capitalize(), marker=MARKERS[m], **point) for m in MARKERS])
    sheet.note(PROTOCOL_NOTES["authors"])
    sheet.note("An attack with several samples averages the adversarial images, not the gradients.")
    return sheet


def cdn_fig7(results: Results) -> Sheet:
    """CDN, Figure 7: Fashion-MNIST under attack."""
    sheet = Sheet(results)
    draw_authors_attack(sheet, results.entries, ("(a)", "(b)"))
    sheet.legend(method_keys(results.entries))
    return sheet


def audit_attacks(results: Results) -> Sheet:
    """How much of each method's robustness depends on the way that it is attacked."""
    sheet, letters = Sheet(results), iter(ascii_lowercase)
    for experiment in results.experiments:
        sheet.section(experiment.title)
        draw_protocols(sheet, experiment.entries, letters)
    return sheet


SEED_METRICS = {"mmc": "MMC-out", "auroc": "AUROC"}


def cdn_seeds(results: Results) -> Sheet:
    """The two OOD columns of Table 1, with each seed as a point."""
    sheet, letters = Sheet(results), iter(ascii_lowercase)
    for experiment in results.experiments:
        sheet.section(f"{experiment.title} against {data_name(experiment.first_ood)}")
        headings = [Heading(f"({next(letters)})", title) for title in SEED_METRICS.values()]
        panels = sheet.named_rows(headings, [entry.label for entry in experiment.entries])
        for panel, (metric, unit) in zip(panels, SEED_METRICS.items(), strict=True):
            draw_seeds(panel, experiment.entries, metric, experiment.first_ood, unit)
        _stretch_near_one(panels[-1])
    return sheet


def _stretch_near_one(panel: Panel) -> None:
    """Or else one model that fails would squeeze all the others together."""
    past_one, ticks = 1.02, np.array([0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 1])
    low, high = panel.axes.dataLim.intervalx
    # The axis reaches a tick on each side, so that it has a scale even if all seeds agree.
    ends = ticks[ticks < low].max(initial=0), ticks[ticks > high].min(initial=1)
    panel.axes.update_datalim([(end, 0) for end in ends])
    scale = lambda x: -np.log(past_one - x), lambda x: past_one - np.exp(-x)
    panel.axes.set_xscale("function", functions=scale)
    panel.axes.xaxis.set_major_locator(FixedLocator(ticks.tolist()))
    panel.axes.xaxis.set_major_formatter(TICK_FORMAT)
    panel.axes.autoscale(axis="x")
    panel.note("the axis is stretched near 1.")
