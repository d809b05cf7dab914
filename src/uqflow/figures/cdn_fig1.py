"""CDN, Figure 1: every method's entropy in and out of distribution, and under attack."""

from uqflow.figures.robustness import entropy_and_attack
from uqflow.figures.sheet import Sheet
from uqflow.report.results import Results


def make(results: Results) -> Sheet:
    return entropy_and_attack(results, "comparison", lambda entry: entry.label)
