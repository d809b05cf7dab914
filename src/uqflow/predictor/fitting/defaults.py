"""The papers' networks on users' tables. Each method's own settings are in the catalog.

They were chosen on a synthetic problem, Friedman's first with noise that depends on the input.
"""

from typing import Any

HIDDEN = (64, 64)
BATCH_SIZE = 128
LEARNING_RATE = 0.005
PATIENCE = 10
STOPPING_SHARE = 0.15
DRAWS = 100
MIN_STEPS, MAX_STEPS, EPOCHS = 2000, 20_000, 20


def default_training(rows: int, steps: int | None) -> dict[str, Any]:
    if steps is None:
        steps = min(MAX_STEPS, max(MIN_STEPS, EPOCHS * rows // BATCH_SIZE))
    rates = {"batch_size": BATCH_SIZE, "learning_rate": LEARNING_RATE}
    return {"steps": steps, "patience": PATIENCE} | rates
