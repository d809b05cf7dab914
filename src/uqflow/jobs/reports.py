"""The jobs that write a report.html: the papers', one experiment's or suite's, and a snapshot's."""

from pathlib import Path
from typing import Any

from PIL import Image

from uqflow.core.files import read_json, write_text
from uqflow.core.layout import Layout
from uqflow.metrics.intervals import LEVEL
from uqflow.pipeline import costs
from uqflow.pipeline.claims.table import read_claims, tally
from uqflow.pipeline.claims.verdicts import Verdict
from uqflow.pipeline.costs import jobs_of
from uqflow.report import labels
from uqflow.report.html import picture, render
from uqflow.report.selection import Selection

Section = dict[str, Any]


def write_report(spec: dict[str, Any], report: Path) -> None:
    selection = Selection(**spec["selection"])
    layout = Layout(selection.root)
    page = render(
        "paper",
        **_exhibits([_section(layout, exhibit) for exhibit in spec["exhibits"]]),
        **_verdicts(spec["claims"]),
        samplers=[_sampler_times(layout, *sampled) for sampled in spec["samplers"]],
        compute=costs.table(costs.measure(jobs_of(selection, spec["samplers"]), layout)),
        provenance=read_json(layout.provenance),
        is_reused=any(shown.reused_seeds for shown in selection.entries),
    )
    write_text(report, page)


def write_study(spec: dict[str, Any], report: Path) -> None:
    selection = Selection(**spec["selection"])
    layout, name = Layout(selection.root), spec["name"]
    page = render(
        "study",
        name=name,
        is_suite=name not in selection.experiments,
        **_verdicts(layout.study(name).claims) if spec["has_claims"] else {"claims": []},
        **_exhibits([_section(layout, exhibit) for exhibit in spec["exhibits"]]),
        compute=costs.table(costs.measure(jobs_of(selection, []), layout)),
        provenance=read_json(layout.study(name).provenance),
    )
    write_text(report, page)


def write_snapshot_report(layout: Layout, exhibits: list[Section]) -> None:
    """It links to the pictures beside it, which would otherwise be committed twice."""
    sections = []
    for exhibit in exhibits:
        name = exhibit["name"]
        if exhibit["kind"] == "table" and Path(layout.table(name)[3]).exists():
            sections.append(_section(layout, exhibit))
        elif exhibit["kind"] == "figure" and (png := Path(layout.figure(name)[1])).exists():
            # Format 1 kept no description beside a picture.
            with Image.open(png) as image:
                shown = {"width": image.width, "height": image.height, "notes": [], "warning": ""}
            if png.with_suffix(".json").exists():
                shown = read_json(png.with_suffix(".json"))
            sections.append(exhibit | shown | {"link": f"figures/{png.name}"})
    absent = dict.fromkeys(("samplers", "compute", "provenance", "is_reused"))
    page = render("paper", **_exhibits(sections), **_verdicts(layout.claims), **absent)
    write_text(Path(layout.report), page)


def _exhibits(sections: list[Section]) -> dict[str, Any]:
    warning = labels.joined_warning(section["warning"] for section in sections)
    return {"sections": sections, "warning": warning}


def _verdicts(file: str) -> dict[str, Any]:
    claims = read_claims(Path(file))
    return {
        "claims": claims,
        "tally": tally(claims),
        "is_judged": any(claim.outcome != Verdict.NOT_JUDGED for claim in claims),
        "level": f"{LEVEL:.0%}",
    }


def _section(layout: Layout, exhibit: Section) -> Section:
    if exhibit["kind"] == "figure":
        return exhibit | picture(Path(layout.figure(exhibit["name"])[1]))
    return exhibit | read_json(layout.table(exhibit["name"])[3])


def _sampler_times(layout: Layout, variant: str, seed: int) -> list[str]:
    seconds = read_json(layout.sampler_seconds(variant, seed))
    return [variant, str(seed), f"{seconds['compiled']:.3f}", f"{seconds['pyro']:.3f}"]
