"""The jobs that write a run's metrics.csv and provenance.json."""

from pathlib import Path
from typing import Any

from uqflow.core.files import write_json
from uqflow.pipeline.provenance import circumstances
from uqflow.report.metric_rows import gather_rows, write_rows
from uqflow.report.selection import Selection


def collect_metrics(spec: dict[str, Any], metrics: Path) -> None:
    write_rows(metrics, gather_rows(Selection(**spec["selection"])))


FORMAT = 1


def record_provenance(spec: dict[str, Any], provenance: Path) -> None:
    record = {"format": FORMAT, "fingerprint": spec["fingerprint"], "config": spec["config"]}
    write_json(provenance, record | circumstances(spec["raw_files"]))
