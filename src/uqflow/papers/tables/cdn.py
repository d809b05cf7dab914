"""The CDN paper's Table 1, and the same columns for each lambda of the sweep."""

from uqflow.metrics.intervals import estimate
from uqflow.report.labels import data_name
from uqflow.report.ood_baselines import baseline_notes, baseline_rows
from uqflow.report.results import AUXILIARY_MARK, EntryResults, ExperimentResults, Results
from uqflow.report.table import Cell, Column, Table, estimated

DEFINITIONS = (
    "MMC is the mean of the largest class probability. AUROC scores by that probability, with "
    "test images as the positives."
)


def confidence_row(entry: EntryResults) -> dict[str, Cell]:
    ood = entry.experiment.first_ood
    return {
        **entry.origin(),
        "label": entry.label + AUXILIARY_MARK * entry.trained_on(ood),
        "accuracy": estimate(entry.score("accuracy")),
        "mmc_in": estimate(entry.score("mmc")),
        "mmc_out": estimate(entry.score("mmc", ood)),
        "auroc": estimate(entry.score("auroc", ood)),
        "ood": ood,
        "trained_on_ood": entry.trained_on(ood),
    }


def data_notes(experiment: ExperimentResults) -> list[str]:
    ood = experiment.first_ood
    return [
        f"{experiment.title} is in distribution, and {data_name(ood)} out of it.",
        *(entry.auxiliary_note for entry in experiment.entries if entry.trained_on(ood)),
    ]


PAPER_KEYS = ("paper_mmc_in", "paper_mmc_out", "paper_auroc")
PAPER = {
    "cdn": (0.978, 0.430, 0.993),
    "vmg": (0.938, 0.507, 0.964),
    "mnf": (0.959, 0.504, 0.977),
    "mcd": (0.950, 0.665, 0.928),
    "ensemble": (0.970, 0.740, 0.862),
    "kfac": (0.949, 0.744, 0.848),
}
TABLE1_COLUMNS = (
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


def cdn_table1(results: Results) -> Table:
    """The CDN paper's Table 1, beside the values that it prints."""
    (experiment,) = results.experiments
    same_data = (experiment.shown.source, experiment.first_ood) == ("mnist", "notmnist")
    comparable = same_data and not experiment.caveat
    paper_note = "The paper's values are copied from its Table 1, on MNIST against notMNIST."
    if not comparable:
        paper_note += " They are not comparable with this run, whose data or settings differ."
    rows = [confidence_row(entry) | _paper(entry, comparable) for entry in experiment.entries]
    notes = [paper_note, *data_notes(experiment), DEFINITIONS, *baseline_notes(results)]
    return Table(results, TABLE1_COLUMNS, [*rows, *baseline_rows(experiment)], notes)


def _paper(entry: EntryResults, comparable: bool) -> dict[str, float | bool]:
    """Variants of a method have no row in the paper."""
    if entry.name != entry.shown.method or entry.name not in PAPER:
        return {}
    values = dict(zip(PAPER_KEYS, PAPER[entry.name], strict=True))
    return values | {"comparable_to_paper": comparable}


LAMBDA_COLUMNS = (
    Column("experiment", "Experiment"),
    Column("lambda", "λ", "g"),
    Column("validation_accuracy", "Validation accuracy", ".4f"),
    Column("best", "Best"),
    Column("configured", "Configured"),
    Column("accuracy", "Test accuracy", ".3f"),
    Column("mmc_in", "MMC-in", ".3f"),
    Column("mmc_out", "MMC-out", ".3f"),
    Column("auroc", "AUROC", ".3f"),
    Column("ood"),
    Column("trained_on_ood"),
)
CHOICE = (
    "The best λ is chosen by validation accuracy alone. Other figures and tables use the "
    "configured one, unless use_best_lambda is set."
)


def cdn_lambda(results: Results) -> Table:
    """The sweep over the weight of the CDN's KL term."""
    rows = [
        {
            **confidence_row(trial),
            "lambda": trial.shown.kl_weight,
            "validation_accuracy": estimate(trial.score("accuracy", "validation")),
            "best": trial.shown.kl_weight == trial.experiment.best_lambda(),
            # The config allows no dot in a name, so only the sweep's own variants have one.
            "configured": "." not in trial.name,
        }
        for trial in results.entries
    ]
    notes = [note for experiment in results.experiments for note in data_notes(experiment)]
    return Table(results, LAMBDA_COLUMNS, rows, [CHOICE, *notes, DEFINITIONS])
