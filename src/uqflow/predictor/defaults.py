"""The settings for users' tables. Each method's own are in its record in the catalog.

They were chosen on a synthetic problem, Friedman's first with noise that depends on the input.
"""

from itertools import product
from typing import Any

from uqflow.learning.catalog import Budget, ByOption, Method

HIDDEN = (64, 64)
BATCH_SIZE = 128
LEARNING_RATE = 0.005
PATIENCE = 10
DRAWS = 100
MIN_STEPS, MAX_STEPS, EPOCHS = 2000, 20_000, 20


def candidates(method: Method, budget: Budget) -> list[dict[str, Any]]:
    """The settings to try, the default first."""
    if tuned := _sized(method.tune, budget):
        choices = product(*tuned.values())
        return [{"options": dict(zip(tuned, values, strict=True))} for values in choices]
    return [{"training": {"learning_rate": LEARNING_RATE * f}} for f in (1, 1 / 3, 3)]


def default_training(rows: int, steps: int | None) -> dict[str, Any]:
    if steps is None:
        steps = min(MAX_STEPS, max(MIN_STEPS, EPOCHS * rows // BATCH_SIZE))
    rates = {"batch_size": BATCH_SIZE, "learning_rate": LEARNING_RATE}
    return {"steps": steps, "patience": PATIENCE} | rates


def default_options(method: Method, budget: Budget) -> dict[str, Any]:
    return _sized(method.table_options, budget) | candidates(method, budget)[0].get("options", {})


def default_noise(method: Method) -> str:
    by_input = method.options.input_dependent_noise and not method.one_noise_level
    return "input" if by_input else "learned"


def _sized(settings: ByOption, budget: Budget) -> dict[str, Any]:
    return settings(budget) if callable(settings) else settings
