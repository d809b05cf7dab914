"""A table of results: its numbers for a CSV file, and its text for print."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from uqflow.core.csv_files import Value, csv_cell, csv_text
from uqflow.data.dataset import OOD_SCORE
from uqflow.metrics.intervals import LEVEL, Estimate
from uqflow.metrics.scoring import SCORES
from uqflow.report.results import Results
from uqflow.report.table_formats import Printed

STAR = "*"
Cell = Value | Estimate
Row = Mapping[str, Cell]


@dataclass(frozen=True)
class Column:
    key: str
    heading: str | None = None
    """A column without one is in the CSV file alone."""
    number_format: str | None = None
    """None for text."""
    interval: bool = False
    """Its cells are estimates, and the CSV file gives `<key>_low` and `<key>_high` too."""
    best: Literal["low", "high"] | None = None
    starred: str | None = None
    """The key that is true in the rows whose cell gets a star."""

    @property
    def csv_keys(self) -> tuple[str, ...]:
        return (self.key, f"{self.key}_low", f"{self.key}_high") if self.interval else (self.key,)


def best_end(metric: str) -> Literal["low", "high"] | None:
    if metric.startswith("auroc"):
        return "high"
    return SCORES[metric].best if metric in SCORES else "low" if metric == "mmc_out" else None


def estimated(key: str, heading: str) -> Column:
    return Column(key, heading, ".3f", interval=True, best=best_end(key))


ORIGIN = tuple(map(Column, ("method", "label", "experiment", "seed", "seeds", "caveat")))
"""Every CSV file has these. Those that a table does not place itself come last."""


@dataclass(frozen=True)
class Table:
    results: Results
    columns: Sequence[Column]
    rows: Sequence[Row]
    """Each starts from `EntryResults.origin`. A key that is left out is an empty cell."""
    notes: Sequence[str] = ()
    bold: Collection[tuple[int, str]] = ()
    """Rows and keys of the best cells, where no column can say which end is best."""

    def csv(self) -> str:
        placed = {column.key for column in self.columns}
        columns = [*self.columns, *(column for column in ORIGIN if column.key not in placed)]
        keys = [key for column in columns for key in column.csv_keys]
        return csv_text(keys, (map(csv_cell, _values(row, columns), keys) for row in self.rows))

    def printed(self) -> Printed:
        columns = [
            column
            for column in self.columns
            if column.heading and any(row.get(column.key) is not None for row in self.rows)
        ]
        titles = {experiment.name: experiment.title for experiment in self.results.experiments}
        worded = (
            {**row, "experiment": titles.get(str(row.get("experiment")))} for row in self.rows
        )
        rows = [
            [_text(row.get(c.key), c) + STAR * bool(row.get(c.starred or "")) for c in columns]
            for row in worded
        ]
        seeds_note, notes = self.results.seeds_note, list(self.notes)
        cells = (cell for row in self.rows for cell in row.values())
        if any(isinstance(cell, Estimate) and cell.margin is not None for cell in cells):
            seeds_note += f" Mean ± half the {LEVEL:.0%} Student's t interval over seeds."
        if any(column.key.startswith("auroc") for column in columns) and not any(
            column.key == OOD_SCORE for column in columns
        ):
            notes += self.results.ood_score_notes
        return Printed(
            warning=self.results.warning,
            headings=[str(column.heading) for column in columns],
            numeric=[column.number_format is not None for column in columns],
            rows=rows,
            notes=[seeds_note, *dict.fromkeys(notes), *self.results.origin_notes],
            best=[[row, i] for i, column in enumerate(columns) for row in self._best_rows(column)],
            formulas=self.results.formulas,
        )

    def _best_rows(self, column: Column) -> Iterator[int]:
        """In each experiment. A method that trained on the OOD set is no rival on it."""
        is_of_ood = column.key.startswith(("auroc", "mmc_out"))
        yield from (row for row, key in self.bold if key == column.key)
        for experiment in self.results.experiments if column.best else ():
            means = {
                index: float(_text(cell.mean, column))
                for index, row in enumerate(self.rows)
                if row["experiment"] == experiment.name
                and isinstance(cell := row.get(column.key), Estimate)
                and not (is_of_ood and row.get("trained_on_ood"))
            }
            if len(set(means.values())) > 1:
                best = (max if column.best == "high" else min)(means.values())
                yield from (index for index, mean in means.items() if mean == best)


def _values(row: Row, columns: Sequence[Column]) -> Iterator[Value]:
    for column in columns:
        cell = row.get(column.key)
        if isinstance(cell, Estimate):
            yield from (cell.mean, *(cell.bounds if column.interval else ()))
        else:
            yield from (cell for _ in column.csv_keys)


def _text(cell: Cell, column: Column) -> str:
    if isinstance(cell, Estimate):
        return " ± ".join(_text(part, column) for part in cell if part is not None)
    if isinstance(cell, bool):
        return "yes" if cell else ""
    return "" if cell is None else format(cell, column.number_format or "")
