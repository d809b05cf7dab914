from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve

from metrics.examples import predictions, quick, simulated
from uqflow.core.errors import UqflowError
from uqflow.metrics import ece, mce
from uqflow.metrics.calibration import reliability_curve


def slow_errors(probs, labels, bins):
    """ECE and MCE from their definitions, with the bins decided in exact arithmetic."""
    gaps, sizes = [], []
    for index in range(bins):
        members = [
            (row.argmax() == label) - row.max()
            for row, label in zip(probs, labels, strict=True)
            if index < Fraction(row.max()).limit_denominator(100) * bins <= index + 1
        ]
        if members:
            gaps.append(abs(np.mean(members)))
            sizes.append(len(members))
    return np.dot(gaps, sizes) / len(labels), max(gaps)


def test_full_confidence_belongs_to_the_last_bin():
    # One bin, with accuracy 0.5 and confidence 0.975. A bin of its own for 1.0 would give 0.525.
    assert ece([[0.95, 0.05], [1.0, 0.0]], [0, 1], bins=10) == pytest.approx(0.475)


@pytest.mark.parametrize(("bins", "edge"), [(10, 0.6), (10, 0.7), (10, 0.9), (15, 0.8), (4, 0.75)])
def test_a_confidence_on_an_edge_joins_the_bin_below(bins, edge):
    confidence = np.array([edge - 0.01, edge, np.nextafter(edge, 1)])
    curve = reliability_curve(np.c_[confidence, 1 - confidence], [0, 0, 0], bins)
    assert curve.size.tolist() == [2, 1]


def test_ece_weighs_bins_by_size_and_mce_takes_the_worst():
    probs, labels = [[0.9, 0.1]] * 3 + [[0.4, 0.6]], [0, 0, 0, 0]
    assert ece(probs, labels) == pytest.approx((3 * 0.1 + 0.6) / 4)
    assert mce(probs, labels) == pytest.approx(0.6)


def test_the_default_is_15_bins_as_in_scikit_learns_curve():
    probs, labels = simulated(500, temperature=2)
    accuracy, confidence = calibration_curve(probs.argmax(1) == labels, probs.max(1), n_bins=15)
    curve = reliability_curve(probs, labels)
    assert_allclose(curve.accuracy, accuracy)
    assert_allclose(curve.confidence, confidence)
    assert mce(probs, labels) == pytest.approx(np.abs(accuracy - confidence).max())
    assert ece(probs, labels) == pytest.approx(np.abs(accuracy - confidence) @ curve.size / 500)


@quick
@given(predictions(), st.integers(1, 20))
def test_both_errors_match_their_definitions(example, bins):
    assert (ece(*example, bins), mce(*example, bins)) == pytest.approx(slow_errors(*example, bins))


def test_only_calibrated_predictions_have_a_small_error():
    assert ece(*simulated(20_000)) < 0.015
    assert ece(*simulated(20_000, temperature=3)) > 0.15


@pytest.mark.parametrize("bins", [0, -1, 2.5, float("nan"), float("inf")])
def test_bins_must_be_a_count(bins):
    with pytest.raises(UqflowError, match="bins must be a whole number"):
        ece([[0.5, 0.5]], [0], bins)
