import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqflow.core.errors import UqflowError
from uqflow.data.columns.wild_cells import is_wild
from uqflow.data.shifts import MOVED, SHUFFLED, possible_shifts, shifted
from uqflow.data.splits import Labels
from uqflow.learning.learner import Sample
from uqflow.predictor.fitting.training_rows import TrainingRows


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(30, 400),
    st.sampled_from([0, 2, 15]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 9),
)
def test_no_split_is_empty_divides_a_group_or_sees_the_future(rows, classes, grouped, timed, seed):
    rng = np.random.default_rng(seed)
    targets = rng.integers(classes, size=rows) if classes else rng.normal(size=rows)
    groups = pd.factorize(rng.zipf(1.3, rows))[0] if grouped else None
    times = rng.integers(12, size=rows).astype(float) if timed else None
    labels = Labels(targets, groups, times)
    is_test = labels.test_rows(seed)
    rest = np.flatnonzero(~is_test)
    folds = labels.take(rest).folds(5, seed)
    splitter = TrainingRows(None, None, labels.take(rest), folds)
    pairs = [[rest[part] for part in splitter.split(str(k))] for k in range(folds.max() + 1)]
    if not timed:
        assert sorted(np.concatenate([held for _, held in pairs])) == list(rest)
    for train, held in [(rest, np.flatnonzero(is_test)), *pairs]:
        assert len(train) and len(held) and not set(train) & set(held)
        if grouped:
            assert not set(groups[train]) & set(groups[held])
        elif timed:
            assert times[train].max() < times[held].min()
    if classes and not (grouped or timed):
        assert set(targets[rest]) == set(targets)


def test_every_fold_has_its_share_of_each_class_and_each_range_of_values():
    classes = np.repeat([0, 1, 2], [800, 150, 50])
    numbers = np.random.default_rng(0).permutation(1000).astype(float)
    for targets, strata in ((classes, classes), (numbers, numbers // 100)):
        counts = pd.crosstab(Labels(targets).folds(5, 0), strata)
        assert (counts.max() - counts.min()).max() <= 1
        assert not np.array_equal(Labels(targets).folds(5, 0), Labels(targets).folds(5, 1))


def test_a_learners_own_splits_keep_groups_whole():
    groups = np.arange(200) % 20
    y = np.random.default_rng(0).normal(size=200)
    splits = list(Sample(None, y, Labels(y, groups).places(0), 0).inner_splits())
    assert len(splits) == 3
    assert all(not set(groups[train]) & set(groups[held]) for train, held in splits)


def test_three_groups_are_refused():
    with pytest.raises(UqflowError, match="Too few groups"):
        Labels(np.arange(90.0), np.arange(90) % 3).test_rows(0)


def test_a_wild_value_is_told_from_a_long_tail_and_a_sparse_column():
    rng = np.random.default_rng(0)
    values = rng.normal(size=1000)
    values[[3, 8]], values[5] = [99999, -999], np.nan
    assert np.flatnonzero(is_wild(values)).tolist() == [3, 8]
    assert not any(is_wild(rng.lognormal(size=1000)).any() for _ in range(50))
    assert not is_wild(np.r_[np.zeros(997), 1, 2, 500]).any()


def test_shifts_break_relations_or_leave_the_range():
    a = np.random.default_rng(0).normal(size=500)
    rows = pd.DataFrame({"a": a, "b": 10 * a, "kind": np.where(a > 0, "up", "down")})
    shuffled = shifted(SHUFFLED, rows, rows, np.random.default_rng(1))
    assert sorted(shuffled.b) == sorted(rows.b)
    assert abs(shuffled.a.corr(shuffled.b)) < 0.15
    steps = shifted(MOVED, rows, rows, np.random.default_rng(1))[["a", "b"]] - rows[["a", "b"]]
    np.testing.assert_allclose(np.sort((steps / rows[["a", "b"]].std()).abs(), 1), [[0, 3]] * 500)
    assert possible_shifts(rows[["a"]]) == (MOVED,)
    assert possible_shifts(rows[["kind"]]) == ()
