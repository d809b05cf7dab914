"""CDN, Figure 3: the objectives, each approximated with 1 and with 10 samples."""

from uqflow.figures.robustness import entropy_and_attack
from uqflow.figures.sheet import Sheet
from uqflow.report.results import Entry, Results


def make(results: Results) -> Sheet:
    sheet = entropy_and_attack(results, "objectives", _objective_name)
    sheet.note("The number after a name is how many draws of the weights a training step takes.")
    return sheet


def _objective_name(entry: Entry) -> str:
    """The paper's `Objective-S`, unless the config gives a label."""
    options = entry.recipe["options"]
    if entry.shown.label or "samples" not in options:
        return entry.label
    objective = f", {options['objective'].upper()}" if "objective" in options else ""
    return f"{entry.label}{objective}-{options['samples']}"
