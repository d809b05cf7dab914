from pathlib import Path
from typing import Any

from uqflow.files import write_json
from uqflow.metrics.score_files import read_score


def run(spec: dict[str, Any], choice: Path) -> None:
    """A tie goes to the value listed first."""
    trials = [
        {"lambda": value, "validation_accuracy": read_score(Path(scores), "validation", "accuracy")}
        for value, scores in spec["trials"]
    ]
    best = max(trials, key=lambda trial: trial["validation_accuracy"])
    write_json(choice, {"best": best["lambda"], "trials": trials})
