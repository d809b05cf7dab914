"""CDN, Figure 5: every method on the two toy regressions."""

from uqflow.figures.sheet import Sheet
from uqflow.figures.toys import toy_regressions
from uqflow.plurals import counted
from uqflow.report.results import Results

COLUMNS = 6


def make(results: Results) -> Sheet:
    return toy_regressions(results, COLUMNS, lambda entry: counted(entry.shown.steps, "step"))
