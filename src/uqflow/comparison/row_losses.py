"""How one trained method did on each row: the held-out ones, the test rows, and unusual rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from uqflow.core.seeds import derive_seed
from uqflow.data.prepared import Prepared
from uqflow.learning.learner import Arrays
from uqflow.metrics import conformal
from uqflow.metrics.intervals import FEW_UNITS
from uqflow.metrics.scoring import row_nll
from uqflow.metrics.support import Support
from uqflow.predictor.fitting.cautions import collapse_warning, coverage_report
from uqflow.predictor.fitting.folds import Trained, joined
from uqflow.predictor.fitting.training_rows import TrainingRows
from uqflow.predictor.performance import Performance, given_quantiles
from uqflow.predictor.predictor import Predictor, summaries_of

STRETCHES, TEST_STRETCHES = 40, 10
RowLosses = dict[str, Arrays]
"""Summaries by split. Where the truth is known, they have `y`, `units` and each row's `loss`.

`stretches` are the units too, but join neighbouring test rows if those span enough times.
"""


class Tested(NamedTuple):
    predictor: Predictor
    """It now knows how it did on the test rows."""
    splits: RowLosses
    notes: dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """A table as one seed deals it into folds. The test rows are the same for every seed."""

    prepared: Prepared
    split_seed: int
    folds: int
    """As many as were asked for. Few groups may fill fewer."""
    seed: int
    coverage_by: str | None

    @cached_property
    def rows(self) -> TrainingRows:
        labels = self.prepared.labels.take(self.prepared.train)
        folds = labels.folds(self.folds, derive_seed("folds", self.split_seed, self.seed))
        return TrainingRows.of(self.prepared, folds, self.coverage_by)

    def losses(self, parts: list[Arrays]) -> Arrays:
        """Those that a model of some fits would be ranked by, from their held-out predictions."""
        held_out, support = joined(parts), self.rows.support
        if support:
            y = self.rows.labels.targets[held_out["rows"]]
            support = support.with_cut(held_out["quantiles"], y)
        return self._validation(summaries_of(held_out, support), support)

    def _validation(self, held_out: Arrays, support: Support | None) -> Arrays:
        found = self._against_truth(held_out, self.prepared.train[held_out["rows"]], support)
        if (labels := self.rows.labels).times is not None and labels.groups is None:
            # Rows that are near in time share their errors, so each stretch counts as one.
            found["units"] = (labels.places(0) * STRETCHES).astype(int)[held_out["rows"]]
        return found | {"stretches": found["units"]}

    def test(self, trained: Trained) -> Tested:
        predictor, prepared = trained.predictor, self.prepared
        rows, support = prepared.test, predictor.manifest.support
        features, labels = prepared.features.iloc[rows], prepared.labels.take(rows)
        summaries = predictor.to_score(features)
        test = self._against_truth(summaries, rows, support)
        test["stretches"] = test["units"]
        if labels.times is not None and labels.groups is None:
            stretches = (labels.places(0) * TEST_STRETCHES).astype(int)
            if len(np.unique(stretches)) >= FEW_UNITS:
                test["stretches"] = stretches
        validation = self._validation(trained.held_out, support)
        tested = Performance.of("test rows", summaries, labels, support)
        if guarantee := predictor.manifest.usual_guarantee():
            regions = predictor.regions(summaries, features, guarantee)
            test["covered"] = conformal.holds(regions, labels.targets)
            test["size"] = conformal.sizes(regions)
            tested = tested.with_coverage(guarantee.level, test["covered"], test["size"])
            if support:
                test["lower"], test["upper"] = regions.T
            if labels.times is not None:
                held = prepared.features.iloc[validation["rows"]]
                regions = predictor.regions(trained.held_out, held, guarantee)
                validation["covered"] = conformal.holds(regions, validation["y"])
                if support:
                    validation["lower"], validation["upper"] = regions.T
        # A tenth of a table has too few rows of a rare kind to judge, so the held-out ones join.
        parts = [trained.held_out | {"rows": validation["rows"]}, summaries | {"rows": rows}]
        report = coverage_report(predictor, parts, prepared.features, prepared.labels)
        ood = {name: predictor.summarize(frame) for name, frame in prepared.ood_frames().items()}
        collapse = collapse_warning(test["covered"], test["units"]) if guarantee else None
        warnings = predictor.manifest.warnings + ([collapse] if collapse else [])
        final = predictor.changed(tested=tested, warnings=warnings)
        return Tested(
            final.continued(prepared.features, prepared.labels.targets),
            {"validation": validation, "test": test} | ood,
            final.notes() | {"coverage": report},
        )

    def _against_truth(
        self, summaries: Arrays, rows: np.ndarray, support: Support | None
    ) -> Arrays:
        labels = self.prepared.labels.take(rows)
        y, units = labels.targets, rows if labels.units is None else labels.units
        known = summaries | {"y": y, "rows": rows, "units": units}
        if support is None:
            return known | {"loss": row_nll(summaries, y)}
        given = given_quantiles(summaries)
        known |= support.of(summaries).row_scores(summaries["quantiles"], given, y)
        kept = {name: each for name, each in known.items() if name not in ("quantiles", "given")}
        return kept | {"loss": known["crps"]}
