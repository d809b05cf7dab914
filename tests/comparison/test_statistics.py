from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from uqflow.comparison.advice import findings, verdict
from uqflow.comparison.leaderboard import plain
from uqflow.comparison.ranking import Standing, race
from uqflow.core.errors import UqflowError
from uqflow.metrics import conformal, thresholds
from uqflow.metrics.intervals import Estimate, paired_gap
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


def losses(mean, seed, rows=200):
    loss = mean + np.random.default_rng(seed).normal(size=rows)
    return {"loss": loss - loss.mean() + mean, "rows": np.arange(rows), "units": np.arange(rows)}


def test_a_race_drops_the_clearly_behind_and_lets_two_of_the_rest_go_on():
    means = {"gp": 0, "linear": 5, "a": 0.01, "b": 0.02, "c": 0.03, "far": 1}
    contest = SimpleNamespace(racers=["a", "b", "c", "far"], first_folds=1, on_sample={})
    first = {name: losses(mean, seed) for seed, (name, mean) in enumerate(means.items())}
    assert race(contest, first) == {
        "c": "Behind a and b after 1 fold, though not clearly.",
        "far": "Clearly behind gp after 1 fold.",
    }


def test_on_a_sample_a_racer_must_be_far_behind_to_be_dropped():
    first = {"gp": losses(10, 0), "near": losses(10.4, 0), "far": losses(10.6, 0)}
    schedule = SimpleNamespace(racers=["near", "far"], first_folds=1, on_sample=first)
    assert list(race(schedule, first)) == ["far"]


def test_a_winner_that_fails_on_the_test_rows_is_not_recommended():
    def ranked(test_loss):
        winner = Standing("map", [{"test": losses(test_loss, 0)}], Estimate(0, 0), False)
        return [winner, Standing("no_skill", [{"test": losses(1, 1)}], Estimate(1, 0.1), False)]

    assert verdict(ranked(0)) == (["Use map."], [])
    assert "not clearly better than guessing" in verdict(ranked(0.95))[1][0]
    advice, warnings = verdict(ranked(1.1))
    assert advice[0].startswith("Do not rely") and "no better than guessing" in warnings[0]


def test_a_share_comes_with_its_exact_interval():
    y = np.zeros(40, int)
    log_probs = np.log(np.where(np.arange(40)[:, None] < 30, [0.9, 0.1], [0.1, 0.9]))
    test = {"y": y, "units": np.arange(40), "log_probs": log_probs, "loss": -log_probs[:, 0]}
    low, high = stats.binomtest(30, 40).proportion_ci()
    assert f"75% ({low:.0%} to {high:.0%})" in findings(test, test, "kind")["How good is it?"]


def test_numbers_are_written_as_people_write_them():
    written = [plain(value) for value in (523.4, 0.5, 12345.0, -2.0, 999.9, 0.0, 1.234e-7)]
    assert written == ["523", "0.500", "12,300", "-2.00", "1,000", "0", "1.23e-07"]


@pytest.mark.parametrize(("count", "level"), [(9, 0.9), (24, 0.56), (30, 0.8), (100, 0.95)])
def test_conformal_coverage_is_the_level_to_within_one_row(count, level):
    # Leaving each score out in turn gives the coverage under exchangeability exactly.
    scores = np.random.default_rng(0).exponential(size=count + 1)
    covered = [s <= thresholds.threshold(np.delete(scores, i), level) for i, s in enumerate(scores)]
    assert level - 1e-12 <= np.mean(covered) < level + 1 / (count + 1) - 1e-12


@pytest.mark.parametrize(
    ("level", "message"),
    [(0.99, r"needs 99 calibration rows.*has 31.*at most 0\.968"), (90, "between 0 and 1")],
)
def test_a_level_that_cannot_be_met_is_refused(level, message):
    with pytest.raises(UqflowError, match=message):
        thresholds.require_rows(31, level)


def test_sets_hold_the_likely_classes_and_are_never_empty():
    summaries = {"log_probs": np.log([[0.5, 0.45, 0.05], [0.3, 0.38, 0.32]])}
    sets = conformal.label_sets(summaries, -np.log(0.4))
    assert sets.tolist() == [[True, True, False], [False, True, False]]


def test_a_gap_between_clusters_is_unfamiliar_and_few_ordinary_rows_are():
    rng = np.random.default_rng(0)
    train, held_out, new = rng.normal(size=(3, 1000, 2)) + rng.choice([-8, 8], (3, 1000, 1))
    familiarity = Familiarity.fit(train, held_out)
    assert familiarity.apart(np.zeros((1, 2))).all()
    assert 0 < np.mean(familiarity.apart(new) > 0) < 0.025
