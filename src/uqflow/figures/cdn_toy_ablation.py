"""The toy regressions by length of training and by training samples (the paper's footnote 11)."""

from uqflow.figures.sheet import Sheet
from uqflow.figures.toys import toy_regressions
from uqflow.plurals import counted
from uqflow.report.results import Entry, Results

COLUMNS = 4


def make(results: Results) -> Sheet:
    return toy_regressions(results, COLUMNS, _training)


def _training(entry: Entry) -> str:
    samples = entry.recipe["options"].get("samples", 1)
    return f"{counted(entry.shown.steps, 'step')}, {counted(samples, 'sample')}"
