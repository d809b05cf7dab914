"""What a user says that missing each class costs, and what a model's decisions then cost."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.spelling import setting
from uqflow.data.columns.kinds import meaning
from uqflow.data.reading.cells import fold
from uqflow.metrics.decisions import best_fixed_decision, decide, row_costs
from uqflow.metrics.intervals import FEW_UNITS, mean_over_units

Costs = dict[str, float]
"""Every class's, in the model's order. Empty if none were given."""
LARGEST = 1e12
PAIR = re.compile(r"(.+?)=([^=,]*)(?:,|$)", re.DOTALL)
"""A label may hold both marks, as `<=50K` does, but a cost holds neither."""


def checked_costs(given: Any, classes: Sequence[str]) -> Costs:
    """From a mapping, or from one or more texts such as `bad=5,good=2`. None gives none."""
    if given is None:
        return {}
    if not classes:
        raise UqflowError(
            f"{setting('costs')} is for classes, and this target is read as a number. Leave it "
            f"out or, if the numbers are labels, compare with {setting('task', 'classification')}."
        )
    named: Costs = {}
    for label, cost in given.items() if hasattr(given, "items") else _pairs(given, classes):
        if (name := _class_called(str(label), classes)) is None:
            raise UqflowError(
                f"{setting('costs')} names {label!r}, which is no class of the target. "
                + suggest(str(label), classes)
            )
        if name in named:
            raise UqflowError(f"{setting('costs')} names the class {name!r} twice. Keep one.")
        named[name] = _number(cost, name)
    costs = dict.fromkeys(classes, 1.0) | named
    if not any(costs.values()):
        raise UqflowError(f"In {setting('costs')} every cost is 0. Give some class a higher one.")
    return costs


def _pairs(given: Any, classes: Sequence[str]) -> Iterator[tuple[str, str]]:
    for text in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(text, str):
            raise UqflowError(
                f"{setting('costs')} takes each class's cost by its name, as in "
                f"{{{classes[0]!r}: 5}}, and not {given!r}."
            )
        label, _, cost = text.rpartition("=")
        if label and _class_called(label, classes) is not None:
            yield label, cost
        elif text and not PAIR.sub("", text) and _class_called(text, classes) is None:
            yield from PAIR.findall(text)
        else:
            raise UqflowError(
                f"Give each class with the cost of missing it, as in "
                f"{setting('costs', f'{classes[0]}=5')}, and not {text!r}."
            )


def _class_called(label: str, classes: Sequence[str]) -> str | None:
    """By its exact name, or else by a spelling that only one has: 1.0 and True are both 1."""
    for form in (str, fold, lambda text: ("," not in text and meaning(fold(text))) or text):
        if len(found := [name for name in classes if form(name) == form(label)]) == 1:
            return found[0]
    return None


def _number(cost: Any, name: str) -> float:
    try:
        number = float(cost)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 <= number <= LARGEST:
        raise UqflowError(
            f"In {setting('costs')}, the cost of missing {name!r} must be a number from 0 to "
            f"{LARGEST:g}, such as 5 or 0.5, and not {cost!r}."
        )
    return number


def cost_of_each(costs: Costs, classes: Sequence[str]) -> np.ndarray:
    return np.array([costs.get(name, 1.0) for name in classes])


def in_words(costs: Costs) -> str:
    named = [f"missing {name!r} costs {cost:g}" for name, cost in costs.items() if cost != 1]
    if len(named) < len(costs):
        named.append(f"any {'other ' * bool(named)}mistake costs 1")
    return ", and ".join(filter(None, (", ".join(named[:-1]), named[-1])))


def cost_findings(
    costs: Costs, log_probs: np.ndarray, y: np.ndarray, units: np.ndarray, fixed: int
) -> dict[str, Any]:
    """The mean cost of the decisions, of the likeliest classes, and of always deciding `fixed`."""
    classes, probs = list(costs), np.exp(log_probs)
    each, has_ranges = cost_of_each(costs, classes), len(np.unique(units)) >= FEW_UNITS
    ours, likeliest, always = (
        row_costs(decided, y, each) for decided in (decide(probs, each), probs.argmax(1), fixed)
    )

    def estimated(values: np.ndarray, least: float = 0.0) -> dict[str, Any]:
        mean, margin = mean_over_units(values, units)
        # Rows that all agree say nothing of how far others might differ.
        is_known = has_ranges and margin and np.ptp(values)
        interval = [max(least, mean - margin), mean + margin] if margin and is_known else None
        return {"mean": mean, "interval": interval}

    costliest, best = int(each.argmax()), best_fixed_decision(y, each)
    hindsight = {"decision": classes[best], "cost": float(row_costs(best, y, each).mean())}
    return {
        "costs": costs,
        "rows": len(y),
        "costliest_class": classes[costliest],
        "costliest_rows": int(np.sum(y == costliest)),
        "fixed_decision": classes[fixed],
        "cost": estimated(ours),
        "likeliest_cost": estimated(likeliest),
        "fixed_cost": estimated(always),
        "cheaper_in_hindsight": hindsight if hindsight["cost"] < always.mean() else None,
        "saving": estimated(always - ours, -math.inf),
    }
