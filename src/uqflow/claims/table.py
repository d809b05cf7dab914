"""claims.csv: one row for each reading of each claim."""

from collections.abc import Iterable

from uqflow.claims.evidence import Evidence
from uqflow.claims.verdicts import Judgement
from uqflow.report.csv_files import Value, csv_cell, csv_text

COLUMNS = (
    *("id", "reading", "paper", "claim", "verdict", "estimate", "low", "high", "seeds"),
    *("comparison", "bounds", "reason", "place", "notes"),
)


def claims_csv(judgements: Iterable[Judgement]) -> str:
    rows = map(_row, judgements)
    return csv_text(COLUMNS, ([csv_cell(row.get(key), key) for key in COLUMNS] for row in rows))


def numbers(evidence: Evidence) -> dict[str, Value]:
    seeds = len(evidence.values)
    low, high = evidence.interval() if seeds > 1 else (None, None)
    return {
        "comparison": str(evidence.comparison),
        "bounds": str(evidence.comparison.bounds),
        "estimate": evidence.estimate,
        "low": low,
        "high": high,
        "seeds": seeds,
    }


def _row(judgement: Judgement) -> dict[str, Value]:
    reading, weakest = judgement.reading, judgement.weakest
    return {
        "id": reading.claim_id,
        "reading": reading.name,
        "paper": reading.claim.paper,
        "claim": reading.claim.claim,
        "verdict": judgement.verdict,
        "reason": judgement.reason,
        "place": reading.claim.place,
        "notes": " ".join(reading.claim.notes),
        **(numbers(weakest) if weakest else {"seeds": 0}),
    }
