"""Inputs for a column of too many labels to give each its own: what each does to the target.

An effect is the mean, over a label's rows, of what the other columns leave unexplained, shrunk
towards 0 as far as its few rows demand (Micci-Barreca 2001). A training row's inputs come from
other rows alone, so they are as unreliable as a new row's will be.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

BLOCKS, ROUNDS = 10, 4
MOST_OUTPUTS, MOST_INPUTS, SKEWED = 32, 500, 0.6


@dataclass(frozen=True)
class LabelEffects:
    tables: Mapping[str, np.ndarray]
    """By the column's place: a row of inputs for each label, and a last one for unknown labels."""

    @classmethod
    def fit(
        cls,
        codes: Mapping[str, np.ndarray],
        x: np.ndarray,
        y: np.ndarray,
        places: np.ndarray,
        by_time: bool,
    ) -> tuple[Self, np.ndarray]:
        """And `x` with the training rows' inputs added.

        Blocks of `places` keep groups whole. By time, a row's inputs come from earlier blocks.
        """
        if not codes:
            return cls({}), x
        outputs, blocks = outputs_of(y), (places * BLOCKS).astype(int)
        others = np.c_[np.ones(len(x)), x[:, :MOST_INPUTS]]
        tables = _tables(codes, others, outputs, np.arange(len(y)))
        added = {name: np.zeros((len(y), table.shape[1])) for name, table in tables.items()}
        for block in np.unique(blocks):
            known = np.flatnonzero(blocks > block if by_time else blocks != block)
            for name, table in _tables(codes, others, outputs, known).items():
                added[name][blocks == block] = table[codes[name][blocks == block]]
        # If labels never cross groups, no model learns what these inputs mean.
        tables = {name: table * added[name].any(0) for name, table in tables.items()}
        found = cls({name: table.astype(np.float32) for name, table in tables.items()})
        return found, np.hstack([x, *(added[name] for name in sorted(added))], dtype=np.float32)

    def added_to(self, x: np.ndarray, codes: Mapping[str, np.ndarray]) -> np.ndarray:
        parts = [
            table[np.minimum(codes[name], len(table) - 1)]
            for name, table in sorted(self.tables.items())
        ]
        return np.hstack([x, *parts]) if parts else x


def outputs_of(y: np.ndarray) -> np.ndarray:
    """A column for each class, or the number and, if it is skewed, its normal score."""
    from scipy.stats import rankdata

    if y.dtype.kind == "f":
        columns = ((y - y.mean()) / (y.std() or 1))[:, None]
        if abs(np.mean(columns**3)) > SKEWED:
            columns = np.c_[columns, ndtri(rankdata(y) / (len(y) + 1))]
    elif (classes := y.max() + 1) > MOST_OUTPUTS:
        columns = np.random.default_rng(0).normal(size=(classes, MOST_OUTPUTS))[y]
    else:
        columns = np.eye(classes)[y, int(classes == 2) :]
    return (columns - columns.mean(0)) / np.where(columns.std(0) > 0, columns.std(0), 1)


def _tables(
    codes: Mapping[str, np.ndarray], others: np.ndarray, outputs: np.ndarray, rows: np.ndarray
) -> dict[str, np.ndarray]:
    """Each column's effects in turn, given the rest, and beside them how well each is known."""
    others, left = others[rows], outputs[rows]
    inverse = np.linalg.inv(others.T @ others + np.eye(others.shape[1]))
    members = {}
    for name, own in codes.items():
        cells = own[rows][own[rows] >= 0], np.flatnonzero(own[rows] >= 0)
        members[name] = sparse.csr_array(
            (np.ones(len(cells[0])), cells), (own.max() + 2, len(rows))
        )
    effects = {name: np.zeros((each.shape[0], left.shape[1])) for name, each in members.items()}
    trust = {}
    for _ in range(ROUNDS):
        left = left - others @ (inverse @ (others.T @ left))
        for name, each in members.items():
            left = left + each.T @ effects[name]
            effects[name], trust[name] = _shrunk(each, left)
            left = left - each.T @ effects[name]
    return {name: np.c_[effects[name], trust[name].mean(1)] for name in codes}


def _shrunk(members: sparse.csr_array, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The analysis of variance says how much labels differ, and so how far to trust each mean."""
    counts = members.sum(1)[:, None]
    means, rows, labels = members @ left / np.maximum(counts, 1), counts.sum(), np.sum(counts > 0)
    if rows <= labels:
        return 0 * means, 0 * means
    between = (counts * means**2).sum(0)
    noise = np.maximum((members @ left**2).sum(0) - between, 1e-9) / (rows - labels)
    spread = np.maximum(between - labels * noise, 0) / rows
    trust = counts * spread / (counts * spread + noise)
    return trust * means, trust
