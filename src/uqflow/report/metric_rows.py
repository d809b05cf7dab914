"""The rows of metrics.csv. Values stay text, so that they are copied digit for digit."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from uqflow.core.csv_files import csv_text
from uqflow.core.files import write_text
from uqflow.core.layout import Layout
from uqflow.metrics import scoring
from uqflow.metrics.score_files import read_scores
from uqflow.report.selection import Selection, Shown

COLUMNS = ("experiment", "method", "seed", *scoring.COLUMNS)
TRAINED_ON_SPLIT = "trained_on_split"
"""A metric of value 1, which marks an OOD set that the method had as its auxiliary set."""
Row = dict[str, str]


def gather_rows(selection: Selection) -> list[Row]:
    """Rows follow the config's order, whatever order the jobs ran in."""
    layout = Layout(selection.root)
    return [
        {"experiment": experiment_name, "method": name, "seed": str(seed)} | row
        for experiment_name, experiment in selection.experiments.items()
        for name, shown in experiment.methods.items()
        for seed in shown.seeds
        for row in _scores(shown, seed, experiment.ood, layout)
    ]


def write_rows(path: Path, rows: Iterable[Row], columns: Sequence[str] = COLUMNS) -> None:
    write_text(path, csv_text(columns, ([row[column] for column in columns] for row in rows)))


def _scores(shown: Shown, seed: int, ood: tuple[str, ...], layout: Layout) -> Iterator[Row]:
    for file in shown.score_files(layout, seed):
        yield from read_scores(Path(file))
    if shown.trained_on_ood and shown.trained_on_ood in ood:
        mark = {"split": shown.trained_on_ood, "metric": TRAINED_ON_SPLIT, "value": "1"}
        yield dict.fromkeys(scoring.COLUMNS, "") | mark
