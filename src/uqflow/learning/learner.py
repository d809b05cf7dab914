"""The contract on NumPy arrays, which networks, trees and users' estimators all meet.

Ranking, blending and calibration know only this.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import log_softmax, logsumexp

from uqflow.data.columns.wild_cells import is_wild
from uqflow.metrics.scoring import entropy

Arrays = dict[str, np.ndarray]
Rule = Literal["trend", "last_value", "last_season"]
INNER_SHARE, FEW_ROWS, EXTREME_SHARE = 0.2, 1000, 0.05


@dataclass(frozen=True)
class Sample:
    """What a learner is given to fit with."""

    x: Any
    """Encoded inputs as (rows, inputs), or the user's columns if the learner `reads_columns`."""
    y: np.ndarray
    """Numbers, or classes counted from 0, of which each occurs."""
    places: np.ndarray
    """Each row's place in [0, 1). Holding out a range of places keeps groups and times whole."""
    seed: int
    device: str = "cpu"
    checkpoint: tuple[Path, str] | None = None
    """Where a long fit may keep its state, and what identifies the fit."""
    is_repeat: np.ndarray | None = None
    """Rows that copy an earlier one, target included. They say nothing new of a model's errors."""
    offset: float = 0.0
    labels: tuple[Any, ...] = ()
    """The user's own target is `y` plus the offset, or the label of each class."""
    by_time: bool = False
    """If so, the first places are the latest rows, which a model can least do without."""

    @property
    def distinct(self) -> np.ndarray:
        return np.arange(len(self.y)) if self.is_repeat is None else np.flatnonzero(~self.is_repeat)

    @property
    def largest_leaf(self) -> int:
        """A tree must be able to give the few rows of an extreme kind a leaf of their own."""
        columns = [*self.x.T, *([self.y] if self.y.dtype.kind == "f" else [])]
        counts = [count for each in columns if (count := is_wild(each, EXTREME_SHARE).sum()) > 1]
        return max(2, int(min(counts, default=10**9)) // 3)

    def inner_splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows to fit on and rows to choose settings by. A small table repeats it, to be surer."""
        blocks = np.unique((self.places / INNER_SHARE).astype(int), return_inverse=True)[1]
        distinct = self.distinct
        if not blocks.any():
            yield np.arange(len(blocks)), distinct
        for block in range(min(blocks.max(), 3 if len(distinct) < FEW_ROWS else 1)):
            yield np.flatnonzero(blocks != block), distinct[blocks[distinct] == block]


class Learner(ABC):
    """All that it learns is in `state` and `settings`, so it is saved as arrays and JSON."""

    rule: ClassVar[Rule | None] = "trend"
    """Along time, a regression's baseline. It is fitted to what that leaves."""
    is_the_users: ClassVar[bool] = False
    """If so, it gets the target and the inputs as they are, with no baseline."""

    def __init__(self, classes: int, settings: dict[str, Any], state: Arrays | None = None) -> None:
        """`classes` is 0 for regression."""
        self.classes = classes
        self.settings = dict(settings)
        self.state = state or {}

    @abstractmethod
    def fit(self, sample: Sample) -> None: ...

    @abstractmethod
    def predict(self, x: Any) -> Arrays:
        """A fixed function of each row.

        For classes it is what `class_summaries` gives. For numbers it holds `quantiles` at the
        levels of `uqflow.metrics.quantiles`, and `doubt`: the share of their variance that more
        data would remove.
        """

    def draws(self, x: Any) -> np.ndarray | None:
        """If it averages draws: each one's probabilities or numbers, as (draws, rows, ...)."""
        return None

    def posterior(self) -> dict[str, Arrays] | None:
        """If it runs chains: ArviZ's groups, whose arrays start with (chains, draws)."""
        return None

    def stored(self) -> Arrays:
        """The state to save."""
        return self.state

    @property
    def reads_columns(self) -> bool:
        return False

    @property
    def holds_rows(self) -> str | None:
        """What its state has of single training rows."""
        return None

    @property
    def warning(self) -> str | None:
        """Why its numbers should be taken with care."""
        return None


def class_summaries(logits: np.ndarray) -> Arrays:
    """The mixture of the draws in `logits`, of shape (draws, rows, classes)."""
    log_probs = log_softmax(logits, -1)
    return {
        "log_probs": logsumexp(log_probs, 0) - np.log(len(logits)),
        "aleatoric": entropy(log_probs).mean(0),
        "logit_std": logits.std(0).mean(-1),
        "prob_std": np.exp(log_probs).std(0).mean(-1),
    }


def soft_clip(x: np.ndarray, limit: float) -> np.ndarray:
    """Near x for small values, and never past the limit, so that one far value has little pull."""
    return x / np.sqrt(1 + (x / limit) ** 2)


def as_bytes(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)
