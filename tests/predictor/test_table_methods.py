"""The methods behind the array contract, and the blend."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import log_softmax
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

from uqflow import UQClassifier, UQRegressor, load
from uqflow.methods import forest, gp
from uqflow.metrics.quantiles import Z
from uqflow.metrics.support import Support
from uqflow.predictor.blending import Blend
from uqflow.predictor.fitting.entries import short_list

QUICK = {"steps": 60, "options": {"folds": 2}}


def line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, 2 * x[:, 0] + 0.5 * rng.normal(size=rows)


@pytest.mark.parametrize("kind", [UQClassifier, UQRegressor])
@pytest.mark.parametrize("method", [*short_list(rows=1), "blend", "own"])
def test_it_learns_loads_as_it_was_saved_and_ignores_the_batch(kind, method, tmp_path):
    x, y = load_iris(return_X_y=True) if kind is UQClassifier else line(150)
    if method == "own":
        method = LinearSVC() if kind is UQClassifier else HistGradientBoostingRegressor(max_iter=30)
    estimator = kind(method, **QUICK).fit(x, y)
    assert estimator.score(x, y) > 0.8
    estimator.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert type(loaded.method) is type(method) and loaded.options == estimator.options
    np.testing.assert_array_equal(loaded.predict(x), estimator.predict(x))
    pd.testing.assert_frame_equal(loaded.uncertainty(x), estimator.uncertainty(x))
    np.testing.assert_allclose(loaded.uncertainty(x[7:9]), loaded.uncertainty(x)[7:9], atol=1e-7)


def test_the_forest_finds_the_leaves_that_scikit_learn_finds():
    x, y = load_iris(return_X_y=True)
    x, ours = x.astype(np.float32), forest.Forest(3, {})
    ours._grow(x, y, trees=10, leaf_size=5, seed=1)
    theirs = ExtraTreesClassifier(10, min_samples_leaf=5, max_features=4, random_state=1).fit(x, y)
    np.testing.assert_array_equal(
        forest._leaves(ours.state, x) - ours.state["roots"], theirs.apply(x)
    )
    np.testing.assert_allclose(
        np.exp(ours.predict(x)["log_probs"]), theirs.predict_proba(x), atol=0.02
    )


def test_the_gps_likelihood_is_scikit_learns_and_its_gradient_is_right():
    x, y = line(25)
    theta = np.log([1.5, 0.3, 0.2, 2, 2, 2])
    kernel = (
        1.5 * kernels.Matern(2, nu=2.5) + 0.1 * kernels.DotProduct(1e-9) + kernels.WhiteKernel(0.2)
    )
    expected = GaussianProcessRegressor(kernel, optimizer=None).fit(x, y).log_marginal_likelihood()

    def loss(point):
        return gp.loss(point, x, x @ x.T / 3, y[:, None], 0.7)

    assert -loss(theta)[0] - 12.5 * np.log(2 * np.pi) == pytest.approx(expected)
    theta += np.linspace(-0.5, 0.5, 6)
    np.testing.assert_allclose(
        loss(theta)[1], optimize.approx_fprime(theta, lambda p: loss(p)[0]), 1e-3
    )


def test_a_blend_finds_the_informed_member_and_mends_its_confidence():
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 4000, 1))
    y = signal[:, 0] + rng.normal(size=4000)
    members = {"narrow": {"quantiles": signal + 0.7 * Z}, "noise": {"quantiles": 2 * noise + Z}}
    blend = Blend.fit(members, y, Support.fit(y))
    assert blend.weights["narrow"] > 0.95
    mended = blend.combine({n: each | {"doubt": 0 * y} for n, each in members.items()})
    np.testing.assert_allclose((mended["quantiles"] - signal).mean(0)[6:-6], Z[6:-6], atol=0.15)

    labels = (signal[:, 0] + rng.logistic(size=4000) > 0).astype(int)
    logits = {"bold": 3 * signal, "noise": noise}
    members = {name: {"log_probs": log_softmax(each * [0, 1], 1)} for name, each in logits.items()}
    blend = Blend.fit(members, labels, None)
    assert blend.sharpness * blend.weights["bold"] == pytest.approx(1 / 3, abs=0.04)


def test_a_blend_is_scored_on_rows_that_did_not_choose_its_weights(monkeypatch):
    fitted_on, fit = [], Blend.fit
    monkeypatch.setattr(Blend, "fit", lambda *given: fitted_on.append(given[1]) or fit(*given))
    x, y = line(90)
    UQRegressor("blend", options={"members": ["linear", Ridge()], "folds": 3}).fit(x, y)
    assert list(map(len, fitted_on)) == [60, 60, 60, 90]
    assert not set(fitted_on[0]) & set(fitted_on[1]) & set(fitted_on[2])


@pytest.mark.parametrize("kind", ["costs", "counts"])
def test_intervals_follow_skew_and_stay_on_the_values_that_occur(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 2))
    y = rng.poisson(np.exp(1.5 + x[:, 0] / 2))
    if kind == "costs":
        y = np.exp(x[:, 0] + rng.normal(size=5000)) * (
            rng.random(5000) > 0.02 + 0.4 * (x[:, 1] > 0)
        )
    options = {"members": ["linear", "forest"], "folds": 3}
    model = UQRegressor("blend", options=options).fit(x[:1000], y[:1000])
    bounds, y = model.predict_interval(x[1000:]), y[1000:]
    below, above = np.mean(y < bounds[:, 0]), np.mean(y > bounds[:, 1])
    assert bounds.min() >= 0
    # Each end is a quantile, and rows that equal one count as inside.
    assert (
        max(below, above) < 0.065
        and min(np.mean(y <= bounds[:, 0]), np.mean(y >= bounds[:, 1])) > 0.035
    )
    if kind == "counts":
        assert np.array_equal(bounds, bounds.round())
        truth = stats.poisson.logpmf(y, np.exp(1.5 + x[1000:, 0] / 2)).mean()
        assert truth - 0.08 < model.log_density(x[1000:], y).mean() < truth


@pytest.mark.parametrize("method", ["linear", "map"])
def test_one_wild_cell_is_named_and_does_no_harm(method):
    (x, y), (new, truth) = line(1000), line(500, seed=1)
    x[3, 0], y[8] = 99999, 99999
    with pytest.warns(UserWarning) as caught:
        model = UQRegressor(method, steps=150).fit(x, y)
    assert [str(each.message).partition(",")[0] for each in caught] == [
        "Column 'column_0' has 99999 in data row 4",
        "The target 'y' has 99999 in data row 9",
    ]
    assert np.std(model.predict(new) - truth) < 0.6


def test_a_column_that_was_empty_or_constant_changes_nothing():
    x, y = line(200)
    x = np.c_[x, np.full(200, np.nan), np.where(y > 0, 0.3, 0.1 + 0.2)]
    model = UQRegressor("map", steps=20).fit(x, y)
    filled = np.c_[x[:, :3], np.full((200, 2), 50.0)]
    np.testing.assert_array_equal(model.predict_interval(filled), model.predict_interval(x))


def test_a_pipeline_gets_the_columns_that_it_names_and_is_saved_without_pickle(tmp_path):
    x, y = line(120)
    frame = pd.DataFrame({"a": x[:, 0], "kind": np.where(x[:, 1] > 0, "up", "down")})
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["a"]))
    UQRegressor(make_pipeline(columns, Ridge())).fit(frame, y).save(tmp_path / "model")
    assert load(tmp_path / "model").score(frame, y) > 0.9
    with_code = UQRegressor(make_pipeline(FunctionTransformer(lambda v: v), Ridge())).fit(x, y)
    with pytest.raises(ValueError, match="cannot be saved without pickle"):
        with_code.save(tmp_path / "other")


def test_a_class_of_one_row_and_a_tiny_table_are_fitted():
    x, y = load_iris(return_X_y=True)
    y[0] = 3
    for rows in (slice(None, None, 3), slice(None, None, 20)):
        probs = UQClassifier("blend", **QUICK).fit(x[rows], y[rows]).predict_proba(x)
        assert probs.shape == (150, 4) and probs.min() > 0
        np.testing.assert_allclose(probs.sum(1), 1)


def test_a_fold_whose_targets_are_all_alike_is_fitted():
    x, y = line(60)[0], np.r_[np.zeros(58), 1, 2]
    options = {"folds": 2, "members": ["linear", "forest", "boosting", "gp"]}
    assert UQRegressor("blend", options=options).fit(x, y).predict_quantiles(x, [0.5]).mean() < 0.1


def test_groups_keep_a_model_from_being_calibrated_on_what_it_has_memorised():
    rng = np.random.default_rng(0)
    groups = np.arange(300) % 30
    x, y = rng.normal(size=(30, 2))[groups], rng.normal(size=30)[groups] + rng.normal(0, 0.01, 300)
    model = UQRegressor("forest", options={"folds": 2}).fit(x, y, groups=groups)
    lower, upper = model.predict_interval(rng.normal(size=(500, 2))).T
    new = rng.normal(size=500)
    assert np.mean((lower <= new) & (new <= upper)) > 0.75


def test_unconverged_chains_draw_a_warning():
    options = {"draws": 10, "warmup": 5, "round_warmup": 5, "m_steps": 2, "thinning": 1}
    with pytest.warns(UserWarning, match="hybrid: The chains have not converged"):
        UQRegressor("hybrid", hidden=(4,), steps=4, options=options).fit(*line(40))
