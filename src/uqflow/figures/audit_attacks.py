"""How much of each method's robustness depends on the way that it is attacked."""

from string import ascii_lowercase

from uqflow.figures.attacks import METRICS, PROTOCOL_NOTES, draw_attack
from uqflow.figures.curves import method_keys
from uqflow.figures.sheet import Heading, Sheet, share_y
from uqflow.report.results import Results


def make(results: Results) -> Sheet:
    sheet, letters = Sheet(results), iter(ascii_lowercase)
    for experiment in results.experiments:
        sheet.section(experiment.title)
        for metric in METRICS:
            headings = [Heading(f"({next(letters)})", f"“{attack}”") for attack in PROTOCOL_NOTES]
            panels = sheet.panels(headings, len(headings), aspect=0.62, shared_y=True)
            for panel, attack in zip(panels, PROTOCOL_NOTES, strict=True):
                for entry in experiment.entries:
                    draw_attack(panel, entry, attack, metric)
            share_y(panels)
        sheet.legend(method_keys(experiment.entries))
    for note in PROTOCOL_NOTES.values():
        sheet.note(note)
    return sheet
