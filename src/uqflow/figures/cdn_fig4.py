"""CDN, Figure 4: attacks that average several forward and backward passes."""

from uqflow.figures.attacks import authors_panels, draw_attack
from uqflow.figures.curves import key
from uqflow.figures.sheet import Sheet
from uqflow.figures.style import colour_of, line_style
from uqflow.report.names import data_name
from uqflow.report.results import Results

MARKERS = {"accuracy": "o", "entropy": "x"}
"""The paper's."""


def make(results: Results) -> Sheet:
    sheet = Sheet(results)
    for row, entry in enumerate(results.entries, 1):
        suffix = row if len(results.entries) > 1 else ""
        subject = f"{entry.label}, {data_name(entry.experiment.shown.source)}"
        panels = authors_panels(sheet, (f"(a{suffix})", f"(b{suffix})"), subject)
        keys = []
        for index, attack in enumerate(entry.shown.attacks):
            line = {"color": colour_of(entry), "linestyle": line_style(index)}
            for metric, panel in panels.items():
                draw_attack(panel, entry, attack, metric, line | {"marker": MARKERS[metric]})
            keys.append(key(f"{attack.removeprefix('authors') or 1}-sample attack", **line))
        sheet.legend(keys)
    sheet.note("An attack with several samples averages the adversarial images, not the gradients.")
    return sheet
