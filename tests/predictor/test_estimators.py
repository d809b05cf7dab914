import os
from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from checkout import ROOT
from uqflow import UQClassifier, UQRegressor, load
from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import NETWORKS, _declared_plugins, known_methods

SMALL_OPTIONS = {"hybrid": {"draws": 20, "warmup": 20, "round_warmup": 10, "m_steps": 20}}


def small(kind, method="mcd", **changes):
    settings = {"hidden": (16,), "steps": 60, "learning_rate": 0.03}
    return kind(method, options=SMALL_OPTIONS.get(method), **settings | changes)


def line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 1))
    return x, 500 + 30 * x[:, 0] + rng.normal(size=rows) * np.where(x[:, 0] > 0, 6, 1)


PAIRS = [
    (kind, method)
    for method, record in NETWORKS.items()
    for kind in (UQClassifier, UQRegressor)
    if kind._task in record.options.tasks and not record.ood_score
]
NEED_SKILL = ("check_classifiers_train", "check_classifiers_classes", "check_regressors_train")


def trained_enough(kind, method):
    return small(kind, method, steps=300 if method in ("kfac", "cdn", "vmg") else 80)


@parametrize_with_checks([small(UQClassifier), small(UQRegressor)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.skipif(
    not os.environ.get("UQFLOW_TEST_EVERY_ESTIMATOR"),
    reason="It takes minutes. Set UQFLOW_TEST_EVERY_ESTIMATOR=1",
)
@pytest.mark.parametrize(("kind", "method"), PAIRS)
def test_scikit_learns_checks_on_every_method(kind, method):
    for estimator, check in estimator_checks_generator(small(kind, method, steps=3)):
        with suppress(SkipTest):
            check(trained_enough(kind, method) if check.func.__name__ in NEED_SKILL else estimator)


def test_a_method_from_an_entry_point_has_an_id_and_joins_a_comparison(tmp_path, monkeypatch):
    installed = tmp_path / "noisy-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: noisy\nVersion: 1.0\n")
    declared = "[uqflow.methods]\nnoisy = noisy_inputs:NoisyInputs\n"
    (installed / "entry_points.txt").write_text(declared)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    _declared_plugins.cache_clear()
    try:
        x, y = load_iris(return_X_y=True)
        assert small(UQClassifier, "noisy").fit(x, y).score(x, y) > 0.7
        assert "noisy" in known_methods()
    finally:
        _declared_plugins.cache_clear()


@pytest.mark.parametrize(
    ("kind", "method"),
    # Taking every other pair meets each method once, and both tasks.
    [pytest.param(*pair, marks=[pytest.mark.slow] * (i % 2)) for i, pair in enumerate(PAIRS)],
)
def test_every_method_learns_and_loads_as_it_was_saved(kind, method, tmp_path):
    x, y = load_iris(return_X_y=True) if kind is UQClassifier else line(150)
    estimator = trained_enough(kind, method).fit(x, y)
    assert estimator.score(x, y) > 0.7
    estimator.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert type(loaded) is kind
    assert loaded.get_params() == estimator.get_params()
    np.testing.assert_array_equal(loaded.predict(x), estimator.predict(x))
    pd.testing.assert_frame_equal(loaded.uncertainty(x), estimator.uncertainty(x), check_exact=True)
    np.testing.assert_allclose(loaded.uncertainty(x[7:9]), loaded.uncertainty(x)[7:9], atol=1e-9)


def test_intervals_cover_and_follow_the_noise():
    regressor = small(UQRegressor, "map", steps=400, calibration_fraction=0.4).fit(*line(2000))
    x, y = line(4000, seed=1)
    lower, upper = regressor.predict_interval(x, 0.8).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.8, abs=0.04)
    mean, std = regressor.predict([[-0.6], [0.6]], return_std=True)
    np.testing.assert_allclose(mean, [482, 518], atol=2)
    np.testing.assert_allclose(std, [1, 6], rtol=0.35)


def test_sets_cover_overlapping_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=6000)
    x = y[:, None] + rng.normal(size=(6000, 1))
    classifier = small(UQClassifier, calibration_fraction=0.4).fit(x[:2000], y[:2000])
    sets = classifier.predict_set(x[2000:], 0.9)
    assert sets[np.arange(4000), y[2000:]].mean() == pytest.approx(0.9, abs=0.03)
    assert sets.sum(1).mean() < 3


def test_a_data_frame_with_text_and_gaps_is_matched_by_name(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"count": np.arange(200), "colour": rng.choice(["red", "blue"], 200)})
    y = (frame["count"] > 100) & (frame.colour == "red")
    small(UQClassifier, steps=150).fit(frame, y).save(tmp_path / "model")
    classifier = load(tmp_path / "model")
    new = pd.DataFrame({"colour": ["RED", "blue", "green"], "count": [190, 190, None]}, [5, 6, 7])
    assert classifier.predict(new)[:2].tolist() == [True, False]
    assert classifier.classes_.dtype == bool
    assert list(classifier.uncertainty(new).dropna().index) == [5, 6, 7]
    with pytest.raises(ValueError, match="missing 1 column"):
        classifier.predict(new[["colour"]])


def test_a_grid_search_over_a_pipeline_prefers_the_trained_model(tmp_path):
    x, y = load_iris(return_X_y=True)
    grid = {"uqclassifier__steps": np.array([1, 60])}
    pipeline = make_pipeline(StandardScaler(), small(UQClassifier))
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(x, y)
    search.best_estimator_[-1].save(tmp_path / "model")
    assert load(tmp_path / "model").steps == 60


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (UQRegressor("cnd"), "Did you mean 'cdn'"),
        (UQRegressor("dpn"), "does not do regression"),
        (UQRegressor("mcd", options={"dropuot": 0.1}), "Did you mean 'dropout'"),
        (UQRegressor("blend", options={"membres": []}), "Did you mean 'members'"),
        (UQRegressor("sklearn.svm:SVC"), "SVC does not do regression"),
        (UQRegressor("sklearn.pipeline:Pipeline"), "needs arguments"),
        (UQRegressor(3), "an id, module:Class or an estimator"),
        (UQRegressor("cdn", steps=-1), "steps cannot be -1"),
        (UQRegressor("cdn", calibration_fraction=10), "below 0.5"),
    ],
)
def test_bad_arguments_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*line(50))


def test_saving_replaces_a_model_but_nothing_else(tmp_path):
    regressor = small(UQRegressor, steps=1).fit(*line(50))
    regressor.save(tmp_path / "model")
    regressor.set_params(steps=2).fit(*line(50)).save(tmp_path / "model")
    assert load(tmp_path / "model").steps == 2
    with pytest.raises(ValueError, match="something other than a model"):
        regressor.save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_hybrids_posterior_opens_in_arviz_by_chain():
    arviz = pytest.importorskip("arviz")
    x = np.random.default_rng(0).normal(size=(60, 2))
    options = {"chains": 3, "warmup": 40, "draws": 50, "m_steps": 10, "engine": "compiled"}
    model = UQRegressor("hybrid", hidden=(4,), steps=20, options=options).fit(x, x[:, 0])
    groups = model.posterior()
    data = arviz.from_dict(**groups) if arviz.__version__ < "1" else arviz.from_dict(groups)
    assert data.posterior["weights"].shape[:2] == data.sample_stats["diverging"].shape == (3, 50)
    assert arviz.rhat(data)["weights"].max() < 1.3
    with pytest.raises(UqflowError, match="Only hybrid"):
        UQRegressor("linear").fit(x, x[:, 0]).posterior()
