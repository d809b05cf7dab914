"""The HybridBNN paper's three experiments in numbers."""

from uqflow.report.intervals import estimate
from uqflow.report.results import AUXILIARY_MARK, Entry, Results
from uqflow.report.table import Column, Row, Table, estimated

ON_TEST = {
    "accuracy": "Accuracy",
    "rmse": "RMSE",
    "nll": "NLL",
    "cll": "CLL",
    "ece": "ECE",
    "mce": "MCE",
}
ON_OOD = {
    "auroc": "AUROC",
    "auroc_prob_std": "AUROC, probability STD",
    "auroc_logit_std": "AUROC, logit STD",
}
COLUMNS = (
    Column("experiment", "Experiment"),
    Column("method"),
    Column("label", "Method"),
    *(estimated(metric, heading) for metric, heading in (ON_TEST | ON_OOD).items()),
    Column("trained_on_ood"),
)
NOTES = (
    "CLL is the log-likelihood at a temperature fitted on the other half of the test set, "
    "averaged over resplits; higher is better.",
    "AUROC tells test inputs from OOD ones. The plain column scores by the largest class "
    "probability, or for regression by the STD of the mean. The paper does not say what its STD "
    "is taken over, so both readings are given. No STD includes observation noise.",
)


def make(results: Results) -> Table:
    flagged = (entry for entry in results.entries if entry.trained_on(entry.experiment.first_ood))
    notes = [*NOTES, *(entry.auxiliary_note for entry in flagged)]
    return Table(results, COLUMNS, [_row(entry) for entry in results.entries], notes)


def _row(entry: Entry) -> Row:
    ood = entry.experiment.first_ood
    splits = dict.fromkeys(ON_TEST, "test") | dict.fromkeys(ON_OOD, ood)
    return {
        **entry.origin(),
        "label": entry.label + AUXILIARY_MARK * entry.trained_on(ood),
        "trained_on_ood": entry.trained_on(ood),
        **{
            metric: estimate(entry.score(metric, split))
            for metric, split in splits.items()
            if entry.has_score(metric, split)
        },
    }
