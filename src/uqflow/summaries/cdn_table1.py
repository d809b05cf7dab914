"""The CDN paper's Table 1, beside the values that it prints."""

from uqflow.report.results import Entry, Results
from uqflow.report.table import Column, Table, estimated
from uqflow.summaries.confidence import DEFINITIONS, confidence_row, data_notes

PAPER_KEYS = ("paper_mmc_in", "paper_mmc_out", "paper_auroc")
PAPER = {
    "cdn": (0.978, 0.430, 0.993),
    "vmg": (0.938, 0.507, 0.964),
    "mnf": (0.959, 0.504, 0.977),
    "mcd": (0.950, 0.665, 0.928),
    "ensemble": (0.970, 0.740, 0.862),
    "kfac": (0.949, 0.744, 0.848),
}
COLUMNS = (
    Column("method"),
    Column("label", "Method"),
    estimated("accuracy", "Accuracy"),
    estimated("mmc_in", "MMC-in"),
    estimated("mmc_out", "MMC-out"),
    estimated("auroc", "AUROC"),
    Column("paper_mmc_in", "Paper's MMC-in", ".3f"),
    Column("paper_mmc_out", "Paper's MMC-out", ".3f"),
    Column("paper_auroc", "Paper's AUROC", ".3f"),
    Column("comparable_to_paper"),
    Column("ood"),
    Column("trained_on_ood"),
)


def make(results: Results) -> Table:
    (experiment,) = results.experiments
    same_data = (experiment.shown.source, experiment.first_ood) == ("mnist", "notmnist")
    comparable = same_data and not experiment.caveat
    paper_note = "The paper's values are copied from its Table 1, on MNIST against notMNIST."
    if not comparable:
        paper_note += " They are not comparable with this run, whose data or settings differ."
    rows = [confidence_row(entry) | _paper(entry, comparable) for entry in experiment.entries]
    return Table(results, COLUMNS, rows, [paper_note, *data_notes(experiment), DEFINITIONS])


def _paper(entry: Entry, comparable: bool) -> dict[str, float | bool]:
    """Variants of a method have no row in the paper."""
    if entry.name != entry.shown.method or entry.name not in PAPER:
        return {}
    values = dict(zip(PAPER_KEYS, PAPER[entry.name], strict=True))
    return values | {"comparable_to_paper": comparable}
