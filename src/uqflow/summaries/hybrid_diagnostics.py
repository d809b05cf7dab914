"""How well NUTS sampled in each of HybridBNN's runs."""

from uqflow.report.results import Entry, Results
from uqflow.report.table import Column, Row, Table

COLUMNS = (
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
NOTES = (
    "ESS is the smallest effective sample size of any weight, and R-hat the largest split R-hat. "
    "The objective is EM's, for one training example and up to a constant.",
    "The plain columns describe the last E-step, whose draws make the predictions. The worst "
    "values are over all E-steps.",
)


def make(results: Results) -> Table:
    rows = [_row(entry, seed) for entry in results.entries for seed in entry.seeds]
    return Table(results, COLUMNS, rows, NOTES)


def _row(entry: Entry, seed: int) -> Row:
    e_steps = entry.history(seed)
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
