import numpy as np
import pytest
import torch
from torch.distributions import Normal, OneHotCategorical

from tiny_models import noise
from uqflow.learning.sampling import nuts
from uqflow.learning.sampling.engines import nuts_target
from uqflow.learning.sampling.last_layer import LastLayer, whiten


def log_joint(layer, weights):
    """Of the model with a weight for each output, and a prior on each."""
    weights = layer.by_output(weights)
    outputs = layer.features @ weights
    if layer.noise_variance is None:
        likelihood = OneHotCategorical(logits=outputs)
    else:
        likelihood = Normal(outputs, layer.noise_variance**0.5)
    prior = Normal(torch.zeros_like(weights), layer.prior_std)
    return likelihood.log_prob(layer.targets).sum() + prior.log_prob(weights).sum()


def autograd_gradient(layer, weights):
    return -torch.autograd.functional.jacobian(lambda w: log_joint(layer, w), weights)


def autograd_hessian(layer, weights):
    """Of shape (r, outputs, r, outputs)."""
    return -torch.autograd.functional.hessian(lambda w: log_joint(layer, w), weights)


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_the_contrasts_are_orthonormal_and_leave_out_only_the_common_shift(classes):
    layer = LastLayer(torch.ones(1, 1), torch.eye(classes), None, 1.0)
    basis = layer.by_output(torch.eye(classes - 1))
    torch.testing.assert_close(basis.T @ basis, torch.eye(classes) - 1 / classes)


def test_the_potential_is_the_negative_log_joint_up_to_a_constant(layer):
    here, there = noise().normal(2, *layer.shape)
    torch.testing.assert_close(
        layer.potential(here) - layer.potential(there),
        log_joint(layer, there) - log_joint(layer, here),
    )


def test_condensing_a_gaussian_layer_leaves_few_rows_and_the_same_posterior(gaussian_layer):
    condensed, weights = gaussian_layer.condensed(), noise().normal(*gaussian_layer.shape)
    assert len(condensed.features) == gaussian_layer.shape[0] < len(gaussian_layer.features)
    torch.testing.assert_close(condensed.gradient(weights), gaussian_layer.gradient(weights))


def test_the_gradient_matches_autograd(layer):
    weights = noise().normal(*layer.shape)
    torch.testing.assert_close(layer.gradient(weights), autograd_gradient(layer, weights))


def test_a_small_softmax_layers_curvature_is_autograds_hessian(softmax_layer):
    weights = noise().normal(*softmax_layer.shape)
    expected = autograd_hessian(softmax_layer, weights).reshape(weights.numel(), -1)
    torch.testing.assert_close(softmax_layer.curvature(weights), expected)


@pytest.mark.usefixtures("every_layer_is_large")
def test_a_large_layers_curvature_is_the_mean_of_the_hessians_diagonal_blocks(layer):
    weights = noise().normal(*layer.shape)
    blocks = autograd_hessian(layer, weights).diagonal(dim1=1, dim2=3)
    torch.testing.assert_close(layer.curvature(weights), blocks.mean(-1))


def test_a_large_layer_never_forms_its_full_hessian():
    features = noise().normal(20, 101)
    layer = LastLayer(features, torch.eye(10).double().repeat(2, 1), None, prior_std=1.0)
    whitening = whiten(layer)
    assert whitening.root.shape == (101, 101)
    start = layer.gradient(torch.zeros_like(whitening.mode))
    assert layer.gradient(whitening.mode).norm() < 1e-2 * start.norm()


def test_whitening_puts_the_mode_at_zero_with_unit_curvature(layer):
    whitening = whiten(layer)
    origin = torch.zeros(whitening.mode.numel(), dtype=torch.float64)

    def potential(z):
        return -log_joint(layer, whitening.weights(z))

    assert torch.autograd.functional.jacobian(potential, origin).norm() < 1e-4
    hessian = torch.autograd.functional.hessian(potential, origin)
    torch.testing.assert_close(hessian, torch.eye(len(origin)).double())


def test_the_mode_is_found_where_full_newton_steps_overshoot():
    # Late EM rounds make features this large.
    features = 100 * noise(1).normal(12, 4)
    layer = LastLayer(features, torch.eye(4).double().repeat(3, 1), None, prior_std=10.0)
    assert autograd_gradient(layer, whiten(layer).mode).norm() < 1e-2


@pytest.mark.parametrize("large", [False, True], ids=["dense-metric", "shared-metric"])
@pytest.mark.parametrize("distance", [1, 1000], ids=["near", "where-exp-overflows"])
def test_the_compiled_potential_and_gradient_match_autograd(layer, large, distance, request):
    if large:
        request.getfixturevalue("every_layer_is_large")
    whitening = whiten(layer)
    target = nuts_target(layer, whitening)
    z = (distance * noise().normal(whitening.mode.numel())).requires_grad_()
    expected = layer.potential(whitening.weights(z))
    gradient = np.empty(len(z))
    work = nuts.workspace(target)
    at_mode = nuts.potential(target, work, np.zeros(len(z)), gradient)
    value = nuts.potential(target, work, z.detach().numpy(), gradient)
    assert value - at_mode == pytest.approx((expected - layer.potential(whitening.mode)).item())
    np.testing.assert_allclose(gradient, torch.autograd.grad(expected, z)[0], atol=1e-9)
