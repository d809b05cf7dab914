"""Pages that need no other file, in which all that is filled in stays text."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from uqflow.core.files import read_json, sha256

FOLDER = Path(__file__).parent / "templates"


def templates_digest() -> dict[str, str]:
    """A job's digest covers its code, but not these."""
    return {path.name: sha256(path)[:16] for path in sorted(FOLDER.glob("*.j2"))}


def picture(png: Path) -> dict[str, Any]:
    """A figure with the description that was written beside it."""
    return read_json(png.with_suffix(".json")) | {
        "base64": base64.b64encode(png.read_bytes()).decode()
    }


def render(page: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(f"{page}.html.j2").render(content) + "\n"
