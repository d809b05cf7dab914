"""The table that each study beyond the papers has, and the statement of its scale."""

from dataclasses import replace

from uqflow.metrics.intervals import estimate
from uqflow.papers.tables.cdn import DEFINITIONS, confidence_row, data_notes
from uqflow.report.ood_baselines import baseline_notes, baseline_rows
from uqflow.report.results import EntryResults, ExperimentResults, Results
from uqflow.report.study_tables import MIXING, MIXING_NOTE, results_table
from uqflow.report.table import Cell, Column, Row, Table, estimated

ROUNDING = 1e-12
COLUMNS = (
    Column("method"),
    Column("label", "Method"),
    estimated("accuracy", "Accuracy"),
    estimated("nll", "NLL"),
    estimated("ece", "ECE"),
    Column("mmc_in", interval=True),
    estimated("mmc_out", "MMC out"),
    estimated("auroc", "AUROC"),
    estimated("auroc_epistemic", "AUROC, epistemic"),
    *MIXING,
    Column("ood"),
    Column("trained_on_ood"),
)
NOTES = (
    f"{DEFINITIONS} The epistemic AUROC scores by the mutual information between label and "
    "weights, which a single network lacks.",
    MIXING_NOTE,
)


def study_table(results: Results) -> Table:
    (experiment,) = results.experiments
    notes = [scale_note(experiment), *data_notes(experiment), *NOTES, *baseline_notes(results)]
    rows = [*map(_row, experiment.entries), *baseline_rows(experiment)]
    return Table(results, COLUMNS, rows, notes)


def each_ood_set(results: Results) -> Table:
    table = results_table(results)
    return replace(table, notes=[scale_note(results.experiments[0]), *table.notes])


def scale_note(experiment: ExperimentResults) -> str:
    recipes = [entry.recipe for entry in experiment.traced_entries if entry.shown.is_network]
    scale = f"Scale: {experiment.rows['train']:,} training images of {experiment.title}"
    if not recipes:
        return f"{scale}."
    steps, batches = (
        " or ".join(f"{n:,}" for n in sorted({recipe["training"][key] for recipe in recipes}))
        for key in ("steps", "batch_size")
    )
    return f"{scale}; {network_names(experiment)}; {steps} steps on batches of {batches}."


def network_names(experiment: ExperimentResults) -> str:
    networks = (entry for entry in experiment.traced_entries if entry.shown.is_network)
    return " or ".join(dict.fromkeys(map(_network_name, networks)))


def _network_name(entry: EntryResults) -> str:
    if module := entry.recipe["options"].get("module") or entry.recipe["network"].get("module"):
        return module.partition(":")[2]
    return f"hidden units {'-'.join(map(str, entry.recipe['network']['hidden']))}"


def _row(entry: EntryResults) -> Row:
    return {
        **confidence_row(entry),
        **{metric: estimate(entry.score(metric)) for metric in ("nll", "ece")},
        "auroc_epistemic": _epistemic_auroc(entry),
        **entry.mixing,
    }


def _epistemic_auroc(entry: EntryResults) -> Cell:
    """Nothing where it would rank rounding errors."""
    ood = entry.experiment.first_ood
    if entry.score("epistemic", ood).max() < ROUNDING:
        return None
    return estimate(entry.score("auroc_epistemic", ood))
