"""Inputs for a table's free text: what its terms, together, say of the target.

That is a ridge regression on TF-IDF and on whole cells, given the other columns. As with labels,
a training row's inputs come from other rows alone. Only the hashes of terms are kept, and none of
a word that fewer than CROWD different texts have.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from uqflow.core.deadline import stop_if_late
from uqflow.data.columns.concealing import CROWD
from uqflow.data.columns.label_effects import outputs_of
from uqflow.data.columns.words import NO_CELL, Terms, among

BLOCKS, ROWS_TO_CHOOSE_BY, MOST_CONTROLS = 10, 1500, 100
WORD_PRIORS, CELL_PRIORS = (0.06, 0.25, 1.0, 4.0, 16.0, 64.0), (0.06, 0.25, 1.0, 4.0)
"""The variance of a term's effect, as a multiple of the noise's."""
MOST_WEIGHTS, MOST_ENTRIES, MUCH_WORK = 500_000, 5_000_000, 3_000_000
STEPS, TOLERANCE = 50, 3e-3


@dataclass(frozen=True)
class WordEffects:
    state: Mapping[str, np.ndarray]
    """Each part's `hashes` and `idf`, and for them all the `weights`, `centre` and `trust`."""

    @classmethod
    def fit(
        cls, terms: Terms, others: np.ndarray, y: np.ndarray, places: np.ndarray, by_time: bool
    ) -> tuple[Self, np.ndarray]:
        """And the training rows' inputs. `others` are the inputs of the columns without terms.

        Blocks of `places` keep groups whole. By time, a row's inputs come from earlier blocks.
        """
        if not terms.words:
            return cls({}), np.zeros((len(y), 0), np.float32)
        outputs = outputs_of(y).astype(np.float32)
        entries = sum(each.nnz for each in terms.words.values()) + len(y) * len(terms.cells)
        # A large table learns from a sample, which by time is its latest rows.
        order = np.argsort(places) if by_time else np.random.default_rng(0).permutation(len(y))
        taught = np.sort(order[: len(y) * MOST_ENTRIES // entries + 1])
        parts = _vocabulary(terms.take(taught), MOST_WEIGHTS // outputs.shape[1])
        x = _weighted(terms, parts)
        names = [*terms.words, *terms.cells]
        sizes = [len(parts[f"{name}/hashes"]) for name in names]
        is_cell = np.repeat([name in terms.cells for name in names], sizes)
        fewest = np.repeat([_fewest_rows(terms, name) for name in names], sizes)
        controls = np.c_[np.full(len(y), 10), others[:, :MOST_CONTROLS].clip(-5, 5)]
        ridge = _Ridge(x, is_cell, fewest, controls.astype(np.float32), outputs)

        is_much = min(entries, MOST_ENTRIES) * outputs.shape[1] > MUCH_WORK
        blocks = (places * (BLOCKS // 2 if is_much else BLOCKS)).astype(int)
        splits = [
            (taught[blocks[taught] > b if by_time else blocks[taught] != b], blocks == b)
            for b in np.unique(blocks)
        ]
        splits = [(known, np.flatnonzero(held)) for known, held in splits if len(known)]
        priors = ridge.best_priors(splits)
        added = np.zeros((len(y), outputs.shape[1] + 1), np.float32)
        for known, held in splits:
            added[held] = _inputs(x[held], ridge.fitted(known, priors))
        # If terms never cross groups, no model learns what these inputs mean.
        final = ridge.fitted(taught if np.ptp(added, axis=0).any() else taught[:0], priors)
        return cls(parts | final), added

    def added_to(self, x: np.ndarray, terms: Terms) -> np.ndarray:
        if not self.state:
            return x
        return np.hstack([x, _inputs(_weighted(terms, self.state), self.state)], dtype=np.float32)


def _vocabulary(terms: Terms, most: int) -> dict[str, np.ndarray]:
    parts = {}
    for name, counts in terms.words.items():
        distinct = np.unique(terms.cells[name.partition("/")[0]], return_index=True)[1]
        hashes, texts = np.unique(counts[distinct].indices, return_counts=True)
        kept = np.argsort(-texts, kind="stable")[: max(1, most // len(terms.words))]
        kept = np.sort(kept[texts[kept] >= CROWD])
        parts[f"{name}/hashes"] = hashes[kept]
        parts[f"{name}/idf"] = (1 + np.log(len(distinct) / texts[kept])).astype(np.float32)
    for name, cells in terms.cells.items():
        hashes, rows = np.unique(cells[cells != NO_CELL], return_counts=True)
        parts[f"{name}/hashes"] = hashes[rows >= _fewest_rows(terms, name)]
    return parts


def _fewest_rows(terms: Terms, name: str) -> int:
    """A single row's text leaves no trace. Its labels are kept as hashes in any case."""
    return 2 if name in terms.of_texts else 1


def _weighted(terms: Terms, parts: Mapping[str, np.ndarray]) -> sparse.csr_array:
    """A column for each known term. A row has the length 1 in each part that it has any of."""
    found = []
    for name, counts in terms.words.items():
        own = among(counts, parts[f"{name}/hashes"])
        own.data = (1 + np.log(own.data)) * parts[f"{name}/idf"][own.indices]
        own.data /= np.repeat(np.sqrt(own.power(2).sum(1)), np.diff(own.indptr))
        found.append(own)
    for name, cells in terms.cells.items():
        ones = np.ones(len(cells), np.float32), cells, np.arange(len(cells) + 1)
        found.append(among(sparse.csr_array(ones, (len(cells), 2**62)), parts[f"{name}/hashes"]))
    return sparse.hstack(found, format="csr")


def _inputs(x: sparse.csr_array, fitted: Mapping[str, np.ndarray]) -> np.ndarray:
    """The terms' effect on each output, and beside them how well the terms are known."""
    return np.c_[x @ fitted["weights"] - fitted["centre"], x.power(2) @ fitted["trust"]]


@dataclass(frozen=True)
class _Ridge:
    x: sparse.csr_array
    is_cell: np.ndarray
    fewest: np.ndarray
    """The rows that each term needs to be used."""
    controls: np.ndarray
    outputs: np.ndarray

    def best_priors(self, splits: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
        """Each in turn moves along its list for as long as held-out rows gain by it."""
        enough = np.cumsum([len(held) for _, held in splits]).searchsorted(ROWS_TO_CHOOSE_BY) + 1
        losses: dict[tuple[float, float], float] = {}

        def is_better(priors: tuple[float, float]) -> bool:
            losses[priors] = sum(self._loss(*split, priors) for split in splits[:enough])
            return losses[priors] < losses.get(best, np.inf)

        is_better(best := (1.0, 1.0))
        for which, choices in enumerate((WORD_PRIORS, CELL_PRIORS)):
            middle = choices.index(1.0)
            for further in (choices[middle + 1 :], choices[middle - 1 :: -1]):
                for prior in further if best[which] == 1.0 else ():
                    if not is_better(trial := (best[0], prior) if which else (prior, best[1])):
                        break
                    best = trial
        return best

    def _loss(self, known: np.ndarray, held: np.ndarray, priors: tuple[float, float]) -> float:
        left = self.outputs - self.x @ self.fitted(known, priors)["weights"]
        slopes = _inverse(self.controls[known]) @ (self.controls[known].T @ left[known])
        return float(np.square(left[held] - self.controls[held] @ slopes).sum())

    def fitted(self, rows: np.ndarray, priors: tuple[float, float]) -> dict[str, np.ndarray]:
        stop_if_late()
        x, controls = self.x[rows], self.controls[rows]
        scales = np.sqrt(np.where(self.is_cell, priors[1], priors[0]), dtype=np.float32)[:, None]
        uses = np.bincount(x.indices, minlength=x.shape[1])
        uses[uses < self.fewest] = 0
        scales[uses == 0] = 0
        x.data *= scales[x.indices, 0]
        weights = _solved(x, controls, self.outputs[rows])
        return {
            "weights": scales * weights,
            "centre": (x @ weights).sum(0) / max(len(rows), 1),
            "trust": (uses / (uses + 1) / 2).astype(np.float32),
        }


def _inverse(controls: np.ndarray) -> np.ndarray:
    gram = controls.T.astype(float) @ controls + np.eye(controls.shape[1])
    return np.linalg.inv(gram).astype(np.float32)


def _solved(x: sparse.csr_array, controls: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The weights of `x` in a ridge regression on it and the controls, with a penalty of 1.

    Conjugate gradients find them for all outputs at once, which scikit-learn does one by one.
    """
    inverse = _inverse(controls)

    def back(values: np.ndarray) -> np.ndarray:
        return x.T @ (values - controls @ (inverse @ (controls.T @ values)))

    left = back(outputs)
    weights, direction, size = np.zeros_like(left), left.copy(), np.square(left).sum(0)
    small = TOLERANCE**2 * size + 1e-20
    for _ in range(STEPS):
        if (size <= small).all():
            break
        turned = back(x @ direction) + direction
        step = size / np.maximum((direction * turned).sum(0), 1e-30)
        weights += step * direction
        left -= step * turned
        before, size = size, np.square(left).sum(0)
        direction = left + size / np.maximum(before, 1e-30) * direction
    return weights
