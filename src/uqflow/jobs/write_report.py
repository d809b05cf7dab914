"""One page that needs no other file, made from the verdicts, figures and tables as written."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uqflow.claims.overview import read_claims, tally
from uqflow.files import read_json, write_text
from uqflow.inventory import jobs_of
from uqflow.layout import Layout
from uqflow.report import caveats, compute
from uqflow.report.csv_files import read_csv
from uqflow.report.html import Picture, picture, render
from uqflow.report.intervals import LEVEL
from uqflow.report.markdown import from_markdown
from uqflow.report.printed import Printed
from uqflow.selection import Selection


@dataclass(frozen=True)
class Section:
    name: str
    caption: str
    caveats: set[str]
    picture: Picture | None = None
    table: Printed | None = None


def run(spec: dict[str, Any], report: Path) -> None:
    selection = Selection(**spec["selection"])
    layout = Layout(selection.root)
    sections = [_section(layout, *target) for target in spec["targets"]]
    claims = read_claims(Path(layout.claims))
    page = render(
        "paper",
        warning=caveats.warning(caveat for section in sections for caveat in section.caveats),
        warning_of=caveats.warning,
        claims=claims,
        tally=tally(claims),
        level=f"{LEVEL:.0%}",
        sections=sections,
        samplers=[_sampler_times(layout, *sampled) for sampled in spec["samplers"]],
        compute=compute.table(compute.measure(jobs_of(selection, spec["samplers"]), layout)),
        provenance=read_json(layout.provenance),
    )
    write_text(report, page)


def _section(layout: Layout, name: str, kind: str, caption: str) -> Section:
    if kind == "figure":
        _, png, numbers = map(Path, layout.figure(name))
        return Section(name, caption, _caveats(numbers), picture=picture(png))
    numbers, markdown, _ = map(Path, layout.table(name))
    table = from_markdown(markdown.read_text(encoding="utf-8"))
    return Section(name, caption, _caveats(numbers), table=table)


def _caveats(numbers: Path) -> set[str]:
    return {row.get("caveat", "") for row in read_csv(numbers)}


def _sampler_times(layout: Layout, variant: str, seed: int) -> list[str]:
    seconds = read_json(layout.sampler_seconds(variant, seed))
    return [variant, str(seed), f"{seconds['compiled']:.3f}", f"{seconds['pyro']:.3f}"]
