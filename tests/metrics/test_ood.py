import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from metrics.examples import quick
from uqflow.core.errors import UqflowError
from uqflow.metrics import ood_auroc
from uqflow.metrics.ood import fpr95, ood_aupr

METRICS = (ood_auroc, ood_aupr, fpr95)
# Few distinct values, so that ties within and between the sets are the rule.
scores = st.lists(st.integers(-4, 4).map(lambda step: step / 4), min_size=1, max_size=50)


@pytest.mark.parametrize(
    ("inside", "outside", "expected"),
    [
        pytest.param([0.8, 0.9], [0.1, 0.2], (1, 1, 0), id="separated"),
        pytest.param([0.1, 0.2], [0.8, 0.9], (0, (1 / 3 + 2 / 4) / 2, 1), id="reversed"),
        pytest.param([1.0], [1.0, 1.0, 1.0], (0.5, 0.25, 1), id="all tied"),
        pytest.param([0.5, 0.9], [0.1, 0.5], (3.5 / 4, (1 + 2 / 3) / 2, 0.5), id="one tie"),
    ],
)
def test_worked_examples_with_in_distribution_as_the_positive(inside, outside, expected):
    assert [metric(inside, outside) for metric in METRICS] == pytest.approx(expected)


@quick
@given(scores, scores)
def test_all_three_match_scikit_learn(inside, outside):
    truth, score = [1] * len(inside) + [0] * len(outside), inside + outside
    false_rate, true_rate, _ = roc_curve(truth, score, drop_intermediate=False)
    assert ood_auroc(inside, outside) == pytest.approx(roc_auc_score(truth, score))
    assert ood_aupr(inside, outside) == pytest.approx(average_precision_score(truth, score))
    assert fpr95(inside, outside) == pytest.approx(false_rate[true_rate >= 0.95][0])


@quick
@given(scores, scores)
def test_auroc_is_the_share_of_pairs_in_order_with_ties_as_halves(inside, outside):
    wins = (np.sign(np.subtract.outer(inside, outside)) + 1) / 2
    assert ood_auroc(inside, outside) == pytest.approx(wins.mean())


def test_exactly_95_percent_is_enough_for_fpr95():
    # The threshold is 2, which keeps 19 of the 20.
    assert fpr95(np.arange(1, 21), [0.5, 1.5, 2, 2.5]) == 0.5


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("bad", [[0.5, np.nan], [np.inf], [], [[0.4, 0.6]]], ids=str)
def test_bad_scores_are_refused_by_name(metric, bad):
    with pytest.raises(UqflowError, match=r"^in_confidence must hold one finite number"):
        metric(bad, [0.5])
    with pytest.raises(UqflowError, match=r"^out_confidence must hold one finite number"):
        metric([0.5], bad)
