"""What a comparison hands over, whether Snakemake's jobs or one process did the fitting."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from uqflow.comparison import folder, glossary, leaderboard
from uqflow.comparison.advice import findings, verdict
from uqflow.comparison.contest import Contest
from uqflow.comparison.ranking import Standing, standings
from uqflow.comparison.row_losses import Assessed
from uqflow.core.files import read_json, write_bytes, write_json, write_text
from uqflow.data.columns.schema import Schema
from uqflow.data.dataset import Facts
from uqflow.learning.catalog import BLEND, BUILT_IN
from uqflow.metrics.scoring import Row
from uqflow.predictor.saved.recommended import FORMAT, RANKING
from uqflow.report.coverage import SHOWN_IN_A_TERMINAL, coverage_table
from uqflow.report.html import picture, render
from uqflow.report.table_formats import Printed


@dataclass(frozen=True)
class Outputs:
    contest: Contest
    schema: Schema
    facts: Facts
    assessed: dict[str, list[Assessed]]
    """Each method's seeds."""
    notes: dict[str, dict[str, Any]]

    @cached_property
    def ranked(self) -> list[Standing]:
        return standings(self.contest, self.assessed)

    @cached_property
    def metrics(self) -> dict[str, list[list[Row]]]:
        return {
            name: [leaderboard.metrics_of(each, self.facts) for each in seeds]
            for name, seeds in self.assessed.items()
        }

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return [
            leaderboard.leaderboard_row(each, self.metrics[each.name], self.facts, self.contest)
            | {"caveat": self.notes[each.name]["caveat"]}
            for each in self.ranked
        ]

    @cached_property
    def ranking(self) -> dict[str, Any]:
        ranked, entrants = self.ranked, self.contest.entrants
        advice, warnings = verdict(ranked)
        table = leaderboard.printed(self.rows, self.facts.task, self.contest)
        tests = (standing.seeds[0]["test"] for standing in (ranked[0], ranked[-1]))
        summaries = {BLEND: BUILT_IN[BLEND].summary} | {n: e.summary for n, e in entrants.items()}
        headings = " ".join(table.headings)
        coverage = self.notes[ranked[0].name]["coverage"]
        warnings += coverage["warnings"] if coverage else []
        return {
            "format": FORMAT,
            "winner": ranked[0].name,
            "advice": advice,
            "warnings": warnings + [self.rows[0]["caveat"]] * bool(self.rows[0]["caveat"]),
            "findings": findings(next(tests), next(tests), str(self.schema.target)),
            "coverage": coverage,
            "table": asdict(table),
            "settings": {each.name: self.notes[each.name]["settings"] for each in ranked[:-1]},
            "methods": {each.name: summaries[each.name] for each in ranked},
            "scores": {name: text for name, text in glossary.SCORES.items() if name in headings},
            "disclosures": [name for name, own in self.notes.items() if own["disclosure"]],
            "dropped": self.contest.dropped,
            "skipped": self.contest.skipped,
            "ood": self.facts.ood,
        }

    def write_ranking(self, out: Path) -> None:
        write_text(out / folder.LEADERBOARD, leaderboard.leaderboard_csv(self.rows))
        write_text(out / folder.LAYOUT.metrics, leaderboard.metrics_csv(self.metrics))
        write_json(out / RANKING, self.ranking)

    def write_figure(self, out: Path) -> None:
        from uqflow.comparison import figure
        from uqflow.report.figures.style import paper_style

        path = out / folder.FIGURE
        with paper_style():
            sheet = figure.make(self.ranked, self.schema.classes)
            sheet.finish()
            write_bytes(path.with_suffix(".pdf"), sheet.pdf())
            write_bytes(path.with_suffix(".png"), sheet.png())
        write_text(path.with_suffix(".csv"), sheet.numbers.csv())
        write_json(path.with_suffix(".json"), sheet.description())


def write_report(out: Path, account: dict[str, Any]) -> None:
    ranking = read_json(out / RANKING)
    page = render(
        "comparison",
        account=account,
        ranking=ranking,
        disclosure=disclosure(ranking),
        coverage=ranking["coverage"] and coverage_table(ranking["coverage"]),
        picture=picture((out / folder.FIGURE).with_suffix(".png")),
        provenance=read_json(out / folder.LAYOUT.provenance),
    )
    write_text(out / folder.LAYOUT.report, page)


def disclosure(ranking: dict[str, Any]) -> str | None:
    if not (names := ", ".join(ranking["disclosures"])):
        return None
    return f"These saved models hold training rows or their values: {names}. Share them as data."


def as_text(ranking: dict[str, Any]) -> str:
    """For a terminal."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in ranking["dropped"].items():
        by_reason.setdefault(reason, []).append(name)
    coverage = ranking["coverage"] and coverage_table(ranking["coverage"], SHOWN_IN_A_TERMINAL)
    lines = [
        Printed(**ranking["table"]).as_text(),
        "",
        *([coverage.as_text(), ""] if coverage and coverage.rows else []),
        *(f"Dropped {', '.join(names)}: {reason}" for reason, names in by_reason.items()),
        *(f"Left out {name}: {reason}" for name, reason in ranking["skipped"].items()),
        " ".join(ranking["advice"]),
        *ranking["findings"].values(),
        *(f"Warning: {warning}" for warning in ranking["warnings"]),
    ]
    return "\n".join(lines)
