import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics as sklearn

from metrics.examples import simulated
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import GRID, Dataset, Facts
from uqflow.metrics import calibrated_log_likelihood, ece, mce
from uqflow.metrics.ood import fpr95
from uqflow.metrics.score_files import write_scores
from uqflow.metrics.scoring import entropy, score_radii, score_splits, uncertainties
from uqflow.metrics.temperature import resplits


def class_summaries(draws):
    """From probabilities of shape (draws, rows, classes)."""
    return {
        "log_probs": np.log(np.mean(draws, axis=0)),
        "aleatoric": stats.entropy(draws, axis=2).mean(0),
        "logit_std": np.log(np.maximum(draws, 1e-30)).std(0).mean(1),
        "prob_std": np.std(draws, axis=0).mean(1),
    }


def gaussian_summaries(y, std, noise_std):
    """Of a model that predicts a mean of zero for every row."""
    law = stats.norm(0, np.hypot(std, noise_std))
    return {
        "mean": np.zeros(len(y)),
        "std": np.full(len(y), std),
        "noise_std": np.full(len(y), noise_std),
        "log_density": law.logpdf(y),
        "cdf": law.cdf(y),
        "crps": np.abs(y),
    }


def values(rows, split):
    return {r["metric"]: r["value"] for r in rows if r["split"] == split and "repeat" not in r}


PROBS, LABELS = simulated(200, temperature=2)
TEST = class_summaries([PROBS**1.5 / (PROBS**1.5).sum(1, keepdims=True), PROBS])
OOD = class_summaries([simulated(150, seed=seed)[0] for seed in (1, 2)])


@pytest.fixture(scope="module")
def class_rows():
    dataset = Dataset(Facts("classification", 4, ("letters",)), {"y/test": LABELS})
    return list(score_splits({"test": TEST, "letters": OOD, GRID: OOD}, dataset))


def test_a_labelled_splits_scores_match_scikit_learn_and_scipy(class_rows):
    probs = np.exp(TEST["log_probs"])
    total = stats.entropy(probs, axis=1).mean()
    assert values(class_rows, "test") == pytest.approx(
        {
            "accuracy": sklearn.accuracy_score(LABELS, probs.argmax(1)),
            "nll": sklearn.log_loss(LABELS, probs),
            "brier": np.square(probs - np.eye(4)[LABELS]).sum(1).mean(),
            "ece": ece(probs, LABELS),
            "mce": mce(probs, LABELS),
            "mmc": probs.max(1).mean(),
            "entropy": total,
            "aleatoric": TEST["aleatoric"].mean(),
            "epistemic": total - TEST["aleatoric"].mean(),
            "logit_std": TEST["logit_std"].mean(),
            "prob_std": TEST["prob_std"].mean(),
        }
    )


def test_every_resplits_score_and_temperature_is_kept(class_rows):
    cll, temperature = (
        {row["repeat"]: row["value"] for row in class_rows if row["metric"] == metric}
        for metric in ("cll", "temperature")
    )
    assert [(cll[n], temperature[n]) for n in range(10)] == resplits(TEST["log_probs"], LABELS)
    assert np.mean(list(cll.values())) == pytest.approx(
        calibrated_log_likelihood(np.exp(TEST["log_probs"]), LABELS)
    )


def test_an_ood_set_is_told_from_the_test_set_by_the_largest_mean_probability(class_rows):
    probs = np.exp(np.r_[TEST["log_probs"], OOD["log_probs"]])
    inside, confidence = np.arange(350) < 200, probs.max(1)
    expected = {
        "auroc": sklearn.roc_auc_score(inside, confidence),
        "aupr": sklearn.average_precision_score(inside, confidence),
        "fpr95": fpr95(confidence[inside], confidence[~inside]),
        "auroc_entropy": sklearn.roc_auc_score(~inside, stats.entropy(probs, axis=1)),
        "mmc": confidence[~inside].mean(),
    }
    scores = values(class_rows, "letters")
    assert {metric: scores[metric] for metric in expected} == pytest.approx(expected)
    assert "accuracy" not in scores


def test_the_grid_for_plots_is_not_scored(class_rows):
    assert {row["split"] for row in class_rows} == {"test", "letters"}


@pytest.mark.parametrize(
    ("draws", "aleatoric", "epistemic"),
    [
        pytest.param([[[0.5, 0.5]], [[0.5, 0.5]]], np.log(2), 0, id="unsure draws that agree"),
        pytest.param([[[1.0, 0.0]], [[0.0, 1.0]]], 0, np.log(2), id="sure draws that disagree"),
    ],
)
def test_entropy_splits_into_noise_and_disagreement(draws, aleatoric, epistemic):
    parts = uncertainties(class_summaries(draws))
    assert_allclose(
        [parts["entropy"], parts["aleatoric"], parts["epistemic"]],
        [[np.log(2)], [aleatoric], [epistemic]],
        atol=1e-12,
    )


def test_the_epistemic_part_is_never_negative():
    parts = uncertainties(TEST | {"aleatoric": entropy(TEST["log_probs"]) + 1e-6})
    assert not parts["epistemic"].any()
    assert_allclose(parts["aleatoric"], parts["entropy"], rtol=0)


def test_probabilities_that_underflow_still_give_finite_scores():
    sure = class_summaries(np.full((1, 4, 2), 0.5)) | {"log_probs": np.tile([0, -1e5], (4, 1))}
    dataset = Dataset(Facts("classification", 2), {"y/test": np.array([0, 0, 0, 1])})
    rows = list(score_splits({"test": sure}, dataset))
    scores = values(rows, "test")
    assert (scores["nll"], scores["brier"], scores["entropy"]) == (25_000, 0.5, 0)
    assert np.isfinite([row["value"] for row in rows]).all()


@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_regression_scores_match_their_gaussian_closed_forms(spread):
    y = stats.norm(0, spread).ppf((np.arange(10_000) + 0.5) / 10_000)
    dataset = Dataset(Facts("regression"), {"y/test": y})
    rows = score_splits({"test": gaussian_summaries(y, std=0.6, noise_std=0.8)}, dataset)
    assert values(rows, "test") == pytest.approx(
        {
            "rmse": spread,
            "nll": (np.log(2 * np.pi) + spread**2) / 2,
            "crps": np.abs(y).mean(),
            "coverage": 2 * stats.norm(0, spread).cdf(stats.norm.ppf(0.95)) - 1,
            "std": 0.6,
            "noise_std": 0.8,
            "total_std": 1,
        },
        abs=1e-3,
    )


def test_a_regressions_ood_set_is_told_by_disagreement_and_not_by_noise():
    splits = {
        "test": gaussian_summaries(np.zeros(3), std=0.1, noise_std=5),
        "ood": gaussian_summaries(np.zeros(3), std=0.2, noise_std=1),
    }
    scores = values(score_splits(splits, Dataset(Facts("regression", ood=("ood",)), {})), "ood")
    assert (scores["auroc"], scores["auroc_std"], scores["auroc_total_std"]) == (1, 1, 0)


def test_an_attack_is_scored_at_each_eps():
    probs = [[[0.9, 0.1], [0.1, 0.9]], [[0.6, 0.4], [0.6, 0.4]]]
    attacked = {"eps": np.array([0, 0.3]), "log_probs": np.log(probs), "labels": np.array([0, 1])}
    rows = score_radii("pgd", attacked)
    assert {(r["attack"], r["eps"], r["metric"]): r["value"] for r in rows} == pytest.approx(
        {
            ("pgd", 0, "accuracy"): 1,
            ("pgd", 0, "entropy"): stats.entropy([0.9, 0.1]),
            ("pgd", 0.3, "accuracy"): 0.5,
            ("pgd", 0.3, "entropy"): stats.entropy([0.6, 0.4]),
        }
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_score_that_is_not_finite_is_refused_and_no_file_is_written(tmp_path, value):
    rows = [{"split": "test", "metric": "nll", "value": v} for v in (1.0, value)]
    with pytest.raises(UqflowError, match=f"nll on test is {value}"):
        write_scores(tmp_path / "scores.csv", rows)
    assert not any(tmp_path.iterdir())
