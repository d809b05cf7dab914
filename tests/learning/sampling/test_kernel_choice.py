import math

import pytest
import torch
from torch.distributions import MultivariateNormal

from tiny_models import noise
from uqflow.learning.sampling import kernel_choice
from uqflow.learning.sampling.last_layer import LastLayer


@pytest.mark.parametrize("columns", [3, 20], ids=["tall", "wide"])
def test_leave_one_out_errors_are_those_of_fitting_without_each_row(columns):
    features, targets = noise().normal(8, columns), noise(1).normal(8, 2)

    def error(row, ridge):
        others = torch.arange(8) != row
        gram = features[others].T @ features[others] + ridge * torch.eye(columns).double()
        weights = torch.linalg.solve(gram, features[others].T @ targets[others])
        return (features[row] @ weights - targets[row]).square().mean().item()

    expected = [sum(error(row, ridge) for row in range(8)) / 8 for ridge in kernel_choice.RIDGES]
    errors = kernel_choice.leave_one_out_errors(features, targets)
    assert errors.tolist() == pytest.approx(expected, rel=1e-5)


def test_the_evidence_is_exact_under_gaussian_noise(gaussian_layer):
    phi, variance = gaussian_layer.features, gaussian_layer.noise_variance
    covariance = gaussian_layer.prior_std**2 * phi @ phi.T + variance * torch.eye(len(phi)).double()
    marginal = MultivariateNormal(phi.new_zeros(len(phi)), covariance)
    constant = gaussian_layer.targets.numel() * math.log(2 * math.pi * variance) / 2
    expected = marginal.log_prob(gaussian_layer.targets.T).sum().item() + constant
    assert kernel_choice.log_evidence(gaussian_layer) == pytest.approx(expected)


@pytest.mark.parametrize("amplitude", [0.5, 2.0, 8.0])
def test_the_amplitude_that_made_the_data_is_found(amplitude):
    features = noise().normal(300, 60) / 60**0.5
    targets = amplitude * features @ noise(1).normal(60, 1) + noise(2).normal(300, 1) / 10
    # The noise variance given is wrong, as it is before training.
    assert kernel_choice.choose_amplitude(LastLayer(features, targets, 50.0, 1.0)) == amplitude


def test_a_faster_wave_gets_a_shorter_length_scale():
    x, frequencies = noise().normal(100, 1), noise(1).normal(1, 50)

    def features_at(scale):
        return torch.cat([wave(x @ frequencies / scale) for wave in (torch.cos, torch.sin)], 1) / 7

    slow, fast = (kernel_choice.choose_length_scale(features_at, (k * x).sin()) for k in (1, 4))
    assert slow > 2 * fast
