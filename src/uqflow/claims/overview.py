"""claims.csv as the report shows it: by claim, with a count of the outcomes."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from uqflow.claims.verdicts import Verdict
from uqflow.report.csv_files import read_csv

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


def read_claims(path: Path) -> list[JudgedClaim]:
    groups = itertools.groupby(read_csv(path), itemgetter("id"))
    return [JudgedClaim(list(rows)) for _, rows in groups]


def tally(claims: Iterable[JudgedClaim]) -> dict[str, int]:
    counts = Counter(claim.outcome for claim in claims)
    return {outcome: counts[outcome] for outcome in (*Verdict, MIXED) if counts[outcome]}
