"""The jobs that judge the papers' claims and write report.html."""

import logging
from pathlib import Path
from typing import Any

from uqflow.core.csv_files import read_csv
from uqflow.core.files import read_json, write_text
from uqflow.core.layout import Layout
from uqflow.papers.claims.evidence import Measurements, measurement
from uqflow.papers.claims.schema import parse_claims
from uqflow.papers.claims.table import claims_csv, numbers, read_claims, tally
from uqflow.papers.claims.verdicts import Verdict, judge
from uqflow.pipeline import costs
from uqflow.pipeline.costs import jobs_of
from uqflow.report import labels
from uqflow.report.html import picture, render
from uqflow.report.intervals import LEVEL
from uqflow.report.selection import Selection

logger = logging.getLogger(__name__)


def judge_claims(spec: dict[str, Any], metrics: Path, claims: Path) -> None:
    """The table gives each claim's deciding comparison, and the log gives them all."""
    measurements = Measurements(map(measurement, read_csv(metrics)))
    readings = parse_claims(spec["claims"])
    judgements = [
        judge(reading, measurements, spec["caveats"], spec["fixed_data"]) for reading in readings
    ]
    for judgement in judgements:
        for evidence in judgement.evidence:
            logger.info("%s: %s", judgement.reading.claim_id, numbers(evidence))
    write_text(claims, claims_csv(judgements))


def write_report(spec: dict[str, Any], report: Path) -> None:
    selection = Selection(**spec["selection"])
    layout = Layout(selection.root)
    sections = [_section(layout, *exhibit) for exhibit in spec["exhibits"]]
    claims = read_claims(Path(layout.claims))
    page = render(
        "paper",
        warning=labels.joined_warning(section["warning"] for section in sections),
        claims=claims,
        tally=tally(claims),
        is_judged=any(claim.outcome != Verdict.NOT_JUDGED for claim in claims),
        level=f"{LEVEL:.0%}",
        sections=sections,
        samplers=[_sampler_times(layout, *sampled) for sampled in spec["samplers"]],
        compute=costs.table(costs.measure(jobs_of(selection, spec["samplers"]), layout)),
        provenance=read_json(layout.provenance),
    )
    write_text(report, page)


def _section(layout: Layout, name: str, kind: str, caption: str) -> dict[str, Any]:
    if kind == "figure":
        shown = picture(Path(layout.figure(name)[1]))
    else:
        shown = read_json(layout.table(name)[3])
    return {"name": name, "kind": kind, "caption": caption, **shown}


def _sampler_times(layout: Layout, variant: str, seed: int) -> list[str]:
    seconds = read_json(layout.sampler_seconds(variant, seed))
    return [variant, str(seed), f"{seconds['compiled']:.3f}", f"{seconds['pyro']:.3f}"]
