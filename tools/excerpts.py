"""Tables and numbers of a snapshot, as text for the docs. Each method is one kind of marker."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from uqflow.core.csv_files import read_csv
from uqflow.core.errors import UqflowError, suggest
from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.metrics.intervals import estimate
from uqflow.papers.exhibits import EXHIBITS
from uqflow.pipeline import costs
from uqflow.pipeline.claims.evidence import Measurements, measurement
from uqflow.pipeline.claims.schema import Quantity
from uqflow.pipeline.claims.table import BY_SETUP, JudgedClaim, read_claims, tally
from uqflow.pipeline.costs import Cost
from uqflow.pipeline.reference.front_page import target_of
from uqflow.pipeline.reference.snapshot import Snapshot
from uqflow.report.table_formats import Printed, to_markdown

TABLES = [name for name, target in EXHIBITS.items() if target.kind == "table"]


class Excerpts:
    def __init__(self, folder: Path) -> None:
        self._layout = Layout(str(folder))

    def table(self, name: str, columns: str = "", notes: str = "yes", **cells: str) -> str:
        rows = self._rows(name, cells)
        whole = Printed(**read_json(self._layout.table(name)[3]))
        headings = columns.split("|") if columns else whole.headings
        places = [whole.headings.index(_one_of(heading, whole.headings)) for heading in headings]
        excerpt = Printed(
            warning=whole.warning or self._lack(EXHIBITS[name].experiments),
            headings=headings,
            numeric=[whole.numeric[place] for place in places],
            rows=[[whole.rows[index][place] for place in places] for index in rows],
            notes=whole.notes if _one_of(notes, ("yes", "no")) == "yes" else [],
        )
        return to_markdown(excerpt)

    def cell(self, name: str, column: str, format: str = ".3f", **cells: str) -> str:
        rows = list(self._rows(name, cells).values())
        if len(rows) > 1:
            raise UqflowError(f"{len(rows)} rows match. Name more cells, as in method=cdn.")
        return f"{float(rows[0][_one_of(column, rows[0])]):{format}}"

    def value(
        self,
        experiment: str,
        method: str,
        metric: str,
        split: str = "test",
        attack: str | None = None,
        eps: str | None = None,
        step: str | None = None,
        show: str = "mean",
        format: str = ".3f",
    ) -> str:
        if (attack is None) != (eps is None):
            raise UqflowError("Give both attack and eps, or neither.")
        radii = [float(radius) for radius in eps.split(",")] if eps else []
        quantity = Quantity(
            *(experiment, method, metric, split, attack),
            eps=(radii[0], radii[-1]) if radii else None,
            step=int(step) if step else None,
        )
        if gap := self._measurements.gap(quantity):
            raise UqflowError(f"The snapshot lacks {gap}.")
        per_seed = np.array(list(self._measurements.per_seed(quantity).values()))
        if _one_of(show, ("mean", "interval", "range")) == "mean":
            return f"{per_seed.mean():{format}}"
        if len(per_seed) == 1:
            raise UqflowError(f"One seed gives no {show}.")
        if show == "range":
            return f"{per_seed.min():{format}} to {per_seed.max():{format}}"
        return " ± ".join(f"{part:{format}}" for part in estimate(per_seed))

    def verdict(self, claim: str, reading: str | None = None) -> str:
        claims = {each.about["id"]: each for each in self._claims()}
        judged = claims[_one_of(claim, claims)]
        verdicts = {row["reading"]: row["verdict"] for row in judged.readings}
        return judged.outcome if reading is None else verdicts[_one_of(reading, verdicts)]

    def tally(self, paper: str | None = None, of: str = "firm") -> str:
        counts = tally(claims := self._claims(paper))
        turned = counts.pop(BY_SETUP, 0)
        if _one_of(of, ("firm", "turned")) == "turned":
            return f"{turned} of {len(claims)}"
        return ", ".join(f"{count} {outcome}" for outcome, count in counts.items())

    def verdicts(self, paper: str | None = None, outcome: str | None = None) -> str:
        claims = self._claims(paper)
        if outcome is not None:
            claims = [claim for claim in claims if claim.outcome in outcome.split(",")]
        if not claims:
            raise UqflowError(f"No claim has the outcome {outcome!r}.")
        turning: dict[str, dict[str, None]] = defaultdict(dict)
        for row in read_csv(Path(self._layout.sensitivity)):
            if row["turns"] == "true":
                turning[row["id"]][row["setup"]] = None
        rows = [
            [name, each.about["claim"], _verdicts_of(each), ", ".join(turning[name])]
            for each in claims
            for name in [each.about["id"]]
        ]
        headings, warning = ["Id", "Claim", "Verdict", "Turned by"], self._lack(self._scope("all"))
        return to_markdown(Printed(warning, headings, [False] * 4, rows, []))

    def compute(self, of: str = "all", by: str = "experiment", notes: str = "yes") -> str:
        recorded = self._costs(of)
        if _one_of(by, ("experiment", "job")) == "job":
            table = costs.table(costs.totals((kind, cost) for _, kind, cost in recorded))
        else:
            by_name = costs.totals((name, cost) for name, _, cost in recorded)
            table = costs.table(by_name, "Experiment")
        kept = table.notes if _one_of(notes, ("yes", "no")) == "yes" else []
        return to_markdown(replace(table, warning=self._lack(self._scope(of)), notes=kept))

    def total(
        self, unit: str, of: str = "all", job: str | None = None, format: str | None = None
    ) -> str:
        if lack := self._lack(self._scope(of)):
            raise UqflowError(f"{lack} Record that, or name the experiments with of=A,B.")
        by_kind = costs.totals((kind, cost) for _, kind, cost in self._costs(of))
        cost = costs.total(by_kind.values()) if job is None else by_kind[_one_of(job, by_kind)]
        if text := costs.UNITS[_one_of(unit, costs.UNITS)].of(cost, format):
            return text
        raise UqflowError(f"{unit} was not measured for every job.")

    def provenance(self, experiment: str, path: str, format: str = "") -> str:
        recordings = self._snapshot.recordings
        found: Any = recordings[_one_of(experiment, recordings)].record
        for key in path.split("."):
            found = found[_one_of(key, found if isinstance(found, dict) else ())]
        if found is None or isinstance(found, dict | list):
            raise UqflowError(f"{path} is not a single value.")
        return f"{found:{format}}"

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot.load(Path(self._layout.root))

    @cached_property
    def _measurements(self) -> Measurements:
        recordings = self._snapshot.recordings.values()
        return Measurements(measurement(row) for each in recordings for row in each.rows)

    def _rows(self, name: str, cells: dict[str, str]) -> dict[int, dict[str, str]]:
        """By their place in the table. Each of `cells` lists the values that a row may have."""
        path = Path(self._layout.table(_one_of(name, TABLES))[0])
        if not path.is_file():
            raise UqflowError(f"The snapshot lacks {name}. Record one of its experiments.")
        rows = dict(enumerate(read_csv(path)))
        for key, listed in cells.items():
            present = [row[_one_of(key, row)] for row in rows.values()]
            wanted = [_one_of(value, present) for value in listed.split(",")]
            rows = {index: row for index, row in rows.items() if row[key] in wanted}
        return rows

    def _claims(self, paper: str | None = None) -> list[JudgedClaim]:
        claims = read_claims(Path(self._layout.claims))
        if paper is None:
            return claims
        _one_of(paper, [claim.about["paper"] for claim in claims])
        return [claim for claim in claims if claim.about["paper"] == paper]

    def _scope(self, of: str) -> list[str]:
        """The experiments of the target `all`, `beyond` or `sensitivity`, or else those listed."""
        snapshot = self._snapshot
        known = {name: each.beyond for name, each in snapshot.recordings.items()} | snapshot.missing
        if of in ("all", "beyond", "sensitivity"):
            return [name for name, beyond in known.items() if target_of(name, beyond) == of]
        return [_one_of(name, known) for name in of.split(",")]

    def _costs(self, of: str) -> list[tuple[str, str, Cost]]:
        """For each experiment and kind of job."""
        scope = self._scope(of)
        return [
            (name, kind, Cost(**cost))
            for name, recording in self._snapshot.recordings.items()
            if name in scope
            for kind, cost in recording.record["compute"].items()
        ]

    def _lack(self, experiments: Iterable[str]) -> str:
        lacked = [name for name in experiments if name in self._snapshot.missing]
        return f"The reference results lack {', '.join(lacked)}." if lacked else ""


def _verdicts_of(claim: JudgedClaim) -> str:
    readings = defaultdict(list)
    for row in claim.readings:
        readings[row["verdict"]].append(row["reading"])
    named = (f"{verdict} ({', '.join(names)})" for verdict, names in readings.items())
    said = claim.outcome if len(readings) == 1 else "; ".join(named)
    return said + ". Depends on the seed" * claim.depends_on_seed


def _one_of(given: str, valid: Iterable[str]) -> str:
    choices = list(valid)
    if given not in choices:
        raise UqflowError(f"There is no {given!r}. {suggest(given, choices)}")
    return given
