"""The rows of metrics.csv. Values stay text, so that they are copied digit for digit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from uqflow.core.layout import Layout
from uqflow.metrics import scoring
from uqflow.metrics.score_files import read_scores, write_scores
from uqflow.report.selection import Selection, ShownEntry

COLUMNS = ("experiment", "method", "seed", *scoring.COLUMNS)
TRAINED_ON_SPLIT, REUSED = MARKS = ("trained_on_split", "reused")
"""Metrics of value 1. They mark an OOD set that the method had as its auxiliary set, and a run
whose scores come from the snapshot."""
Row = dict[str, str]


class ScoreReader:
    """It reads a snapshot's metrics once, however many runs come from it."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._recorded_runs = layout, cache(_runs_in)

    def rows(self, shown: ShownEntry, seed: int) -> list[Row]:
        if not (recorded := shown.recording(seed)):
            files = shown.score_files(self._layout, seed)
            return [row for file in files for row in read_scores(Path(file))]
        rows = self._recorded_runs(recorded.metrics)[shown.id, seed]
        parts = [""] * shown.predicted + shown.attacks_of(seed)
        return [row for attack in parts for row in rows if row["attack"] == attack]


def gather_rows(selection: Selection) -> list[Row]:
    """Rows follow the config's order, whatever order the jobs ran in."""
    reader = ScoreReader(Layout(selection.root))
    return [
        {"experiment": experiment_name, "method": name, "seed": str(seed)} | row
        for experiment_name, experiment in selection.experiments.items()
        for name, shown in experiment.methods.items()
        for seed in shown.seeds
        for row in (*reader.rows(shown, seed), *_marks(shown, seed, experiment.ood))
    ]


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    write_scores(path, rows, COLUMNS)


def _runs_in(metrics: str) -> dict[tuple[str, int], list[Row]]:
    runs = defaultdict(list)
    for row in read_scores(Path(metrics), COLUMNS):
        if row["metric"] not in MARKS:
            run = f"{row['experiment']}/{row['method']}", int(row["seed"])
            runs[run].append({column: row[column] for column in scoring.COLUMNS})
    return runs


def _marks(shown: ShownEntry, seed: int, ood: tuple[str, ...]) -> Iterator[Row]:
    mark = dict.fromkeys(scoring.COLUMNS, "") | {"value": "1"}
    if shown.trained_on_ood and shown.trained_on_ood in ood:
        yield mark | {"split": shown.trained_on_ood, "metric": TRAINED_ON_SPLIT}
    if seed in shown.reused_seeds:
        yield mark | {"metric": REUSED}
