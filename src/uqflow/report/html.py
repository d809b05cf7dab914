"""Pages that need no other file, in which all that is filled in stays text."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from uqflow.report.templates import FOLDER


@dataclass(frozen=True)
class Picture:
    base64: str
    width: int
    height: int
    notes: list[str]


def picture(png: Path) -> Picture:
    with Image.open(png) as image:
        notes = image.info["Description"].splitlines()
        return Picture(base64.b64encode(png.read_bytes()).decode(), *image.size, notes)


def render(page: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(f"{page}.html.j2").render(content) + "\n"
