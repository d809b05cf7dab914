import logging
from pathlib import Path
from typing import Any

from uqflow.claims.measurements import Measurements, measurement
from uqflow.claims.schema import parse_claims
from uqflow.claims.table import claims_csv, numbers
from uqflow.claims.verdicts import judge
from uqflow.files import write_text
from uqflow.report.csv_files import read_csv

logger = logging.getLogger(__name__)


def run(spec: dict[str, Any], metrics: Path, claims: Path) -> None:
    """The table gives each claim's deciding comparison, and the log gives them all."""
    measurements = Measurements(map(measurement, read_csv(metrics)))
    readings = parse_claims(spec["claims"])
    judgements = [judge(reading, measurements, spec["caveats"]) for reading in readings]
    for judgement in judgements:
        for evidence in judgement.evidence:
            logger.info("%s: %s", judgement.reading.claim_id, numbers(evidence))
    write_text(claims, claims_csv(judgements))
