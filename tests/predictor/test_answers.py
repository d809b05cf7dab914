"""Ordinary tables whose right answer is known, through the estimators and their defaults."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor

from uqflow import UQClassifier, UQRegressor, load
from uqflow.data.columns.label_effects import LabelEffects
from uqflow.data.columns.wild_cells import mistyped_targets
from uqflow.data.splits import Labels
from uqflow.metrics import interval_coverage, rmse

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TWO = {"options": {"folds": 2}}


def orders(rows, seed):
    rng = np.random.default_rng(seed)
    is_large = np.arange(rows) % 125 == 7
    x = pd.DataFrame(
        {"kind": np.where(is_large, "wholesale", "retail"), "a": rng.normal(size=rows)}
    )
    return x, np.where(is_large, rng.normal(2e4, 1e3, rows), rng.normal(50 + 10 * x.a, 5))


def claims(rows, seed):
    """Nine in ten are 0, and the mean of the rest depends on the first column."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    return x, (rng.random(rows) < 0.1) * rng.lognormal(6 + x[:, 0] / 2, 0.8)


@pytest.mark.parametrize("method", ["linear", "forest", "boosting"])
def test_extremes_that_predict_the_class_are_kept(method):
    rng = np.random.default_rng(0)
    is_large = np.arange(1500) < 12
    amount = np.where(is_large, rng.uniform(5000, 9000, 1500), rng.uniform(5, 200, 1500))
    x, y = np.c_[amount, rng.normal(size=1500)], is_large | (rng.random(1500) < 0.02)
    model, new = UQClassifier(method, **TWO).fit(x, y), [[6000, 0], [8500, 1]]
    assert model.predict_proba(new)[:, 1].min() > 0.9
    assert model.predict_set(new)[:, 1].all()


@pytest.mark.parametrize("method", ["linear", "forest", "boosting"])
def test_extreme_targets_that_a_column_explains_are_kept_and_a_slip_among_them_is_not(method):
    (x, y), (new, truth) = orders(1500, 0), orders(2500, 1)
    y[0] = 48_000
    predicted, is_large = UQRegressor(method, **TWO).fit(x, y).predict(new), truth > 1000
    assert predicted[is_large].mean() == pytest.approx(2e4, rel=0.1)
    assert rmse(truth[~is_large], predicted[~is_large]) < 7


def test_unexplained_wild_targets_are_a_tail_if_many_differ_and_no_unit_explains_them():
    rng = np.random.default_rng(0)
    x, y = pd.DataFrame({"a": rng.normal(size=2000)}), rng.normal(50, 5, 2000)
    rows = np.arange(2000) < 12
    assert not mistyped_targets(x, np.where(rows, rng.uniform(1e4, 3e4, 2000), y)).any()
    for slips in (1000 * y, 99999, np.where(np.arange(2000) < 2, 7777, y)):
        wrong = np.where(rows, slips, y)
        np.testing.assert_array_equal(mistyped_targets(x, wrong), wrong > 1000)


def test_a_code_for_unknown_is_a_gap_in_new_rows_as_it_was_in_training():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2))
    y = x.sum(1) + 0.1 * rng.normal(size=600)
    x[:4, 0] = -8888
    model = UQRegressor("linear").fit(x, y)
    assert model.predict([[-8888, 1], [1, 1]]) == pytest.approx([1, 2], abs=1)
    assert model.unfamiliar([[-8888, 1], [1, 1]]).tolist() == [True, False]


@pytest.mark.parametrize("method", ["linear", "boosting"])
def test_every_one_of_many_labels_is_used(method, tmp_path):
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(150, size=3000), 10 * rng.normal(size=150)
    x, y = pd.DataFrame({"shop": np.char.add("s", shop.astype(str))}), rng.normal(effects[shop])
    UQRegressor(method, **TWO).fit(x[:2000], y[:2000]).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert rmse(y[2000:], model.predict(x[2000:])) < 1.5
    classifier = UQClassifier(method, **TWO).fit(x[:2000], y[:2000] > 0)
    assert classifier.score(x[2000:], y[2000:] > 0) > 0.93


@pytest.mark.parametrize("kind", ["rows", "groups", "time"])
def test_a_labels_effect_knows_nothing_of_its_own_row_group_or_future(kind):
    rng = np.random.default_rng(0)
    codes, y, unit = rng.integers(60, size=600), rng.normal(size=600), np.arange(600) // 20
    y += rng.normal(size=60)[codes]
    places = Labels(
        y, **{"groups": {"groups": unit}, "time": {"times": unit}}.get(kind, {})
    ).places(0)
    hidden = {
        "rows": (places * 10).astype(int) == int(places[300] * 10),
        "groups": unit == 15,
        "time": unit >= 15,
    }[kind]

    def inputs(targets):
        x = np.zeros((600, 1), np.float32)
        return LabelEffects.fit({"0": codes}, x, targets, places, kind == "time")[1][300]

    # Shuffled among themselves, so that the target's mean and scale stay as they are.
    changed = y.copy()
    changed[hidden] = rng.permutation(y[hidden])
    assert inputs(y)[1] != 0
    np.testing.assert_allclose(inputs(changed), inputs(y), atol=1e-6)


@pytest.mark.parametrize(
    "method", ["linear", "forest", "boosting", "gp", pytest.param("mcd", marks=pytest.mark.slow)]
)
def test_outside_the_range_predictions_stay_plausible_and_doubt_grows(method):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (200, 2))
    y = np.exp(3 * np.sqrt(x[:, 0]) + x[:, 1] + 0.1 * rng.normal(size=200))
    settings = {"steps": 150} if method == "mcd" else TWO
    model, new = UQRegressor(method, **settings).fit(x, y), [[v, 0.5] for v in (0.9, 1.5, 3, 30)]
    bounds = model.predict_interval(new)
    assert model.predict(new).max() < 5 * y.max()
    assert bounds.min() >= 0 and bounds.max() < 15 * y.max()
    assert np.all(np.diff(np.ptp(bounds, axis=1)) > 0)
    assert np.all(np.diff(model.uncertainty(new).epistemic) > 0)


def test_a_straight_line_is_still_followed_far_outside():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (300, 1))
    model = UQRegressor("linear").fit(x, 2 * x[:, 0] + 0.3 * rng.normal(size=300))
    assert model.predict([[-10], [30]]) == pytest.approx([-20, 60], rel=0.02)


def test_far_outside_a_classifier_is_less_sure_and_says_that_it_lacks_data():
    x = np.random.default_rng(0).normal(size=(200, 1))
    doubt = UQClassifier("linear").fit(x, x[:, 0] > 0).uncertainty([[2], [10], [100]])
    assert np.all(np.diff(doubt.epistemic) > 0.1)


@pytest.mark.parametrize("method", ["linear", "forest"])
def test_a_target_that_was_only_positive_so_far_may_turn_negative(method):
    rng = np.random.default_rng(0)
    hours = np.r_[rng.uniform(0, 10, 300), rng.uniform(13, 15, 50)][:, None]
    y = 12 - hours[:, 0] + 0.3 * rng.normal(size=350)
    bounds = UQRegressor(method, **TWO).fit(hours[:300], y[:300]).predict_interval(hours[300:])
    assert interval_coverage(y[300:], *bounds.T) > 0.9


def test_counts_that_reach_zero_stay_above_it_however_far_outside():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 40, (1000, 1))
    y = rng.poisson(x[:, 0])
    assert np.mean(y == 0) < 0.05
    lower, upper = UQRegressor("linear").fit(x, y).predict_interval([[-30]])[0]
    assert lower == 0 < upper


def test_counts_pass_a_small_samples_largest_but_ratings_keep_their_scale():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=(80, 1)), np.repeat([0.0, 1, 2, 3], [30, 28, 16, 6])
    assert UQRegressor("linear").fit(x, counts).predict_quantiles(x, [0.995]).max() > 3
    ratings = np.repeat([1.0, 2, 3, 4, 5], 16)
    found = UQRegressor("linear").fit(x, ratings).predict_quantiles(x, [0.005, 0.995])
    assert (found.min(), found.max()) == (1, 5)


@pytest.mark.parametrize("method", ["linear", "boosting", "cdn"])
def test_the_mean_of_mostly_zero_amounts_is_the_mean(method):
    (x, y), new = claims(2000, 0), claims(2000, 1)[0]
    settings = {"steps": 100, "hidden": (8,)} if method == "cdn" else TWO
    assert UQRegressor(method, **settings).fit(x, y).predict(new).mean() == pytest.approx(
        y.mean(), rel=0.12
    )


@pytest.mark.parametrize("kind", ["amounts", "counts", "recalibrated"])
def test_quantiles_are_the_ends_of_the_intervals_and_hold_their_levels(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 2))
    y = claims(4000, 0)[1] if kind == "amounts" else rng.poisson(np.exp(1 + x[:, 0] / 2))
    model = UQRegressor("linear", coverage_by=1).fit(x[:1000], y[:1000])
    if kind == "recalibrated":
        y = y + 3 * rng.normal(size=4000)
        model.recalibrate(x[1000:2000], y[1000:2000])
    x, y = x[2000:], y[2000:]
    for level in (0.5, 0.9):
        ends = model.predict_quantiles(x, [(1 - level) / 2, (1 + level) / 2])
        np.testing.assert_allclose(ends, model.predict_interval(x, level))
    assert np.mean(y <= ends[:, 1]) > 0.93
    assert np.all(np.diff(model.predict_quantiles(x, [1e-5, 0.01, 0.4, 0.5, 0.6, 1 - 1e-5])) >= 0)


def test_each_class_has_the_level_and_the_rarest_have_it_together():
    def table(sizes, rng):
        y = np.repeat(np.arange(len(sizes)), sizes)
        return rng.normal(size=(len(y), 2)) + (y > 0)[:, None], y

    found = []
    for rng in map(np.random.default_rng, range(4)):
        model = UQClassifier("linear", **TWO).fit(*table([1000, 40, 6, 6, 6, 6], rng))
        x, y = table([500] * 6, rng)
        hits, on_average = (model.predict_set(x, 0.9, way)[range(3000), y] for way in (None, False))
        found.append([hits[y == 0].mean(), hits[y == 1].mean(), hits[y > 1].mean()])
        assert on_average[y > 0].mean() < 0.3
        assert not model.predict_set(x)[:, 2:].all()
    assert np.mean(found, 0).min() > 0.85


def test_a_small_split_does_not_put_an_ordinary_class_in_every_set():
    x = np.random.default_rng(0).normal(size=(100, 1))
    y = x[:, 0] > stats.norm.ppf(0.62)
    assert UQClassifier("map", steps=100).fit(x, y).predict_set(x).sum(1).mean() < 1.4


def test_a_short_kfac_fit_has_doubt_of_its_own():
    x = np.random.default_rng(0).normal(size=(100, 2))
    model = UQClassifier("kfac", hidden=(8,), steps=50).fit(x, x[:, 0] > 0)
    assert model.uncertainty(x).epistemic.mean() > 1e-5


def test_a_blend_survives_a_fold_in_which_one_member_has_all_the_weight():
    for rng in map(np.random.default_rng, range(6)):
        x = rng.normal(size=(100, 2))
        y = 10 * x[:, 0] + rng.normal(size=100)
        model = UQRegressor(options={"members": ["linear", KNeighborsRegressor()]}).fit(x, y)
        assert rmse(y, model.predict(x)) < 1.3


def test_the_default_is_the_blend_and_a_networks_setting_needs_a_network():
    x, y = claims(40, 0)
    assert UQRegressor().method == UQClassifier().method == "blend"
    for given in ({"steps": 5}, {"hidden": [8]}, {"options": {"samples": 2}}):
        with pytest.raises(ValueError, match=r"as in UQRegressor\('cdn'"):
            clone(UQRegressor(**given)).fit(x, y)
    options = {"members": ["linear", "tabular_net"], "folds": 2}
    assert len(UQRegressor("blend", steps=5, options=options).fit(x, y).predict(x)) == 40


def test_a_forests_mean_is_not_corrected_by_the_large_amounts_that_it_has_memorised():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 3))
    y = (rng.random(4000) < 0.08) * rng.lognormal(6.4, 1, 4000)
    predicted = UQRegressor("forest").fit(x[:2000], y[:2000]).predict(x[2000:])
    # No column says anything, so every row's mean is the overall one.
    assert predicted.mean() == pytest.approx(y[:2000].mean(), rel=0.06)
    assert predicted.std() < 0.6 * y[:2000].mean()
