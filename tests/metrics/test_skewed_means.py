import numpy as np
import pytest
from scipy import optimize, stats

from uqflow.metrics.skewed_means import margins


def student(sample, tail=0.025):
    return stats.t.isf(tail, len(sample) - 1) * stats.sem(sample)


@pytest.mark.parametrize("tail", [0.025, 0.025 / 60])
@pytest.mark.parametrize("count", [5, 10, 20])
def test_the_long_side_solves_halls_equation_and_the_short_side_is_students(count, tail):
    sample = np.random.default_rng(count).lognormal(size=count)
    skew, root_n = stats.skew(sample, bias=False), np.sqrt(count)

    def transformed(mean):
        u = (sample.mean() - mean) / sample.std(ddof=1)
        return root_n * (u + skew * u**2 / 3 + skew**2 * u**3 / 27 + skew / (6 * count))

    high = optimize.brentq(lambda mean: transformed(mean) + stats.t.isf(tail, count - 1), 0, 1e3)
    expected = student(sample, tail), max(high - sample.mean(), student(sample, tail))
    assert margins([sample.tolist()], tail, 0) == pytest.approx(expected)
    assert margins([(-sample).tolist()], tail, 0) == pytest.approx(expected[::-1])


def test_a_subtracted_sample_turns_its_skew_round_and_equal_skews_cancel():
    skewed, constant = np.random.default_rng(0).exponential(size=12).tolist(), [1.0] * 3
    below, above = margins([skewed], 0.025, 0)
    assert above > below
    assert margins([skewed, constant], 0.025, 0) == pytest.approx((below, above))
    assert margins([constant, skewed], 0.025, 0) == pytest.approx((above, below))
    welch = stats.ttest_ind(skewed, skewed, equal_var=False).confidence_interval().high
    assert margins([skewed, skewed], 0.025, 0) == pytest.approx((welch, welch))


def test_seeds_that_differ_by_rounding_alone_show_no_skew():
    below, above = margins([[0.9] * 9 + [0.9 + 1e-12]], 0.025, 0.0005)
    assert above == pytest.approx(below)


@pytest.mark.parametrize("count", [5, 10, 20])
@pytest.mark.parametrize(
    ("law", "mean", "share"),
    [("normal", 0, 1), ("exponential", 1, 0.7), ("lognormal", np.exp(0.5), 0.7)],
)
def test_it_errs_less_often_than_students_on_skewed_seeds_and_never_more(law, mean, share, count):
    samples = getattr(np.random.default_rng(0), law)(size=(1000, count))
    above = np.array([margins([each], 0.025, 0)[1] for each in samples.tolist()])
    shortfall = mean - samples.mean(1)
    missed_by_student = np.mean(shortfall > stats.t.isf(0.025, count - 1) * stats.sem(samples, 1))
    assert 0 < np.mean(shortfall > above) <= share * missed_by_student
