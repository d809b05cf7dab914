"""How good a model's predictions of some labelled rows are. A model keeps its own, to compare."""

from typing import Self

import numpy as np
from scipy.special import ndtr

from uqflow.data.columns.schema import Frozen
from uqflow.data.splits import Labels
from uqflow.metrics.calibration import reliability_curve
from uqflow.metrics.conformal import NEW_CLASS
from uqflow.metrics.scoring import CENTRAL_LEVELS, Summaries, central_coverage, row_errors, scored
from uqflow.metrics.support import Support

WORSE = 1.1
"""An error must have grown by this factor to be worth a word."""


class Performance(Frozen):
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
        errors = row_errors(summaries, y)
        if "log_probs" in summaries:
            known = y != NEW_CLASS
            of_known = {"log_probs": summaries["log_probs"][known]}
            scores = scored(["accuracy"], summaries, y)
            scores |= scored(("nll", "brier", "ece"), of_known, y[known])
        else:
            bounds = (support or Support()).of(summaries)
            found = bounds.row_scores(summaries["quantiles"], given_quantiles(summaries), y)
            found |= {"mean": summaries["mean"], "cdf": _ranks(summaries, y, support)}
            scores = scored(("rmse", "mae", "crps", "nll", "calibration_error"), found, y)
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


def calibration_curve(
    summaries: Summaries, y: np.ndarray, support: Support | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """What was claimed and what came true: of the likeliest class, or of central intervals."""
    if "log_probs" in summaries:
        known = y != NEW_CLASS
        return reliability_curve(np.exp(summaries["log_probs"][known]), y[known], bins=10)[:2]
    return CENTRAL_LEVELS, central_coverage(_ranks(summaries, y, support))


def given_quantiles(summaries: Summaries) -> np.ndarray:
    """Held-out rows have only the model's own, since it is they that calibrate them."""
    return summaries.get("given", summaries["quantiles"])


def _ranks(summaries: Summaries, y: np.ndarray, support: Support | None) -> np.ndarray:
    return ndtr((support or Support()).of(summaries).drawn_scores(given_quantiles(summaries), y))
