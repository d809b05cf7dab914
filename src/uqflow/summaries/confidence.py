"""The columns of the CDN paper's Table 1."""

from uqflow.report.intervals import estimate
from uqflow.report.names import data_name
from uqflow.report.results import AUXILIARY_MARK, Entry, Experiment
from uqflow.report.table import Cell

DEFINITIONS = (
    "MMC is the mean of the largest class probability. AUROC scores by that probability, with "
    "test images as the positives."
)


def confidence_row(entry: Entry) -> dict[str, Cell]:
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


def data_notes(experiment: Experiment) -> list[str]:
    ood = experiment.first_ood
    return [
        f"{experiment.name}: {data_name(experiment.shown.source)} in distribution, and "
        f"{data_name(ood)} out of it.",
        *(entry.auxiliary_note for entry in experiment.entries if entry.trained_on(ood)),
    ]
