"""The sweep over the weight of the CDN's KL term."""

from uqflow.report.intervals import estimate
from uqflow.report.results import Results
from uqflow.report.table import Column, Table
from uqflow.summaries.confidence import DEFINITIONS, confidence_row, data_notes

COLUMNS = (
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


def make(results: Results) -> Table:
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
    return Table(results, COLUMNS, rows, [CHOICE, *notes, DEFINITIONS])
