"""Decisions, ROC AUC, thresholds and handing over, against slow twins and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import t
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from uqflow.metrics import decisions


def drawn(rows, classes, seed):
    """Calibrated probabilities, rounded so that some are tied."""
    rng = np.random.default_rng(seed)
    probs = rng.multinomial(20, rng.dirichlet(np.ones(classes), rows)) / 20
    return probs, rng.multinomial(1, probs).argmax(1), rng.uniform(0.1, 9, classes)


@pytest.mark.parametrize("classes", [2, 5])
def test_no_other_decision_has_a_lower_expected_cost(classes):
    probs, y, costs = drawn(200, classes, 0)
    matrix = costs[:, None] * (1 - np.eye(classes))
    decided = decisions.decide(probs, costs)
    np.testing.assert_array_equal(decided, (probs @ matrix).argmin(1))
    np.testing.assert_array_equal(decisions.row_costs(decided, y, costs), matrix[y, decided])
    assert decisions.best_fixed_decision(y, costs) == matrix[y].sum(0).argmin()


@pytest.mark.parametrize("classes", [2, 4])
def test_roc_auc_is_scikit_learns(classes):
    probs, y, _ = drawn(300, classes, 1)
    expected = roc_auc_score(np.eye(classes)[y], probs)
    assert decisions.roc_auc(probs, y, np.arange(300)).mean == pytest.approx(expected)
    assert decisions.roc_auc(probs, 0 * y, np.arange(300)) is None


def test_its_margin_is_delongs_and_copies_in_one_unit_do_not_narrow_it():
    probs, y, _ = drawn(300, 2, 2)
    wins = (np.sign(probs[y == 1, 1][:, None] - probs[y == 0, 1]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    margin = decisions.roc_auc(probs, y, np.arange(300)).margin
    assert margin == pytest.approx(t.ppf(0.975, 299) * variance**0.5, rel=0.01)
    rows = np.arange(300).repeat(4)
    assert decisions.roc_auc(probs[rows], y[rows], rows).margin == pytest.approx(margin)


def test_precision_and_recall_are_scikit_learns():
    probs, y, _ = drawn(300, 2, 3)
    found, flagged = decisions.at_threshold(probs[:, 1], y == 1, 0.3), probs[:, 1] >= 0.3
    assert found["precision"] == pytest.approx(precision_score(y, flagged))
    assert found["recall"] == pytest.approx(recall_score(y, flagged))
    assert found["false_alarms"] == pytest.approx(1 - recall_score(y, flagged, pos_label=0))
    assert decisions.at_threshold(probs[:, 1], y == 1, 2)["precision"] is None


def test_handing_over_takes_the_least_sure_rows_and_never_parts_equal_ones():
    p = np.r_[np.full(80, 0.99), np.full(20, 0.6)]
    y = np.r_[np.ones(78, int), np.zeros(10, int), np.ones(12, int)]
    none, some = decisions.handing_over(np.c_[1 - p, p], y, np.ones(2))
    assert (none["handed"], none["cost_of_rest"], none["avoided"]) == (0, 0.1, 0)
    assert (some["handed"], some["cost_of_rest"], some["avoided"]) == (0.2, 2 / 80, 0.8)
