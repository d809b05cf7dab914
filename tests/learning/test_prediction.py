import math

import numpy as np
import pytest
import torch
from scipy import stats

from tiny_models import Scripted, noise, scrambled
from uqflow.core.errors import UqflowError
from uqflow.learning import prediction
from uqflow.learning.prediction import predict

X = noise().normal(5, 3)
OFFSETS = noise(1).normal(4, 1, 3)


@pytest.fixture(autouse=True)
def two_rows_a_batch(monkeypatch):
    monkeypatch.setattr(prediction, "ROWS_TIMES_DRAWS", 2 * len(OFFSETS))
    monkeypatch.setattr(prediction, "ROWS_TIMES_SHARED_DRAWS", 2 * len(OFFSETS))


def assert_summaries(summaries, **expected):
    torch.testing.assert_close(summaries, expected, rtol=1e-5, atol=1e-9)


def test_class_summaries_follow_their_definitions():
    summaries = predict(Scripted(lambda x, samples, noise: x + OFFSETS), X, None, 4, seed=0)
    logits, probs = (X + OFFSETS).numpy(), (X + OFFSETS).softmax(-1).numpy()
    assert_summaries(
        summaries,
        log_probs=np.log(probs.mean(0)),
        aleatoric=stats.entropy(probs, axis=-1).mean(0),
        logit_std=logits.std(0).mean(-1),
        prob_std=probs.std(0).mean(-1),
    )


def test_regression_summaries_keep_model_and_noise_spread_apart():
    model = Scripted(lambda x, samples, noise: (x + OFFSETS)[..., :2], "regression", "input")
    means, raw_variances, _ = (X + OFFSETS).numpy().transpose(2, 0, 1)
    components = stats.norm(means, np.sqrt(np.logaddexp(0, raw_variances)))
    y = X[:, 2]
    summaries = predict(model, X, y, 4, seed=0)
    assert summaries.pop("crps").shape == (5,)
    assert_summaries(
        summaries,
        mean=means.mean(0),
        std=means.std(0),
        noise_std=np.sqrt(components.var().mean(0)),
        log_density=np.log(components.pdf(y).mean(0)),
        cdf=components.cdf(y).mean(0),
    )
    assert set(predict(model, X, None, 4, seed=0)) == {"mean", "std", "noise_std"}


def test_exact_probabilities_are_preferred_to_sampled_ones():
    model = scrambled("dpn")
    expected = model.logits(X).log_softmax(-1).detach()
    np.testing.assert_allclose(predict(model, X, None, 4, seed=0)["log_probs"], expected)


def test_a_confidently_wrong_prediction_keeps_its_log_probability():
    model = Scripted(lambda x, samples, noise: x.expand(samples, -1, -1))
    summaries = predict(model, torch.tensor([[5000.0, 0.0, 0.0]]), None, 4, seed=0)
    np.testing.assert_allclose(summaries["log_probs"], [[0, -5000, -5000]])
    assert summaries["aleatoric"] == 0


@pytest.mark.parametrize(("shared", "distinct"), [(False, 5), (True, 1)])
def test_equal_rows_in_different_batches_share_noise_only_when_asked(shared, distinct):
    summaries = predict(scrambled("vmg"), X[:1].expand(5, -1), None, 4, 0, shared_noise=shared)
    assert len(set(summaries["logit_std"].round(10))) == distinct


@pytest.mark.parametrize("value", [math.nan, -math.inf])
def test_inputs_that_are_not_finite_are_refused(value):
    x = X.clone()
    x[3, 1] = value
    with pytest.raises(UqflowError, match="inputs hold NaN or infinite values"):
        predict(scrambled("vmg"), x, None, 4, seed=0)


def test_an_overflow_is_an_error_that_names_the_row():
    x = X.clone()
    x[3] = 1000
    with pytest.raises(UqflowError, match="for row 3 is not finite"):
        predict(Scripted(lambda x, samples, noise: x.exp() + OFFSETS), x, None, 4, seed=0)
