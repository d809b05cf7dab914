"""The jobs that end a comparison. They run in its folder."""

from pathlib import Path
from typing import Any

from uqflow.comparison import folder
from uqflow.comparison.contest import Contest
from uqflow.comparison.outputs import Outputs, write_report
from uqflow.core.files import read_json
from uqflow.data.columns.schema import Schema
from uqflow.data.dataset import FINAL, Dataset, load_predictions
from uqflow.data.prepared import SCHEMA


def rank_methods(spec: dict[str, Any], dataset: Path) -> None:
    _outputs(spec, dataset).write_ranking(Path())


def draw_comparison(spec: dict[str, Any], dataset: Path) -> None:
    _outputs(spec, dataset).write_figure(Path())


def write_comparison(spec: dict[str, Any], account: Path) -> None:
    write_report(Path(), read_json(account))


def _outputs(spec: dict[str, Any], dataset: Path) -> Outputs:
    contest = Contest(**spec["contest"])
    assessed = {
        name: [
            load_predictions(Path(folder.assessed(name, seed), folder.PREDICTIONS))[FINAL]
            for seed in contest.seeds_of(name)
        ]
        for name in contest.names
    }
    notes = {name: read_json(Path(folder.assessed(name, 0), folder.NOTES)) for name in assessed}
    schema = Schema(**read_json(Path(folder.PREPARED, SCHEMA)))
    return Outputs(contest, schema, Dataset.load(dataset).facts, assessed, notes)
