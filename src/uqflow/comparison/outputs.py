"""What a comparison hands over, whether Snakemake's jobs or one process did the fitting."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from uqflow.comparison import folder, glossary, leaderboard
from uqflow.comparison.advice import findings, verdict
from uqflow.comparison.decisions import Decisions
from uqflow.comparison.ranking import Standing, standings
from uqflow.comparison.row_losses import RowLosses
from uqflow.core.errors import CoverageWarning, FitWarning, UqflowWarning, plain
from uqflow.core.files import write_bytes, write_json, write_text
from uqflow.data.dataset import Facts
from uqflow.data.prepared import Prepared
from uqflow.learning.catalog import BLEND, BUILT_IN
from uqflow.metrics.scoring import Row
from uqflow.predictor.costs import Costs
from uqflow.predictor.fitting.cautions import collapse_warning
from uqflow.predictor.fitting.schedule import Schedule, by_reason
from uqflow.predictor.saved.recommended import FORMAT, RANKING
from uqflow.report.coverage import SHOWN_IN_A_TERMINAL, coverage_table
from uqflow.report.html import picture, render
from uqflow.report.metric_rows import write_rows
from uqflow.report.table_formats import Printed


@dataclass(frozen=True)
class Outputs:
    schedule: Schedule
    prepared: Prepared
    tested: dict[str, list[RowLosses]]
    """Each method's seeds."""
    notes: dict[str, dict[str, Any]]
    costs: Costs

    @cached_property
    def facts(self) -> Facts:
        return self.prepared.facts

    @cached_property
    def ranked(self) -> list[Standing]:
        return standings(self.schedule, self.tested)

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.ranked[0].seeds[0], self.prepared, self.costs)

    @cached_property
    def metrics(self) -> dict[str, list[list[Row]]]:
        return {
            name: [leaderboard.metrics_of(each, self.facts) for each in seeds]
            for name, seeds in self.tested.items()
        }

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return [
            leaderboard.leaderboard_row(each, self.metrics[each.name], self.facts, self.schedule)
            | {"caveat": self.notes[each.name]["caveat"]}
            for each in self.ranked
        ]

    @cached_property
    def warnings(self) -> dict[type[UqflowWarning], list[str]]:
        winner, caveat = self.ranked[0], self.rows[0]["caveat"]
        test, coverage = winner.seeds[0]["test"], self.notes[winner.name]["coverage"]
        collapsed = "covered" in test and collapse_warning(test["covered"], test["units"])
        found: dict[type[UqflowWarning], list[str]] = {
            FitWarning: verdict(self.ranked)[1],
            CoverageWarning: [*coverage["warnings"]] if coverage else [],
        }
        found[CoverageWarning if collapsed else FitWarning] += [caveat] * bool(caveat)
        return found

    @cached_property
    def ranking(self) -> dict[str, Any]:
        ranked, entries = self.ranked, self.schedule.entries
        table = leaderboard.printed(self.rows, self.facts.task, self.schedule)
        tests = (standing.seeds[0]["test"] for standing in (ranked[0], ranked[-1]))
        summaries = {BLEND: BUILT_IN[BLEND].summary} | {n: e.summary for n, e in entries.items()}
        headings = " ".join(table.headings)
        target, cost = str(self.prepared.schema.target), self.decisions.cost
        return {
            "format": FORMAT,
            "winner": ranked[0].name,
            "advice": verdict(ranked)[0],
            "warnings": [message for each in self.warnings.values() for message in each],
            "findings": findings(next(tests), next(tests), target, cost.get("test")),
            "decisions": cost,
            "coverage": self.notes[ranked[0].name]["coverage"],
            "table": asdict(table),
            "settings": {each.name: self.notes[each.name]["settings"] for each in ranked[:-1]},
            "methods": {each.name: summaries[each.name] for each in ranked},
            "scores": {name: text for name, text in glossary.SCORES.items() if name in headings},
            "disclosures": [name for name, own in self.notes.items() if own["disclosure"]],
            "dropped": self.schedule.dropped,
            "skipped": self.schedule.skipped,
            "ood": self.facts.ood,
        }

    def write(
        self,
        out: Path,
        account: dict[str, Any],
        provenance: dict[str, Any],
        drivers: dict[str, Any],
    ) -> None:
        write_text(out / folder.LEADERBOARD, leaderboard.leaderboard_csv(self.rows))
        write_rows(out / folder.METRICS, leaderboard.metric_rows(self.metrics))
        write_json(out / RANKING, self.ranking | {"drivers": drivers})
        self.write_report(out, account, provenance, drivers)

    def write_report(
        self,
        out: Path,
        account: dict[str, Any],
        provenance: dict[str, Any],
        drivers: dict[str, Any],
    ) -> None:
        ranking, schema = self.ranking, self.prepared.schema
        page = render(
            "comparison",
            account=account,
            ranking=ranking,
            disclosure=disclosure(ranking),
            coverage=ranking["coverage"] and coverage_table(ranking["coverage"]),
            pictures=self._figures(out),
            decisions=self.decisions.for_page() if schema.classes else None,
            drivers=drivers | {"of": len(schema.features)},
            plain=plain,
            provenance=provenance,
            left_out=by_reason(ranking["skipped"]),
        )
        write_text(out / folder.REPORT, page)

    def _figures(self, out: Path) -> dict[str, Any]:
        """Writes them, and gives each as a page needs it."""
        from uqflow.comparison import figure, time_figure
        from uqflow.report.figures.style import paper_style

        for suffix in (".pdf", ".png", ".csv", ".json"):  # An earlier run may have had a time.
            (out / folder.TIME_FIGURE).with_suffix(suffix).unlink(missing_ok=True)
        with paper_style():
            sheets = {out / folder.FIGURE: figure.make(self.ranked, self.prepared.schema.classes)}
            if self.prepared.labels.times is not None:
                sheets[out / folder.TIME_FIGURE] = time_figure.make(self.ranked[0], self.prepared)
            for path, sheet in sheets.items():
                sheet.finish()
                write_bytes(path.with_suffix(".pdf"), sheet.pdf())
                write_bytes(path.with_suffix(".png"), sheet.png())
                write_text(path.with_suffix(".csv"), sheet.numbers.csv())
                write_json(path.with_suffix(".json"), sheet.description())
        return {path.name: picture(path.with_suffix(".png")) for path in sheets}


def disclosure(ranking: dict[str, Any]) -> str | None:
    if not (names := ", ".join(ranking["disclosures"])):
        return None
    return f"These saved models hold training rows or their values: {names}. Share them as data."


def as_text(ranking: dict[str, Any]) -> str:
    """For a terminal."""
    coverage = ranking["coverage"] and coverage_table(ranking["coverage"], SHOWN_IN_A_TERMINAL)
    lines = [
        Printed(**ranking["table"]).as_text(),
        "",
        *([coverage.as_text(), ""] if coverage and coverage.rows else []),
        *(f"Dropped {names}: {why}" for names, why in by_reason(ranking["dropped"]).items()),
        *(f"Left out {names}: {why}" for names, why in by_reason(ranking["skipped"]).items()),
        " ".join(ranking["advice"]),
        *ranking["findings"].values(),
        *(f"Warning: {warning}" for warning in ranking["warnings"]),
    ]
    return "\n".join(lines)
