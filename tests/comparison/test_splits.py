import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqflow.core.errors import UqflowError
from uqflow.data.columns.understand import understand
from uqflow.data.prepared import build_table, save_prepared
from uqflow.data.reading.read import read_table
from uqflow.data.settings import Tabular
from uqflow.data.shifts import MOVED, SHUFFLED, possible_shifts, shifted
from uqflow.data.splits import FOLDS, split_rows
from uqflow.learning.training.stopping import VALIDATION_ROWS


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(30, 400),
    st.sampled_from([0, 2, 15]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 9),
)
def test_every_row_lands_in_one_split_and_no_split_is_empty(rows, classes, grouped, timed, seed):
    rng = np.random.default_rng(seed)
    targets = rng.integers(classes, size=rows) if classes else rng.normal(size=rows)
    groups = pd.factorize(rng.zipf(1.3, rows))[0] if grouped else None
    times = rng.integers(12, size=rows).astype(float) if timed else None
    splits = split_rows(targets, groups, times, seed, fold=seed)
    assert all(map(len, splits.values()))
    assert sorted(np.concatenate(list(splits.values()))) == list(range(rows))
    if grouped:
        assert sum(len(set(groups[part])) for part in splits.values()) == len(set(groups))
    elif classes and not timed:
        assert set(targets[splits["train"]]) == set(targets)


def test_seeds_share_test_and_calibration_rows_and_validate_on_different_ones():
    targets = np.random.default_rng(0).normal(size=600)
    folds = [split_rows(targets, None, None, 0, fold) for fold in range(FOLDS)]
    for split in ("test", "calibration"):
        assert {tuple(fold[split]) for fold in folds} == {tuple(folds[0][split])}
        assert len(folds[0][split]) == 60
    assert len({row for fold in folds for row in fold["validation"]}) == 480
    assert set(split_rows(targets, None, None, 1, 0)["test"]) != set(folds[0]["test"])


def test_classes_keep_their_shares():
    targets = np.repeat([0, 1, 2], [800, 150, 50])
    for rows in split_rows(targets, None, None, 0, 0).values():
        expected = len(rows) * np.array([0.8, 0.15, 0.05])
        np.testing.assert_allclose(np.bincount(targets[rows]), expected, atol=2)


@pytest.mark.parametrize("rows", [16_000, 40_000])
def test_early_stopping_sees_a_fair_sample_of_a_file_sorted_by_class(tmp_path, rows):
    classes = np.repeat([0, 1], rows // 2)
    x = classes + np.random.default_rng(0).normal(size=rows)
    pd.DataFrame({"x": x, "y": classes}).to_csv(tmp_path / "sorted.csv", index=False)
    sums = save_prepared(understand(read_table(tmp_path / "sorted.csv"), "y"), None, tmp_path)
    about = {"task": "classification", "classes": 2, "ood": (), "split_seed": 0}
    dataset = build_table(Tabular(source="table", folder=str(tmp_path), sums=sums, **about), 0)
    y = dataset.y("validation")
    assert len(y) > VALIDATION_ROWS
    assert y[:VALIDATION_ROWS].mean() == pytest.approx(0.5, abs=0.02)
    np.testing.assert_array_equal(y, classes[dataset.arrays["units/validation"]])


@pytest.mark.parametrize("fold", [0, 3])
def test_a_time_split_never_trains_on_the_future(fold):
    times = np.random.default_rng(0).integers(50, size=300).astype(float)
    splits = split_rows(np.zeros(300), None, times, 0, fold)
    spans = [(times[rows].min(), times[rows].max()) for rows in splits.values()]
    assert list(splits) == ["train", "validation", "calibration", "test"]
    assert np.all(np.diff(np.ravel(spans))[1::2] > 0)


def test_the_smallest_table_can_be_calibrated_at_90_percent():
    assert len(split_rows(np.arange(30.0), None, None, 0, 0)["calibration"]) == 9


def test_three_groups_are_refused():
    with pytest.raises(UqflowError, match=r"Too few groups \(3\)"):
        split_rows(np.arange(90.0), np.arange(90) % 3, None, 0, 0)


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
