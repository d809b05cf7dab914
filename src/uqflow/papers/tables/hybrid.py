"""The HybridBNN paper's experiments in numbers, and their sampler's diagnostics."""

from uqflow.metrics.intervals import estimate
from uqflow.report.ood_baselines import baseline_notes, baseline_rows
from uqflow.report.results import AUXILIARY_MARK, EntryResults, Results
from uqflow.report.study_tables import CLL_NOTE, temperature_notes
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
METRICS_COLUMNS = (
    Column("experiment", "Experiment"),
    Column("method"),
    Column("label", "Method"),
    *(estimated(metric, heading) for metric, heading in (ON_TEST | ON_OOD).items()),
    Column("trained_on_ood"),
)
METRICS_NOTES = (
    "AUROC tells test inputs from OOD ones. The plain column scores by the largest class "
    "probability, or for regression by the STD of the mean. The paper does not say what its STD "
    "is taken over, so both readings are given. No STD includes observation noise.",
    "The table hybrid_diagnostics shows how well HybridBNN's chains have mixed.",
)


def hybrid_metrics(results: Results) -> Table:
    """The HybridBNN paper's three experiments in numbers."""
    flagged = (entry for entry in results.entries if entry.trained_on(entry.experiment.first_ood))
    notes = [CLL_NOTE, *temperature_notes(results), *METRICS_NOTES]
    notes += [entry.auxiliary_note for entry in flagged]
    rows = [
        row
        for experiment in results.experiments
        for row in (*map(_metrics_row, experiment.entries), *baseline_rows(experiment))
    ]
    return Table(results, METRICS_COLUMNS, rows, [*notes, *baseline_notes(results)])


def _metrics_row(entry: EntryResults) -> Row:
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


DIAGNOSTICS_COLUMNS = (
    Column("experiment", "Experiment"),
    Column("method"),
    Column("label", "Method"),
    Column("seed", "Seed", "d"),
    Column("rounds", "Rounds", "d"),
    Column("draws", "Draws", "d"),
    Column("objective", "Objective", ".3f"),
    Column("divergences", "Divergences", "d"),
    Column("min_ess", "ESS", ".0f"),
    Column("max_r_hat", "R-hat", ".3f"),
    Column("worst_divergences", "Worst divergences", "d"),
    Column("worst_min_ess", "Worst ESS", ".0f"),
    Column("worst_max_r_hat", "Worst R-hat", ".3f"),
)
DIAGNOSTICS_NOTES = (
    "ESS is the smallest bulk effective sample size, and R-hat the largest rank-normalised R-hat, "
    "of the predictions for validation rows. The objective is EM's, for one row, up to a constant.",
    "The plain columns describe the last E-step, whose draws make the predictions. Its chains "
    "run `thinning` transitions for each draw, so ESS can exceed the draws. The worst values are "
    "over all E-steps; the earlier ones are shorter, and are judged on fewer rows.",
)


def hybrid_diagnostics(results: Results) -> Table:
    """How well NUTS sampled in each of HybridBNN's runs."""
    rows = [_diagnostics_row(entry, seed) for entry in results.entries for seed in entry.traced]
    return Table(results, DIAGNOSTICS_COLUMNS, rows, DIAGNOSTICS_NOTES)


def _diagnostics_row(entry: EntryResults, seed: int) -> Row:
    e_steps = entry.curves(seed).e_steps
    last, options = e_steps[-1], entry.recipe["options"]
    return {
        **entry.origin(seed),
        "rounds": int(last["round"]),
        "draws": options["chains"] * options["draws"],
        "objective": last["objective"],
        "divergences": int(last["divergences"]),
        "min_ess": last["min_ess"],
        "max_r_hat": last["max_r_hat"],
        "worst_divergences": int(max(step["divergences"] for step in e_steps)),
        "worst_min_ess": min(step["min_ess"] for step in e_steps),
        "worst_max_r_hat": max(step["max_r_hat"] for step in e_steps),
    }
