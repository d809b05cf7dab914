"""Dividing a user's rows among training, validation, calibration and test.

Test and calibration rows are the same for every seed, so nothing that is fitted or chosen has seen
them. Each seed validates on another fold of the remaining rows, unless they are split by time.
"""

import numpy as np

from uqflow.core.errors import UqflowError

TEST_SHARE = CALIBRATION_SHARE = 0.1
FOLDS = 6
ROWS_FOR_95_PERCENT = 19
"""The fewest calibration rows that allow a conformal level of 0.95."""
MAX_CALIBRATION_SHARE = 0.3
TARGET_BINS = 10


def calibration_size(rows: int, share: float = CALIBRATION_SHARE) -> int:
    return max(round(share * rows), min(ROWS_FOR_95_PERCENT, round(MAX_CALIBRATION_SHARE * rows)))


def stratified_order(targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which every stretch holds each class, or range of values, in proportion.

    One row of each class comes last, where training takes its rows.
    """
    shuffled = rng.permutation(len(targets))
    by_target = shuffled[np.argsort(targets[shuffled], kind="stable")]
    if targets.dtype.kind == "f":
        strata = np.array_split(by_target, min(TARGET_BINS, len(targets)))
    else:
        strata = np.split(by_target, np.flatnonzero(np.diff(targets[by_target])) + 1)
    places = np.empty(len(targets))
    for stratum in map(rng.permutation, strata):
        places[stratum] = (np.arange(len(stratum)) + rng.random()) / len(stratum)
        if targets.dtype.kind != "f":
            places[stratum[-1]] = 1
    return np.argsort(places, kind="stable")


def split_rows(
    targets: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    split_seed: int,
    fold: int,
) -> dict[str, np.ndarray]:
    """Each split's rows. Rows of one group, or else of one time, stay together."""
    rng = np.random.default_rng(split_seed)
    if groups is None and times is None:
        ranks = np.argsort(stratified_order(targets, rng))
        # Every class keeps a row to train on.
        reserved = 0 if targets.dtype.kind == "f" else len(np.unique(targets))
    else:
        ranks, reserved = _unit_ranks(groups, times, rng), 0
    sizes = np.bincount(ranks)
    if len(sizes) - reserved < 4:
        what = "groups" if groups is not None else "rows" if times is None else "distinct times"
        raise UqflowError(
            f"Too few {what} ({len(sizes)}) to fill a training, a validation, a calibration and a "
            "test set. Add data, or split by another column."
        )

    def end_of(start: int, rows: float, spare: int) -> int:
        count = int(np.searchsorted(np.cumsum(sizes[start:]), rows)) + 1
        return min(start + count, len(sizes) - reserved - spare)

    test_end = end_of(0, round(TEST_SHARE * len(targets)), spare=3)
    calibration_end = end_of(test_end, calibration_size(len(targets)), spare=2)
    pool = np.arange(calibration_end, len(sizes) - reserved)
    folds = np.array_split(pool, min(FOLDS, len(pool)))
    # Validating on earlier times would let a model learn from their future.
    validation = np.isin(ranks, folds[fold % len(folds) if times is None else 0])
    return {
        "train": np.flatnonzero((ranks >= calibration_end) & ~validation),
        "validation": np.flatnonzero(validation),
        "calibration": np.flatnonzero((ranks >= test_end) & (ranks < calibration_end)),
        "test": np.flatnonzero(ranks < test_end),
    }


def _unit_ranks(
    groups: np.ndarray | None, times: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """The place of each row's group or time: the latest first, or else at random."""
    units = groups if groups is not None else np.unique(np.asarray(times), return_inverse=True)[1]
    if times is None:
        return rng.permutation(units.max() + 1)[units]
    latest = np.full(units.max() + 1, -np.inf)
    np.maximum.at(latest, units, times)
    return np.argsort(np.argsort(-latest, kind="stable"))[units]
