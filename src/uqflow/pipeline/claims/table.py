"""claims.csv, with a row for each reading of each claim, and sensitivity.csv, for each set-up."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from uqflow.core.csv_files import Value, csv_cell, csv_text, read_csv
from uqflow.pipeline.claims.evidence import Evidence
from uqflow.pipeline.claims.verdicts import BySetup, Judgement, Verdict, is_seed_dependent

COLUMNS = (
    *("id", "reading", "paper", "claim", "verdict", "estimate", "low", "high", "seeds"),
    *("comparison", "bounds", "reason", "place", "notes"),
    *("runs", "runs_held", "seed_dependent", "setup_dependent", "turned_by"),
)
SENSITIVITY_COLUMNS = (
    *("id", "reading", "setup", "verdict", "estimate", "low", "high", "seeds"),
    *("turns", "choice", "comparison", "bounds", "reason", "paper"),
)


def claims_csv(judged: Iterable[BySetup], recorded: Mapping[str, str]) -> str:
    """`recorded` is what `recorded_dependence` gives."""
    rows = (_row(each.as_it_stands) | _dependence(each, recorded) for each in judged)
    return _csv(COLUMNS, rows)


def recorded_dependence(path: Path) -> dict[str, str]:
    """Of each reading that a snapshot has judged under set-ups, those that turn it."""
    rows = read_csv(path) if path.is_file() else []
    tried = (row for row in rows if row.get("setup_dependent"))
    return {f"{row['id']}/{row['reading']}": row["turned_by"] for row in tried}


def sensitivity_csv(judged: Iterable[BySetup]) -> str:
    rows = (_setup_row(each, setup) for each in judged for setup in each.judgements)
    return _csv(SENSITIVITY_COLUMNS, rows)


def _setup_row(judged: BySetup, setup: str) -> dict[str, Value]:
    row = _row(judged.judgements[setup])
    if setup in judged.by_seeds:
        row["reason"] = f"{row['reason']} Only its seeds set it apart from the default."
    turns = setup in (judged.turned_by or ())
    return row | {"setup": setup, "turns": turns, "choice": judged.choices.get(setup)}


def _csv(columns: tuple[str, ...], rows: Iterable[dict[str, Value]]) -> str:
    return csv_text(columns, ([csv_cell(row.get(key), key) for key in columns] for row in rows))


def _dependence(judged: BySetup, recorded: Mapping[str, str]) -> dict[str, Value]:
    usual, setups = judged.as_it_stands, judged.turned_by
    then = None if usual.verdict == Verdict.NOT_JUDGED else recorded.get(usual.reading.key)
    if setups is None and then is None:
        return {}
    said = [f"{s} ({judged.choices[s]}): {judged.judgements[s].verdict}." for s in setups or ()]
    said += [f"In the reference results: {then}"] if then else []
    return {"setup_dependent": bool(said), "turned_by": " ".join(said)}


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
BY_SETUP = "dependent on the set-up"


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
    def depends_on_setup(self) -> bool:
        return any(reading.get("setup_dependent") == "true" for reading in self.readings)

    @property
    def depends_on_seed(self) -> bool:
        return any(reading.get("seed_dependent") == "true" for reading in self.readings)


def read_claims(path: Path) -> list[JudgedClaim]:
    groups = itertools.groupby(read_csv(path), itemgetter("id"))
    return [JudgedClaim(list(rows)) for _, rows in groups]


def tally(claims: Iterable[JudgedClaim]) -> dict[str, int]:
    """A verdict that turns on the set-up is counted apart from the firm ones."""
    counts = Counter(BY_SETUP if claim.depends_on_setup else claim.outcome for claim in claims)
    return {outcome: counts[outcome] for outcome in (*Verdict, MIXED, BY_SETUP) if counts[outcome]}
