"""The job that judges claims."""

import logging
from pathlib import Path
from typing import Any

from uqflow.core.csv_files import read_csv
from uqflow.core.files import write_text
from uqflow.pipeline.claims.evidence import Measurements, measurement
from uqflow.pipeline.claims.schema import parse_claims
from uqflow.pipeline.claims.table import claims_csv, numbers
from uqflow.pipeline.claims.verdicts import judge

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
