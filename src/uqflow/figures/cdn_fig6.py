"""CDN, Figure 6: entropy on Fashion-MNIST and on each of its OOD sets."""

from uqflow.figures.curves import method_keys
from uqflow.figures.entropy import draw_entropy_cdfs
from uqflow.figures.sheet import Sheet
from uqflow.report.results import Results


def make(results: Results) -> Sheet:
    (experiment,) = results.experiments
    sheet = Sheet(results)
    draw_entropy_cdfs(sheet, experiment.entries, ("test", *experiment.shown.ood))
    sheet.legend(method_keys(experiment.entries))
    return sheet
