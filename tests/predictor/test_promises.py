"""The coverage promise in the cases that break a naive one. benchmarks/promises.py runs more."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge

import promises
from uqflow import UQClassifier, UQRegressor, metrics
from uqflow.core.errors import UqflowError
from uqflow.data.splits import Labels
from uqflow.learning.learner import Sample

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("case", promises.CASES)
def test_a_hard_case_reaches_its_level_or_draws_a_warning_that_names_the_cause(case):
    found = promises.simulate(case, repeats=4)
    assert found["passes"], found


def test_the_simulation_fails_a_case_that_is_neither_covered_nor_warned_of(monkeypatch):
    monkeypatch.setitem(promises.CASES, "silent", promises.Case(lambda rng: rng.uniform(0.5, 0.6)))
    assert not promises.simulate("silent", repeats=4)["passes"]


@pytest.mark.parametrize("level", [0.8, 0.9])
def test_intervals_are_mapies_for_the_same_scores(level):
    mapie = pytest.importorskip("mapie.regression")
    x, y = make_friedman1(400, noise=1, random_state=0)
    model, held, new = Ridge().fit(x[:200], y[:200]), slice(200, 299), x[299:]
    theirs = mapie.SplitConformalRegressor(model, level).conformalize(x[held], y[held])
    ours = metrics.conformal_intervals(
        y[held], model.predict(x[held]), 1, model.predict(new), 1, level
    )
    np.testing.assert_allclose(ours, theirs.predict_interval(new)[1][..., 0])


@pytest.mark.parametrize("level", [0.8, 0.9])
def test_sets_are_mapies_for_the_same_scores_but_never_empty(level):
    mapie = pytest.importorskip("mapie.classification")
    x, y = make_classification(700, n_informative=8, n_classes=4, random_state=0)
    model, held, new = LogisticRegression().fit(x[:300], y[:300]), slice(300, 500), x[500:]
    theirs = mapie.SplitConformalClassifier(model, level).conformalize(x[held], y[held])
    sets, probs = theirs.predict_set(new)[1][..., 0], model.predict_proba(new)
    ours = metrics.conformal_sets(model.predict_proba(x[held]), y[held], probs, level)
    np.testing.assert_array_equal(ours, sets | (probs == probs.max(1, keepdims=True)))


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
    with pytest.warns(UserWarning, match="in every set: 'rare'"):
        assert model.predict_set(x, per_class=True)[:, 2].all()
    with pytest.warns(UserWarning, match="in every set: 'rare'"):
        assert model.predict_set(x)[:, 2].all()
    assert not model.predict_set(x, per_class=False)[:, 2].all()


def test_copies_are_reported_and_do_not_pass_for_a_leak():
    rng = np.random.default_rng(0)
    x, y, rows = rng.normal(size=(100, 20)), rng.normal(size=100), np.arange(1000) % 100
    with pytest.warns(UserWarning) as caught:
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
