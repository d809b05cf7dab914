"""The jobs that judge claims."""

import logging
from pathlib import Path
from typing import Any

from uqflow.core.csv_files import read_csv
from uqflow.core.files import write_text
from uqflow.pipeline.claims.evidence import Measurements, measurement
from uqflow.pipeline.claims.schema import Reading, parse_claims
from uqflow.pipeline.claims.table import claims_csv, numbers, sensitivity_csv
from uqflow.pipeline.claims.verdicts import BySetup, differ_by_seeds, judge, of_setup
from uqflow.pipeline.setups import DEFAULT
from uqflow.report.metric_rows import gather_rows
from uqflow.report.selection import Selection

logger = logging.getLogger(__name__)


def judge_claims(spec: dict[str, Any], metrics: Path, claims: Path) -> None:
    """The table gives each claim's deciding comparison, and the log gives them all."""
    judged = _judged(spec, metrics)
    for each in judged:
        for evidence in each.as_it_stands.evidence:
            logger.info("%s: %s", each.as_it_stands.reading.claim_id, numbers(evidence))
    write_text(claims, claims_csv(judged, spec.get("recorded", {})))


def judge_setups(spec: dict[str, Any], metrics: Path, claims: Path) -> None:
    write_text(claims, sensitivity_csv(_judged(spec, metrics)))


def _judged(spec: dict[str, Any], metrics: Path) -> list[BySetup]:
    further = gather_rows(Selection(**spec["further"])) if "further" in spec else []
    measurements = Measurements(map(measurement, [*read_csv(metrics), *further]))

    def judged(reading: Reading) -> BySetup:
        setups = spec["setups"].get(reading.key, {})
        variants = {name: reading.under(each["experiments"]) for name, each in setups.items()}
        judgements = {
            name: judge(each, measurements, spec["caveats"], spec["fixed_data"])
            for name, each in ({DEFAULT: reading} | variants).items()
        }
        judgements |= {name: of_setup(judgements[name], measurements) for name in variants}
        by_seeds = [
            name
            for name in variants
            if differ_by_seeds(
                judgements[DEFAULT], judgements[name], measurements, spec["fixed_data"]
            )
        ]
        choices = {name: each["choice"] for name, each in setups.items()}
        return BySetup(judgements, choices, by_seeds)

    return list(map(judged, parse_claims(spec["claims"])))
