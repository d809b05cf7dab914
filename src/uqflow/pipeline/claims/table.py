"""claims.csv: one row for each reading of each claim, and those rows grouped by claim."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from uqflow.core.csv_files import Value, csv_cell, csv_text, read_csv
from uqflow.pipeline.claims.evidence import Evidence
from uqflow.pipeline.claims.verdicts import Judgement, Verdict, is_seed_dependent

COLUMNS = (
    *("id", "reading", "paper", "claim", "verdict", "estimate", "low", "high", "seeds"),
    *("comparison", "bounds", "reason", "place", "notes"),
    *("runs", "runs_held", "seed_dependent"),
)


def claims_csv(judgements: Iterable[Judgement]) -> str:
    rows = map(_row, judgements)
    return csv_text(COLUMNS, ([csv_cell(row.get(key), key) for key in COLUMNS] for row in rows))


def numbers(evidence: Evidence) -> dict[str, Value]:
    seeds = evidence.seeds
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
    reading, weakest, runs = judgement.reading, judgement.weakest, judgement.runs
    return {
        "id": reading.claim_id,
        "reading": reading.name,
        "paper": reading.claim.paper,
        "claim": reading.claim.claim,
        "verdict": judgement.verdict,
        "reason": judgement.reason,
        "runs": len(runs),
        "runs_held": sum(runs),
        "seed_dependent": is_seed_dependent(sum(runs), len(runs)),
        "place": reading.claim.place,
        "notes": " ".join(reading.claim.notes),
        **(numbers(weakest) if weakest else {"seeds": 0}),
    }


MIXED = "mixed"
"""The outcome of a claim whose readings get different verdicts."""


@dataclass(frozen=True)
class JudgedClaim:
    readings: list[dict[str, str]]

    @property
    def about(self) -> dict[str, str]:
        """Any row will do for the cells that describe the claim itself."""
        return self.readings[0]

    @property
    def outcome(self) -> str:
        verdicts = {reading["verdict"] for reading in self.readings}
        return verdicts.pop() if len(verdicts) == 1 else MIXED

    @property
    def depends_on_seed(self) -> bool:
        return any(reading.get("seed_dependent") == "true" for reading in self.readings)


def read_claims(path: Path) -> list[JudgedClaim]:
    groups = itertools.groupby(read_csv(path), itemgetter("id"))
    return [JudgedClaim(list(rows)) for _, rows in groups]


def tally(claims: Iterable[JudgedClaim]) -> dict[str, int]:
    counts = Counter(claim.outcome for claim in claims)
    return {outcome: counts[outcome] for outcome in (*Verdict, MIXED) if counts[outcome]}
