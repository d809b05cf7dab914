import numpy as np
import pytest
from scipy import stats

from uqflow.metrics.paired_tests import holm, paired_p


def test_without_overlap_it_is_scipys_test():
    gaps = np.random.default_rng(0).normal(0.4, size=12)
    assert paired_p(gaps) == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)


def test_equal_methods_on_overlapping_splits_are_seldom_told_apart():
    """Each row favours one method by chance, and 20 splits test a tenth of the same rows."""
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(2000, 200))
    gaps = np.stack([rng.permuted(tables, axis=1)[:, :20].mean(1) for _ in range(20)], 1)
    plain, allowing = (np.mean([paired_p(g, share) < 0.05 for g in gaps]) for share in (0, 1 / 9))
    assert plain > 0.2
    assert 0.02 < allowing < 0.08


def test_seeds_that_repeat_one_result_are_no_evidence():
    assert paired_p(np.full(20, 0.3)) is paired_p(np.zeros(5)) is paired_p(np.ones(1)) is None


def test_holms_adjustment_by_hand():
    assert holm([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])
