"""The jobs that end a comparison."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from uqflow.comparison.leaderboard import advice, chosen_settings, leaderboard
from uqflow.comparison.ranking import standings
from uqflow.core.files import read_json, write_json, write_text
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.predictor.winner import FORMAT
from uqflow.report.html import picture, render
from uqflow.report.results import Results
from uqflow.report.selection import Selection


def rank_methods(spec: dict[str, Any], csv: Path, ranking: Path) -> None:
    results = Results(Selection(**spec["selection"]))
    (experiment,) = results.experiments
    ranked = standings(experiment)
    table = leaderboard(results, ranked)
    write_text(csv, table.csv())
    entries = [standing.entry for standing in ranked if standing.entry]
    content = {
        "format": FORMAT,
        "winner": entries[0].name,
        "advice": advice(ranked),
        "table": asdict(table.printed()),
        "settings": {entry.name: chosen_settings(entry) for entry in entries},
        "ood": experiment.shown.ood,
    }
    write_json(ranking, content)


def package_models(spec: dict[str, Any], models: Path) -> None:
    from uqflow.learning.store import load_model
    from uqflow.predictor.predictor import Predictor

    (experiment,) = Results(Selection(**spec["selection"])).experiments
    seed = experiment.seeds[0]
    dataset = experiment.dataset(seed)
    preprocessing = Preprocessing.model_validate_json(dataset.arrays["preprocessing"].item())
    held_out = dataset.x("calibration"), dataset.y("calibration")
    for entry in experiment.entries:
        fitted = load_model(Path(experiment.layout.model(entry.shown.variant, seed)).parent)
        facts = {"preprocessing": preprocessing, **spec["noise"][entry.name]}
        Predictor.calibrated(fitted, dataset.x("train"), held_out, **facts).save(
            models / entry.name
        )


def write_comparison(
    spec: dict[str, Any], account: Path, ranking: Path, png: Path, provenance: Path, report: Path
) -> None:
    page = render(
        "comparison",
        account=read_json(account),
        ranking=read_json(ranking),
        picture=picture(png),
        provenance=read_json(provenance),
    )
    write_text(report, page)
