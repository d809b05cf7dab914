from pathlib import Path
from typing import Any

from uqflow.core.files import write_text
from uqflow.data.backbones.extractor import Extractor


def run(spec: dict[str, Any], fetched: Path) -> None:
    """Building the network leaves its weights in the hub's cache."""
    write_text(fetched, Extractor(spec["backbone"]).backbone.fingerprint)
