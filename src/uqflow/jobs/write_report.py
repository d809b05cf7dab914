"""One page that needs no other file, made from the figures and tables as they were written."""

import base64
import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from uqflow.files import write_text
from uqflow.layout import Layout
from uqflow.report import caveats
from uqflow.report.markdown import from_markdown
from uqflow.report.printed import Printed

TEMPLATE = Path(__file__).with_name("report.html.j2")


@dataclass(frozen=True)
class Picture:
    base64: str
    width: int
    height: int
    notes: list[str]


@dataclass(frozen=True)
class Section:
    name: str
    caption: str
    caveats: set[str]
    picture: Picture | None = None
    table: Printed | None = None


def run(spec: dict[str, Any], report: Path) -> None:
    layout = Layout(spec["root"])
    sections = [_section(layout, *target) for target in spec["targets"]]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    provenance = _read_json(layout.provenance)
    page = environment.from_string(TEMPLATE.read_text(encoding="utf-8")).render(
        warning=caveats.warning(caveat for section in sections for caveat in section.caveats),
        warning_of=caveats.warning,
        sections=sections,
        samplers=[_sampler_times(layout, *sampled) for sampled in spec["samplers"]],
        provenance=provenance,
        config=json.dumps(provenance["config"], indent=2, ensure_ascii=False),
    )
    write_text(report, page + "\n")


def _section(layout: Layout, name: str, kind: str, caption: str) -> Section:
    if kind == "figure":
        _, png, numbers = map(Path, layout.figure(name))
        return Section(name, caption, _caveats(numbers), picture=_picture(png))
    numbers, markdown, _ = map(Path, layout.table(name))
    table = from_markdown(markdown.read_text(encoding="utf-8"))
    return Section(name, caption, _caveats(numbers), table=table)


def _caveats(numbers: Path) -> set[str]:
    with numbers.open(newline="", encoding="utf-8") as file:
        return {row.get("caveat", "") for row in csv.DictReader(file)}


def _picture(png: Path) -> Picture:
    with Image.open(png) as image:
        notes = image.info["Description"].splitlines()
        return Picture(base64.b64encode(png.read_bytes()).decode(), *image.size, notes)


def _sampler_times(layout: Layout, variant: str, seed: int) -> list[str]:
    seconds = _read_json(layout.sampler_seconds(variant, seed))
    return [variant, str(seed), f"{seconds['compiled']:.3f}", f"{seconds['pyro']:.3f}"]


def _read_json(path: str) -> Any:
    return json.loads(Path(path).read_bytes())
