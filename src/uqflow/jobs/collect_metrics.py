from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uqflow.files import write_text
from uqflow.layout import Layout
from uqflow.metrics.scoring import COLUMNS
from uqflow.report.csv_files import csv_text
from uqflow.report.scores import read_scores
from uqflow.selection import Selection, Shown

TRAINED_ON_SPLIT = "trained_on_split"
"""A metric of value 1, which marks an OOD set that the method had as its auxiliary set."""


def run(spec: dict[str, Any], metrics: Path) -> None:
    """Rows follow the config's order, whatever order the jobs ran in."""
    selection = Selection(**spec["selection"])
    layout = Layout(selection.root)
    rows = (
        [experiment_name, name, str(seed), *(row.get(column, "") for column in COLUMNS)]
        for experiment_name, experiment in selection.experiments.items()
        for name, shown in experiment.methods.items()
        for seed in shown.seeds
        for row in _scores(shown, seed, experiment.ood, layout)
    )
    write_text(metrics, csv_text(("experiment", "method", "seed", *COLUMNS), rows))


def _scores(
    shown: Shown, seed: int, ood: tuple[str, ...], layout: Layout
) -> Iterator[dict[str, str]]:
    for file in shown.score_files(layout, seed):
        yield from read_scores(Path(file))
    if shown.trained_on_ood and shown.trained_on_ood in ood:
        yield {"split": shown.trained_on_ood, "metric": TRAINED_ON_SPLIT, "value": "1"}
