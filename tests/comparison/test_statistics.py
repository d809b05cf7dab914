import numpy as np
import pytest
from scipy import integrate, stats

from uqflow.comparison.ranking import no_skill_summaries, paired_gap
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import Dataset, Facts
from uqflow.metrics import conformal
from uqflow.predictor.familiarity import Familiarity


def test_one_seeds_gap_is_the_paired_t_interval():
    ours, best = np.random.default_rng(0).normal(size=(2, 40))
    gap = paired_gap([ours], [best], [np.arange(40)])
    np.testing.assert_allclose(gap.bounds, stats.ttest_rel(ours, best).confidence_interval())


def test_repeats_of_a_row_or_within_a_group_add_no_evidence():
    ours, best = np.random.default_rng(0).normal(size=(2, 40))
    rows = np.arange(40)
    once = paired_gap([ours], [best], [rows])
    np.testing.assert_allclose(paired_gap([ours] * 3, [best] * 3, [rows] * 3), once)
    np.testing.assert_allclose(paired_gap(*([a.repeat(5)] for a in (ours, best, rows))), once)


def test_seeds_that_disagree_widen_the_interval():
    gaps = [0.1, 0.2, 3.0]
    units = np.arange(300).reshape(3, 100)
    gap = paired_gap([np.full(100, g) for g in gaps], [np.zeros(100)] * 3, units)
    np.testing.assert_allclose(gap.bounds, stats.ttest_1samp(gaps, 0).confidence_interval())


def test_no_skill_regression_is_the_training_targets_gaussian():
    train, y = np.float32([1, 3, 5, 11]), np.float32([-2, 6])
    dataset = Dataset(Facts("regression"), {"y/train": train, "y/test": y})
    summaries, law = no_skill_summaries(dataset, "test"), stats.norm(5, 14**0.5)
    np.testing.assert_allclose(summaries["log_density"], law.logpdf(y))
    crps = [
        integrate.quad(lambda t, v=v: (law.cdf(t) - (t >= v)) ** 2, -50, 50, points=[v])[0]
        for v in y
    ]
    np.testing.assert_allclose(summaries["crps"], crps, rtol=1e-6)


@pytest.mark.parametrize(("count", "level"), [(9, 0.9), (24, 0.56), (30, 0.8), (100, 0.95)])
def test_conformal_coverage_is_the_level_to_within_one_row(count, level):
    # Leaving each score out in turn gives the coverage under exchangeability exactly.
    scores = np.random.default_rng(0).exponential(size=count + 1)
    covered = [s <= conformal.threshold(np.delete(scores, i), level) for i, s in enumerate(scores)]
    assert level - 1e-12 <= np.mean(covered) < level + 1 / (count + 1) - 1e-12


@pytest.mark.parametrize(
    ("level", "message"),
    [(0.99, r"needs 99 calibration rows.*has 31.*at most 0\.968"), (90, "between 0 and 1")],
)
def test_a_level_that_cannot_be_met_is_refused(level, message):
    with pytest.raises(UqflowError, match=message):
        conformal.threshold(np.arange(31), level)


def test_sets_hold_the_likely_classes_and_are_never_empty():
    summaries = {"log_probs": np.log([[0.5, 0.45, 0.05], [0.3, 0.38, 0.32]])}
    sets = conformal.label_sets(summaries, -np.log(0.4))
    assert sets.tolist() == [[True, True, False], [False, True, False]]


def test_a_gap_between_clusters_is_unfamiliar_and_few_ordinary_rows_are():
    rng = np.random.default_rng(0)
    train, held_out, new = rng.normal(size=(3, 1000, 2)) + rng.choice([-8, 8], (3, 1000, 1))
    familiarity = Familiarity.fit(train, held_out)
    assert familiarity.is_unfamiliar(np.zeros((1, 2))).all()
    assert 0 < familiarity.is_unfamiliar(new).mean() < 0.025
