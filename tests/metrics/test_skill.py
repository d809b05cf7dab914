import numpy as np
import pytest
from sklearn.metrics import r2_score

from uqflow.metrics.skill import skill

RNG = np.random.default_rng(0)


def test_in_regression_it_is_r_squared_about_the_training_mean():
    y = RNG.normal(size=200)
    mean = y + RNG.normal(size=200) / 2
    assert skill({"mean": mean}, y, y) == pytest.approx(r2_score(y, mean))


def test_guessing_has_none_however_unequal_the_classes():
    y = np.repeat([0, 1], [95, 5])
    assert skill({"log_probs": np.log([[0.95, 0.05]] * 100)}, y, y) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("is_too_sure", [False, True])
def test_a_model_that_has_learnt_something_has_some(is_too_sure):
    if is_too_sure:
        y = np.arange(100) % 10
        probs = np.eye(10)[np.where(np.arange(100) < 40, y, y - 1)] + 1e-9
    else:
        y = np.repeat([0, 1], [95, 5])
        probs = np.where(y[:, None], [0.6, 0.4], [0.98, 0.02])
    assert skill({"log_probs": np.log(probs)}, y, y) > 0.3
