"""Tables with a time column, whose future is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import solve

import uqflow
from uqflow.learning.forecasting import structural
from uqflow.learning.forecasting.calendar import Calendar
from uqflow.learning.forecasting.series import series_columns
from uqflow.learning.forecasting.tracks import Design, Panel
from uqflow.metrics import interval_coverage, rmse

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def forecast(frame, ahead, methods=("linear",), **options):
    """The comparison of all but the last times, and those rows."""
    is_past = frame["date"] < np.unique(frame["date"])[-ahead]
    found = uqflow.compare(frame[is_past], "y", time="date", methods=methods, folds=3, **options)
    return found, frame[~is_past]


def shops(months=96):
    rng, t = np.random.default_rng(0), np.arange(months)
    dates = pd.date_range("2010", periods=months, freq="MS")
    parts = [
        pd.DataFrame(
            {"date": dates, "shop": shop, "y": slope * t + 8 * np.sin(t * np.pi / 6 + shift)}
        )
        for shop, slope, shift in (("up", 1, 0), ("down", -1, 2), ("flat", 0, 4))
    ]
    frame = pd.concat(parts, ignore_index=True).assign(offer=rng.integers(2, size=3 * months))
    return frame.assign(y=frame.y + 5 * frame.offer + rng.normal(size=len(frame)))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    out = tmp_path_factory.mktemp("shops")
    return out, *forecast(shops(), 12, ["linear", "boosting"], out=out)


@pytest.mark.parametrize("method", ["linear", "boosting"])
def test_each_series_keeps_its_own_trend_and_season(compared, method):
    out, _, future = compared
    model = uqflow.load(out / "models" / method)
    assert rmse(future.y, model.predict(future)) < 1.8
    assert interval_coverage(future.y, *model.predict_interval(future).T) >= 0.8
    assert not uqflow.evaluate(model, future)["drift"]
    assert model.unfamiliar(future).mean() < 0.1


def test_the_plain_rules_give_the_last_value_and_the_last_season(compared):
    _, found, future = compared
    past = shops().drop(future.index).groupby("shop", sort=False).y
    for rule, expected in ("last_value", past.last().repeat(12)), ("last_season", past.tail(12)):
        np.testing.assert_allclose(found.models[rule].predict(future), expected, atol=1e-6)


def test_guessing_is_the_training_average_even_under_a_trend():
    y = np.arange(201.0) + np.random.default_rng(0).normal(size=201)
    found, _ = forecast(pd.DataFrame({"date": np.arange(201), "y": y}), 1)
    expected = rmse(y[180:200], y[:180].mean())
    assert found.leaderboard.rmse.iloc[-1] == pytest.approx(expected, rel=0.01)


def test_an_unseen_series_gets_wider_intervals_and_a_row_without_a_time_is_refused(compared):
    _, found, future = compared
    rows = (future[:1], future[:1].assign(shop="new"))
    known, unseen = (np.ptp(found.best.predict_interval(each)) for each in rows)
    assert unseen > 5 * known
    with pytest.raises(ValueError, match="every row needs a time"):
        found.best.predict(future.assign(date=pd.NaT))


def test_a_forecast_far_past_the_tested_distance_draws_a_warning(compared):
    _, found, future = compared
    with pytest.warns(UserWarning, match="times as far ahead as the test rows"):
        found.best.predict(future.assign(date=future.date + pd.DateOffset(years=2)))


def test_on_a_random_walk_intervals_widen_as_the_root_of_the_distance():
    y = np.random.default_rng(0).normal(size=450).cumsum()
    found, future = forecast(pd.DataFrame({"date": np.arange(450), "y": y}), 50)
    for model in found.models.values():
        widths = np.ptp(model.predict_interval(future), axis=1)
        assert np.all(np.diff(widths) > 0)
        assert 0.6 < widths[35] / (3.29 * 36**0.5) < 2.5


def test_the_last_season_wins_where_it_is_the_truth():
    rng = np.random.default_rng(0)
    y = (30 * rng.normal(size=52) + rng.normal(size=(7, 52)).cumsum(0)).ravel()
    frame = pd.DataFrame({"date": np.arange(len(y)), "y": y})
    assert forecast(frame, 4)[0].leaderboard.method[0] == "last_season"


def test_a_model_whose_coverage_collapses_on_the_test_rows_is_not_advised():
    y = np.random.default_rng(0).normal(size=400) + 6 * (np.arange(400) >= 365)
    x = np.random.default_rng(1).normal(size=400)
    found, _ = forecast(pd.DataFrame({"date": np.arange(400), "x": x, "y": y + 30 * x}), 1)
    assert "Use " not in str(found)
    assert "its coverage collapsed" in str(found)


def test_where_time_says_nothing_it_costs_nothing():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2024") + pd.to_timedelta(np.sort(rng.uniform(0, 300, 1200)), "D")
    frame = pd.DataFrame(
        {"date": dates, "x": rng.normal(size=1200), "kind": rng.choice([*"ab"], 1200)}
    )
    found, future = forecast(frame.assign(y=rng.normal(5 * frame.x)), 400)
    assert rmse(future.y, found.best.predict(future)) < 1.1
    assert np.ptp(found.best.predict_interval(future), axis=1).mean() < 1.2 * 3.29


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [("ME", 40, [12]), ("QS", 20, [4]), ("B", 100, [7]), ("h", 400, [24, 168]), ("YS", 40, [])],
)
def test_the_calendar_finds_the_step_and_its_cycles(step, count, cycles):
    dates = pd.Series(pd.date_range("2001", periods=count, freq=step))
    calendar = Calendar.fit(dates, np.zeros(count))
    assert calendar.cycles == pytest.approx(cycles)
    assert np.median(np.diff(calendar.steps(dates))) == 1


def test_series_are_told_by_the_columns_under_which_no_time_repeats():
    rng = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product(
        [range(30), [*"abc"], [1.0, 2.0]], names=["t", "shop", "item"]
    )
    frame = frame.to_frame(index=False).assign(sky=rng.choice([*"xyz"], 180))
    assert series_columns(frame, "t", rng.normal(size=180)) == ["shop", "item"]
    assert series_columns(frame[["t", "sky"]], "t", rng.normal(size=180)) == []


def test_the_filter_gives_the_gaussian_posterior_of_a_drifting_level():
    rng, steps = np.random.default_rng(0), np.arange(30)
    y, weights = rng.normal(size=30).cumsum(), rng.choice([0, 0.5, 1], 30)
    panel, candidate = Panel(y[None], weights[None]), structural.Candidate(0.3, (0, 0), ())
    state = structural._filter(panel, Design(length=30), [candidate], steps)[0][-1, 0, 0]
    prior, seen = structural.VAGUE + 0.3 * (np.minimum.outer(steps, steps) + 1), weights > 0
    noisy = prior[np.ix_(seen, seen)] + np.diag(1 / weights[seen])
    assert state[0] == pytest.approx(prior[-1, seen] @ solve(noisy, y[seen]))
