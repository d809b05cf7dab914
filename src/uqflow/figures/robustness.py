"""The four panels that the CDN paper's Figures 1 and 3 share."""

from collections.abc import Callable

from uqflow.figures.attacks import draw_authors_attack
from uqflow.figures.curves import method_keys
from uqflow.figures.entropy import draw_entropy_cdfs
from uqflow.figures.sheet import Sheet
from uqflow.report.results import Entry, Results


def entropy_and_attack(results: Results, group: str, name_of: Callable[[Entry], str]) -> Sheet:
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
