from pathlib import Path
from typing import Any

from uqflow.files import write_json
from uqflow.provenance import circumstances

FORMAT = 1


def run(spec: dict[str, Any], provenance: Path) -> None:
    record = {"format": FORMAT, "fingerprint": spec["fingerprint"], "config": spec["config"]}
    write_json(provenance, record | circumstances(spec["raw_files"]))
