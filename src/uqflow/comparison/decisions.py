"""What acting on the winner's probabilities gives: costs, thresholds, and asking a person."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from uqflow.comparison.row_losses import RowLosses
from uqflow.core.errors import counted, plain
from uqflow.data.prepared import Prepared
from uqflow.metrics import decisions
from uqflow.metrics.intervals import FEW_UNITS, LEVEL
from uqflow.predictor.costs import Costs, cost_findings, cost_of_each
from uqflow.report.costs import cost_table
from uqflow.report.table_formats import Printed

SHOWN_CLASSES = 12


@dataclass(frozen=True)
class Decisions:
    tested: RowLosses
    prepared: Prepared
    costs: Costs

    @cached_property
    def cost(self) -> dict[str, dict[str, Any]]:
        """By split. The fixed rule is chosen on the training rows, as the model was."""
        if not self.costs:
            return {}
        trained_on = self.prepared.labels.targets[self.prepared.train]
        fixed = decisions.best_fixed_decision(trained_on, self._each)
        return {
            split: cost_findings(self.costs, own["log_probs"], own["y"], own["stretches"], fixed)
            for split, own in self.tested.items()
            if split in ("test", "validation")
        }

    def for_page(self) -> dict[str, Any]:
        counts, classes = np.bincount(self._y, minlength=len(self._each)), self._classes
        # The costliest comes first, and else the rarest. Of two, the other would only mirror it.
        order = [c for c in np.lexsort((counts, -self._each)) if 0 < counts[c] < len(self._y)]
        shown = order[: SHOWN_CLASSES if len(classes) > 2 else 1]
        return {
            "cost": self._cost_table() if self.costs else None,
            "roc_auc": self._roc_auc(),
            "rows": len(self._y),
            "thresholds": {classes[code]: self._threshold_table(code) for code in shown},
            "handing_over": self._handing_over_table(),
        }

    @property
    def _classes(self) -> list[str]:
        return self.prepared.schema.classes

    @cached_property
    def _each(self) -> np.ndarray:
        return cost_of_each(self.costs, self._classes)

    @cached_property
    def _probs(self) -> np.ndarray:
        """A tenth of a table has too few rows to judge a threshold, so the held-out ones join."""
        return np.exp(
            np.r_[self.tested["validation"]["log_probs"], self.tested["test"]["log_probs"]]
        )

    @cached_property
    def _y(self) -> np.ndarray:
        return np.r_[self.tested["validation"]["y"], self.tested["test"]["y"]]

    def _cost_table(self) -> Printed:
        headings = {"test": "test rows", "validation": "training rows, held out"}
        table = cost_table({heading: self.cost[split] for split, heading in headings.items()})
        table.notes.append(
            "The fixed rule is the one that costs least on the training rows. Those rows also "
            "chose the model, so their column may flatter it a little."
        )
        return table

    def _roc_auc(self) -> str:
        test = self.tested["test"]
        y, units = test["y"], test["stretches"]
        if (found := decisions.roc_auc(test["log_probs"], y, units)) is None:
            return "The test rows are all of one class, so they give no ROC AUC."
        (area, margin), spread = found, ""
        fewest = min(len(np.unique(units[y == code])) for code in np.unique(y))
        if margin and fewest >= FEW_UNITS and 1e-9 < area < 1 - 1e-9:
            # On this scale the interval stays inside 0 and 1.
            low, high = expit(logit(area) + np.array([-1, 1]) * margin / (area * (1 - area)))
            spread = f" ({LEVEL:.0%} interval: {low:.3f} to {high:.3f})"
        mean = ", as a mean over their classes" * (len(self._classes) > 2)
        return f"On the {counted(len(y), 'test row')}, its ROC AUC is {area:.3f}{spread}{mean}."

    def _threshold_table(self, code: int) -> Printed:
        probs, is_own, name = self._probs[:, code], self._y == code, self._classes[code]
        # Among more classes, a row that is not flagged has no one decision, and so no cost.
        has_costs = bool(self.costs) and len(self._classes) == 2
        own = float(self._each[1 - code] / self._each.sum()) if has_costs else None
        rows = []
        for threshold in sorted({*decisions.THRESHOLDS, 0.5 if own is None else own}):
            found = decisions.at_threshold(probs, is_own, threshold)
            shares = (found[key] for key in ("precision", "recall", "false_alarms"))
            row = [f"{threshold:.3g}" + " (by the costs)" * (threshold == own)]
            row += [f"{found['flagged']:,}", *("" if s is None else f"{s:.1%}" for s in shares)]
            if has_costs:
                decided = np.where(probs >= threshold, code, 1 - code)
                row.append(plain(decisions.row_costs(decided, self._y, self._each).mean()))
            rows.append(row)
        headings = [f"p_{name} is at least", "Rows flagged", "Precision", "Recall", "False alarms"]
        headings += ["Cost a row"] * has_costs
        note = (
            f"Precision is the share of flagged rows that are {name!r}. Recall is the share that "
            f"are flagged of the {counted(int(is_own.sum()), 'row')} of that class, and false "
            "alarms the share of all others."
        )
        return Printed("", headings, [False] + [True] * (len(headings) - 1), rows, [note])

    def _handing_over_table(self) -> Printed:
        headings = [
            "Likeliest class's probability is below",
            "Errors in the rest",
            "Errors avoided",
        ]
        note = "It assumes that the person is always right, and leaves out what their time costs."
        if self.costs:
            headings = ["Expected cost is above", "Cost a row of the rest", "Cost avoided"]
            note += (
                " A decision's expected cost is the sum, over the other classes, of probability "
                "times cost."
            )
        rows = []
        for each in decisions.handing_over(self._probs, self._y, self._each):
            cut, left = f"{1 - each['above']:.4g}", f"{each['cost_of_rest']:.1%}"
            if self.costs:
                cut, left = plain(each["above"]), plain(each["cost_of_rest"])
            handed = each["handed"]
            rows.append([f"{handed:.0%}", cut if handed else "", left, f"{each['avoided']:.0%}"])
        return Printed("", ["Rows handed over", *headings], [True] * 4, rows, [note])
