import numpy as np
import pytest
from scipy.stats import binomtest, ttest_rel

from uqflow.metrics.intervals import paired_gap, share_interval


@pytest.mark.parametrize("held", [0, 3, 20])
def test_a_shares_interval_is_scipys_exact_one(held):
    assert share_interval(held / 20, 20) == pytest.approx(binomtest(held, 20).proportion_ci())
    assert share_interval(held / 20, 20, looks=5) == pytest.approx(
        binomtest(held, 20).proportion_ci(0.99)
    )


def test_a_gap_over_independent_rows_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 30))
    gap = paired_gap([ours], [theirs], [np.arange(30)])
    assert gap.bounds == pytest.approx(ttest_rel(ours, theirs).confidence_interval())
