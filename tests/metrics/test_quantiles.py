import numpy as np
import pytest
from scipy import integrate, stats

from uqflow.metrics import conformal, quantiles
from uqflow.metrics.quantiles import LEVELS
from uqflow.metrics.support import Support

LAWS = [stats.norm(3, 2), stats.gamma(3), stats.lognorm(0.5)]


def rows_of(law, count):
    return np.tile(law.ppf(LEVELS), (count, 1))


@pytest.mark.parametrize("law", LAWS)
def test_a_held_distribution_has_the_moments_density_and_crps_of_the_true_one(law):
    y = law.ppf([0.03, 0.3, 0.62, 0.97])
    held = rows_of(law, 4)
    np.testing.assert_allclose(
        np.array(quantiles.moments(held))[:, 0], [law.mean(), law.std()], 0.02
    )
    np.testing.assert_allclose(
        stats.norm.cdf(quantiles.normal_scores(held, y)), law.cdf(y), atol=2e-3
    )
    np.testing.assert_allclose(Support().of({}).log_density(held, y), law.logpdf(y), atol=0.06)
    crps = [
        integrate.quad(lambda t, v=v: (law.cdf(t) - (t >= v)) ** 2, -30, 60, points=[0, v])[0]
        for v in y
    ]
    np.testing.assert_allclose(quantiles.crps(held, y), crps, rtol=0.015)


def test_a_density_integrates_to_one_and_a_counts_probabilities_sum_to_one():
    grid = np.linspace(-200, 200, 40_001)
    density = np.exp(Support().of({}).log_density(rows_of(LAWS[1], len(grid)), grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)
    counts = np.arange(60.0)
    support = Support.fit(np.random.default_rng(0).poisson(2, 300).astype(float))
    assert (support.low, support.step) == (0, 1)
    assert np.exp(support.of({}).log_density(rows_of(LAWS[0], 60), counts)).sum() == pytest.approx(
        1, 2e-3
    )


def test_a_spike_on_a_rating_gains_nothing():
    support = Support.fit(np.tile([1, 1.5, 2, 2.5], 10))
    spike = rows_of(stats.norm(2, 1e-9), 1)
    assert support.of({}).log_density(spike, np.array([2.0])) == pytest.approx(np.log(2), abs=1e-2)


@pytest.mark.parametrize("kind", ["continuous", "counts", "zeros"])
def test_an_interval_holds_every_row_whose_score_is_within_the_limit(kind):
    rng = np.random.default_rng(0)
    y = rng.gamma(2, size=500)
    y = {"continuous": y, "counts": y.round(), "zeros": y * (y > 1)}[kind]
    held = {"quantiles": rng.uniform(0.5, 2, (500, 1)) * rows_of(stats.gamma(2), 500)}
    support = Support.fit(y).with_cut(held["quantiles"], y)
    assert (support.cut is not None) == (kind == "zeros")
    scores = conformal.scores(held, y, support)
    for limit in (0.3, 1.0, 2.0, 5.0):
        lower, upper = conformal.intervals(held, limit, support).T
        is_held = (lower <= y) & (y <= upper)
        assert is_held[scores <= limit].all()
        # A value that many rows share may be an end of the interval whatever score it drew.
        assert not ((lower < y) & (y < upper))[scores > limit].any()
        assert lower.min() >= 0


@pytest.mark.parametrize("anchors", [[0.5], [-1, 0, 0, 0.3, 2]])
def test_rows_between_anchors_are_those_of_numpys_interpolation(anchors):
    rng = np.random.default_rng(0)
    rows, x = rng.normal(size=(len(anchors), 4)), np.r_[2 * rng.normal(size=50), anchors]
    expected = np.column_stack([np.interp(x, anchors, column) for column in rows.T])
    np.testing.assert_allclose(quantiles.between(np.array(anchors), rows, x), expected, atol=1e-14)
