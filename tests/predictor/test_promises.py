"""The coverage promise in the cases that break a naive one. benchmarks/promises.py runs more."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.dummy import DummyRegressor

import promises
from uqflow import UQClassifier, UQRegressor, metrics
from uqflow.core.errors import CoverageWarning, DataWarning, UqflowError
from uqflow.data.splits import Labels
from uqflow.learning.learner import Sample
from uqflow.metrics.quantiles import Z

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


# test_monitoring.py has these through the commands.
ELSEWHERE = ("A class of 2%", "The same", "Kilometres")


@pytest.mark.parametrize(
    "case",
    [pytest.param(c, marks=[pytest.mark.slow] * c.startswith(ELSEWHERE)) for c in promises.CASES],
)
def test_a_hard_case_reaches_its_level_or_draws_a_warning_that_names_the_cause(case):
    found = promises.simulate(case, repeats=4)
    assert found["passes"], found


def test_the_simulation_fails_a_case_that_is_neither_covered_nor_warned_of(monkeypatch):
    monkeypatch.setitem(promises.CASES, "silent", promises.Case(lambda rng: rng.uniform(0.5, 0.6)))
    assert not promises.simulate("silent", repeats=4)["passes"]


def test_a_regressors_intervals_are_mapies_on_the_scale_of_its_normal_scores():
    mapie = pytest.importorskip("mapie.regression")
    x, y = make_friedman1(400, noise=1, random_state=0)
    y, held, new = y - y.mean(), slice(200, 299), slice(299, None)
    model = UQRegressor("linear").fit(x[:200], y[:200]).recalibrate(x[held], y[held])
    own = model.predictor_.summarize(model._features(x))["quantiles"]
    z = np.array([np.interp(truth, row, Z) for truth, row in zip(y, own, strict=True)])
    zero = DummyRegressor(strategy="constant", constant=0).fit(x, z)
    for level in 0.8, 0.9:
        theirs = mapie.SplitConformalRegressor(zero, level).conformalize(x[held], z[held])
        limits = theirs.predict_interval(x[:1])[1][0, :, 0]
        expected = [np.interp(limits, Z, row) for row in own[new]]
        np.testing.assert_allclose(model.predict_interval(x[new], level), expected, atol=1e-6)
        on_arrays = metrics.conformal_intervals(z[held], 0, 1, [0], 1, level)
        np.testing.assert_allclose(on_arrays[0], limits)


def test_a_classifiers_sets_are_mapies_but_never_empty():
    mapie = pytest.importorskip("mapie.classification")
    x, y = make_classification(700, n_informative=8, n_classes=4, random_state=0)
    held, new = slice(300, 500), x[500:]
    model = UQClassifier("linear").fit(x[:300], y[:300]).recalibrate(x[held], y[held])
    probs, known = model.predict_proba(new), model.predict_proba(x[held])
    for level in 0.5, 0.9:
        theirs = mapie.SplitConformalClassifier(model, level).conformalize(x[held], y[held])
        sets = theirs.predict_set(new)[1][..., 0] | (probs == probs.max(1, keepdims=True))
        np.testing.assert_array_equal(model.predict_set(new, level, per_class=False), sets)
        np.testing.assert_array_equal(metrics.conformal_sets(known, y[held], probs, level), sets)
    np.testing.assert_array_equal(
        model.predict_set(new, per_class=True),
        metrics.conformal_sets(known, y[held], probs, per_class=True),
    )


def test_a_group_has_one_vote_however_many_rows_it_has():
    scores, repeats = np.arange(1.0, 20), np.r_[100, np.ones(18, int)]
    rows = np.repeat(scores, repeats)
    assert metrics.conformal_threshold(rows, 0.9, groups=rows) == 18
    assert metrics.conformal_threshold(rows, 0.9) == 9
    assert metrics.conformal_threshold(rows[:107], 0.9, groups=rows[:107]) == np.inf


def test_a_class_with_too_few_rows_is_named_and_in_every_set():
    y = np.repeat(["a", "b", "rare"], [100, 100, 4])
    x = np.random.default_rng(0).normal(size=(len(y), 2)) + 5 * (y == "b")[:, None]
    model = UQClassifier("linear").fit(x, y)
    with pytest.warns(CoverageWarning, match="in every set: 'rare'"):
        assert model.predict_set(x, per_class=True)[:, 2].all()
    with pytest.warns(CoverageWarning, match="in every set: 'rare'"):
        assert model.predict_set(x)[:, 2].all()
    assert not model.predict_set(x, per_class=False)[:, 2].all()


def test_copies_are_reported_and_do_not_pass_for_a_leak():
    rng = np.random.default_rng(0)
    x, y, rows = rng.normal(size=(100, 20)), rng.normal(size=100), np.arange(1000) % 100
    with pytest.warns(DataWarning) as caught:
        UQRegressor("linear").fit(x[rows], y[rows])
    said = " ".join(str(each.message) for each in caught)
    assert "900 duplicate rows" in said
    assert "leak" not in said


def test_a_column_to_cover_by_must_exist():
    x = pd.DataFrame({"health": np.arange(50.0)})
    with pytest.raises(UqflowError, match="helth"):
        UQRegressor("linear", coverage_by="helth").fit(x, x["health"])


def test_a_learner_measures_its_errors_on_each_distinct_row_once():
    copies = np.arange(1000) % 100
    targets = copies + (np.arange(1000) == 999) / 2
    labels = Labels(targets, copies=copies)
    sample = Sample(None, targets, labels.places(0), 0, is_repeat=labels.is_repeat)
    assert sample.distinct.tolist() == [*range(100), 999]
    splits = list(sample.inner_splits())
    assert len(splits) == 3
    for train, held in splits:
        assert len(held) in (20, 21)
        assert not set(copies[train]) & set(copies[held])
