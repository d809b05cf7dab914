import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logit

from metrics.examples import predictions, quick, simulated
from uqflow.core.errors import UqflowError
from uqflow.metrics import calibrated_log_likelihood, fit_temperature
from uqflow.metrics.temperature import MAX_TEMPERATURE, MIN_TEMPERATURE, resplits


def log_likelihood(probs, labels, temperature):
    logs = np.log(np.maximum(probs, np.finfo(float).tiny))
    return log_softmax(logs / temperature, axis=1)[np.arange(len(labels)), labels].mean()


def slow_temperature(probs, labels):
    return minimize_scalar(
        lambda t: -log_likelihood(probs, labels, t), bounds=(0.1, 20), options={"xatol": 1e-8}
    ).x


def test_one_repeated_prediction_is_scaled_to_its_accuracy():
    temperature = fit_temperature([[0.99, 0.01]] * 4, [0, 0, 0, 1])
    assert temperature == pytest.approx(logit(0.99) / logit(0.75))


@pytest.mark.parametrize("truth", [0.25, 1, 4])
def test_the_temperature_that_made_the_data_is_recovered(truth):
    assert fit_temperature(*simulated(10_000, truth)) == pytest.approx(truth, rel=0.05)


@quick
@given(predictions())
def test_no_temperature_in_range_does_better(example):
    fitted = fit_temperature(*example)
    others = np.geomspace(MIN_TEMPERATURE, MAX_TEMPERATURE, 25)
    assert MIN_TEMPERATURE <= fitted <= MAX_TEMPERATURE
    best_other = max(log_likelihood(*example, other) for other in others)
    assert log_likelihood(*example, fitted) >= best_other - 1e-9


@pytest.mark.parametrize("confidence", [0.51, 0.9, 1.0])
@pytest.mark.parametrize(
    ("label", "bound"), [(0, MIN_TEMPERATURE), (1, MAX_TEMPERATURE)], ids=["right", "wrong"]
)
def test_rows_that_are_all_right_or_all_wrong_give_a_finite_positive_temperature(
    confidence, label, bound
):
    probs, labels = [[confidence, 1 - confidence]] * 6, [label] * 6
    assert 0 < fit_temperature(probs, labels) == bound < np.inf
    assert -np.inf < calibrated_log_likelihood(probs, labels) <= 0


def test_uniform_predictions_are_left_as_they_are():
    probs, labels = np.full((6, 3), 1 / 3), [0, 0, 0, 0, 1, 2]
    assert fit_temperature(probs, labels) == 1
    assert calibrated_log_likelihood(probs, labels) == pytest.approx(-np.log(3))


def test_each_half_is_scored_at_the_other_halfs_temperature():
    right_then_wrong = np.log([[0.6, 0.4], [0.6, 0.4]]), np.array([0, 1])
    margin = logit(0.6)
    assert_allclose(
        sorted(resplits(*right_then_wrong, repeats=1)),
        [
            (-np.logaddexp(0, margin / MIN_TEMPERATURE), MIN_TEMPERATURE),
            (-np.logaddexp(0, -margin / MAX_TEMPERATURE), MAX_TEMPERATURE),
        ],
    )


@pytest.mark.parametrize(("arguments", "repeats", "seed"), [((), 5, 0), ((2, 7), 2, 7)])
def test_resplits_match_a_slow_twin_and_the_cll_is_their_mean(arguments, repeats, seed):
    probs, labels = simulated(101, temperature=2)
    rng, expected = np.random.default_rng(seed), []
    for _ in range(repeats):
        order = rng.permutation(101)
        for fitted, scored in [(order[:51], order[51:]), (order[51:], order[:51])]:
            temperature = slow_temperature(probs[fitted], labels[fitted])
            score = log_likelihood(probs[scored], labels[scored], temperature)
            expected.append((score, temperature))
    assert_allclose(resplits(np.log(probs), labels, *arguments), expected, rtol=1e-5)
    assert calibrated_log_likelihood(probs, labels, *arguments) == pytest.approx(
        np.mean(expected, axis=0)[0]
    )


def test_the_cll_does_not_depend_on_a_models_own_temperature():
    sharp, flat = (calibrated_log_likelihood(*simulated(200, t)) for t in (5, 0.2))
    assert sharp == pytest.approx(flat)


@pytest.mark.parametrize(("rows", "repeats"), [(1, 5), (4, 0)])
def test_the_cll_needs_two_rows_and_a_repeat(rows, repeats):
    with pytest.raises(UqflowError, match="needs two rows and one repeat"):
        calibrated_log_likelihood(*simulated(rows), repeats)
