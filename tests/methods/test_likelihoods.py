import numpy as np
import pytest
import torch
from scipy import stats

from laws import MIN_P_VALUE
from tiny_models import noise
from uqflow.learning.likelihoods import Categorical, Gaussian, log_softmax
from uqflow.learning.recipe import Observation

Y = torch.tensor([6.0, 14.0, 6.0, 14.0], dtype=torch.float64)
"""Mean 10 and STD 4."""


def gaussian(y=Y, **observation):
    likelihood = Gaussian(Observation(**observation)).double()
    likelihood.adapt(y)
    return likelihood


def test_categorical_log_probabilities_match_torch_distributions_for_every_draw():
    logits, y = 100 * noise().normal(2, 4, 3), torch.tensor([2, 0, 1, 1])
    expected = torch.distributions.Categorical(logits=logits).log_prob(y)
    torch.testing.assert_close(Categorical(3).log_prob(logits, y), expected)


def test_labels_are_sampled_with_the_softmaxs_probabilities():
    logits = torch.tensor([0.0, 1.0, 2.5], dtype=torch.float64)
    labels = Categorical(3).sample(logits.expand(10_000, -1), noise())
    assert stats.chisquare(labels.bincount(), 10_000 * logits.softmax(0)).pvalue > MIN_P_VALUE


@pytest.mark.parametrize(
    ("observation", "mean", "std"),
    [
        pytest.param({"variance": 0.25}, 12, 0.5, id="fixed-in-the-targets-units"),
        pytest.param({"variance": 0.25, "standardize": False}, 0.5, 0.5, id="fixed-unscaled"),
        pytest.param({"variance": "learned"}, 12, 4, id="learned-starts-at-the-targets-spread"),
        pytest.param({"variance": "input"}, 12, 4 * np.log1p(np.e) ** 0.5, id="softplus-output"),
    ],
)
@torch.no_grad()
def test_gaussian_densities_and_samples_are_in_the_targets_own_units(observation, mean, std):
    likelihood, law = gaussian(**observation), stats.norm(mean, std)
    outputs = torch.tensor([0.5, 1.0], dtype=torch.float64)[: likelihood.outputs]
    log_probs = likelihood.log_prob(outputs.expand(len(Y), -1), Y)
    np.testing.assert_allclose(log_probs, law.logpdf(Y), rtol=1e-5)
    samples = likelihood.sample(outputs.expand(5000, -1), noise())
    assert stats.kstest(samples, law.cdf).pvalue > MIN_P_VALUE


@pytest.mark.parametrize(("variance", "parameters"), [("learned", 1), (0.2, 0), ("input", 0)])
def test_only_a_learned_variance_is_trained(variance, parameters):
    assert len(list(gaussian(variance=variance).parameters())) == parameters


def test_constant_targets_are_shifted_but_not_scaled():
    y = torch.full((4,), 7.0, dtype=torch.float64)
    assert gaussian(y).scaled(y + 2).tolist() == [2.0] * 4


def test_a_variance_output_that_underflows_leaves_the_density_finite():
    outputs = torch.tensor([[0.0, -1e4]], dtype=torch.float64)
    assert gaussian(variance="input").log_prob(outputs, Y[:1]).isfinite().all()


def test_the_softmax_over_rows_is_torchs():
    logits = 30 * noise().normal(20, 50, 10)
    torch.testing.assert_close(log_softmax(logits), logits.log_softmax(-1))
