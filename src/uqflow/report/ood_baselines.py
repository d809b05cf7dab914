"""The rows and notes that a table of AUROCs has for the OOD baselines."""

from collections.abc import Mapping

from uqflow.data.dataset import OOD_SCORE
from uqflow.learning.catalog import MAX_BASELINE_ROWS, OOD_BASELINES
from uqflow.metrics.intervals import estimate
from uqflow.report.results import ExperimentResults, Results
from uqflow.report.table import Row


def baseline_rows(
    experiment: ExperimentResults, splits: Mapping[str, str] | None = None
) -> list[Row]:
    """`splits` gives the OOD set of each column. By default `auroc` has the first."""
    columns = {"auroc": experiment.first_ood} if splits is None else splits
    return [
        {
            **entry.origin(),
            **{key: estimate(entry.score("auroc", split)) for key, split in columns.items()},
            "ood": experiment.first_ood,
            "trained_on_ood": False,
            OOD_SCORE: entry.shown.label.lower(),
        }
        for entry in experiment.baselines
    ]


def baseline_notes(results: Results) -> list[str]:
    entries = [entry for each in results.experiments for entry in each.baselines]
    said = (
        f"{e.plain_label} scores by {OOD_BASELINES[e.shown.method].ood_score}." for e in entries
    )
    is_once = any(len(e.seeds) < len(e.experiment.seeds) and e.seeds == (0,) for e in entries)
    note = (
        f"{' '.join(dict.fromkeys(said))} Such a baseline trains nothing, and sees at most "
        f"{MAX_BASELINE_ROWS:,} training inputs, as the networks get them."
    )
    return [note + " It is computed once, as all seeds share the data." * is_once] * bool(entries)
