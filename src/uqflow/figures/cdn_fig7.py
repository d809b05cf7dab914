"""CDN, Figure 7: Fashion-MNIST under attack."""

from uqflow.figures.attacks import draw_authors_attack
from uqflow.figures.curves import method_keys
from uqflow.figures.sheet import Sheet
from uqflow.report.results import Results


def make(results: Results) -> Sheet:
    sheet = Sheet(results)
    draw_authors_attack(sheet, results.entries, ("(a)", "(b)"))
    sheet.legend(method_keys(results.entries))
    return sheet
