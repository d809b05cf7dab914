"""How good a model's predictions of some labelled rows are. A model keeps its own, to compare."""

from typing import Self

import numpy as np
from scipy.special import ndtr

from uqflow.data.columns.schema import Frozen
from uqflow.data.splits import Labels
from uqflow.metrics import quantiles
from uqflow.metrics.calibration import ece, reliability_curve
from uqflow.metrics.conformal import NEW_CLASS
from uqflow.metrics.scoring import Summaries
from uqflow.metrics.support import Support

CENTRAL_LEVELS = np.linspace(0.05, 0.95, 19)
WORSE = 1.1
"""An error must have grown by this factor to be worth a word."""


class Scorecard(Frozen):
    source: str
    """What the rows were, as in "test rows"."""
    rows: int
    scores: dict[str, float]
    error: float
    """The share of wrong classes, or the mean absolute error."""
    error_spread: float
    """Its standard error."""
    level: float | None = None
    coverage: float | None = None
    size: float | None = None
    """These three are absent if the rows themselves sized the sets or intervals."""

    @classmethod
    def of(cls, source: str, summaries: Summaries, labels: Labels, support: Support | None) -> Self:
        y = labels.targets
        if "log_probs" in summaries:
            errors = summaries["log_probs"].argmax(1) != y
            scores = {"accuracy": 1 - errors.mean()} | class_scores(summaries["log_probs"], y)
        else:
            bounds = (support or Support()).of(summaries)
            errors = np.abs(summaries["mean"] - y)
            scores = {
                "rmse": np.sqrt(np.mean(errors**2)),
                "mae": errors.mean(),
                "crps": quantiles.crps(bounds.snap(given_quantiles(summaries)), y).mean(),
                "nll": -bounds.log_density(summaries["quantiles"], y).mean(),
                "calibration_error": calibration_error(_ranks(summaries, y, support)),
            }
        spread = errors.std() / np.sqrt(len(np.unique(labels.unit_of_each)))
        return cls(
            source=source, rows=len(y), scores=scores, error=errors.mean(), error_spread=spread
        )

    def with_coverage(self, level: float, hits: np.ndarray, sizes: np.ndarray) -> Self:
        found = {"level": level, "coverage": float(hits.mean()), "size": float(sizes.mean())}
        return self.model_copy(update=found)

    def is_clearly_worse_than(self, other: Self) -> bool:
        margin = 2 * np.hypot(self.error_spread, other.error_spread)
        return bool(self.error > max(WORSE * other.error, other.error + margin))


def class_scores(log_probs: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Among the rows whose class the model knows."""
    log_probs, y = log_probs[y != NEW_CLASS], y[y != NEW_CLASS]
    probs, rows = np.exp(log_probs), np.arange(len(y))
    return {
        "nll": float(-log_probs[rows, y].mean()),
        "brier": float(np.mean(np.square(probs).sum(1) - 2 * probs[rows, y] + 1)),
        "ece": ece(probs, y),
    }


def calibration_curve(
    summaries: Summaries, y: np.ndarray, support: Support | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """What was claimed and what came true: of the likeliest class, or of central intervals."""
    if "log_probs" in summaries:
        known = y != NEW_CLASS
        return reliability_curve(np.exp(summaries["log_probs"][known]), y[known], bins=10)[:2]
    return CENTRAL_LEVELS, inside(_ranks(summaries, y, support))


def calibration_error(ranks: np.ndarray) -> float:
    """The mean gap between a central interval's level and its coverage."""
    return float(np.abs(inside(ranks) - CENTRAL_LEVELS).mean())


def inside(ranks: np.ndarray) -> np.ndarray:
    """The share of rows in the central interval at each of CENTRAL_LEVELS."""
    return (np.abs(ranks - 0.5) <= CENTRAL_LEVELS[:, None] / 2).mean(1)


def given_quantiles(summaries: Summaries) -> np.ndarray:
    """Held-out rows have only the model's own, since it is they that calibrate them."""
    return summaries.get("given", summaries["quantiles"])


def _ranks(summaries: Summaries, y: np.ndarray, support: Support | None) -> np.ndarray:
    return ndtr((support or Support()).of(summaries).drawn_scores(given_quantiles(summaries), y))
