"""The jobs that write a run's metrics.csv and provenance.json, and a sweep's winner."""

from pathlib import Path
from typing import Any

from uqflow.core.files import write_json
from uqflow.pipeline.provenance import circumstances
from uqflow.report.metric_rows import gather_rows, write_rows
from uqflow.report.results import Results
from uqflow.report.selection import Selection


def collect_metrics(spec: dict[str, Any], metrics: Path) -> None:
    write_rows(metrics, gather_rows(Selection(**spec["selection"])))


def choose_lambda(spec: dict[str, Any], choice: Path) -> None:
    """A tie goes to the value listed first."""
    trials = [
        {
            "lambda": trial.shown.kl_weight,
            "validation_accuracy": trial.score("accuracy", "validation").item(),
        }
        for trial in Results(Selection(**spec["selection"])).entries
    ]
    best = max(trials, key=lambda trial: trial["validation_accuracy"])
    write_json(choice, {"best": best["lambda"], "trials": trials})


FORMAT = 1


def record_provenance(spec: dict[str, Any], provenance: Path) -> None:
    record = {"format": FORMAT, "fingerprint": spec["fingerprint"], "config": spec["config"]}
    if spec.get("reused"):
        record["reused"] = spec["reused"]
    write_json(provenance, record | circumstances(spec["raw_files"]))
