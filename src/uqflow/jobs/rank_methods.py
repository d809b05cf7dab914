from dataclasses import asdict
from pathlib import Path
from typing import Any

from uqflow.comparison.folder import FORMAT
from uqflow.comparison.leaderboard import advice, chosen_settings, leaderboard
from uqflow.comparison.ranking import standings
from uqflow.files import write_json, write_text
from uqflow.report.results import Results
from uqflow.selection import Selection


def run(spec: dict[str, Any], csv: Path, ranking: Path) -> None:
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
