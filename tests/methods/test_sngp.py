import pytest
import torch
from torch.autograd.functional import hessian

from laws import assert_moments
from tiny_models import INPUTS, examples, noise, recipe, scrambled, shape, training_data
from uqflow.learning.recipe import Shape
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.noise import seeded
from uqflow.learning.training.session import Batch
from uqflow.methods import sngp
from uqflow.methods.spectral import BoundedLinear

DRAWS = 20_000


@pytest.fixture(autouse=True)
def several_uneven_batches(monkeypatch):
    monkeypatch.setattr(sngp, "ROWS_AT_ONCE", 7)


def spectral_norm(matrix):
    return torch.linalg.svdvals(matrix)[0].item()


def rbf(model, x):
    h = model.blocks(x) / model.options.length_scale
    return model.options.amplitude**2 * (-torch.cdist(h, h).square() / 2).exp()


def gaussian_process(kernel, targets, noise_variances):
    """The posterior mean and STD at the kernel's rows beyond those that have targets."""
    n = len(targets)
    gain = torch.linalg.solve(kernel[:n, :n] + noise_variances.diag(), kernel[:n, n:]).T
    return gain @ targets, (kernel[n:, n:] - gain @ kernel[:n, n:]).diagonal().sqrt()


def regression(variance, **options):
    """A model with its posterior, its training inputs followed by new ones, and the GP's data."""
    model = build(recipe("sngp", options, variance=variance), shape("regression")).double()
    data = examples("regression", rows=20, dtype=torch.float64)
    model.likelihood.adapt(data.y)
    model.beta.copy_(noise(4).normal(*model.beta.shape))
    model.fit_posterior(data)
    _, std = model.likelihood.moments(model.draw(data.x, 1, noise())[0])
    new = noise(5).normal(4, INPUTS) * torch.tensor([[0.5], [1], [2], [30]])
    scaled_variances = (std / model.likelihood.scale).square()
    return model, torch.cat([data.x, new]), model.likelihood.scaled(data.y), scaled_variances


def moments(model, x):
    phi = model.random_features(x)
    return phi @ model.beta[:, 0], (phi @ model.root).norm(dim=1)


@pytest.mark.parametrize("variance", [0.3, "learned", "input"])
@torch.no_grad()
def test_regression_is_the_gaussian_process_of_its_features_kernel(variance):
    model, x, targets, variances = regression(variance, features=64)
    phi = model.random_features(x)
    mean, std = gaussian_process(phi @ phi.T, targets, variances)
    torch.testing.assert_close(moments(model, x[-4:]), (mean, std))
    assert_moments(model.draw(x[-4:], DRAWS, noise())[..., 0], mean, std.square().diag())


@torch.no_grad()
def test_regression_approaches_the_exact_rbf_process_and_its_prior_far_from_the_data():
    model, x, targets, variances = regression(2.0, length_scale=0.8, amplitude=1.5)
    mean, std = moments(model, x[-4:])
    exact_mean, exact_std = gaussian_process(rbf(model, x), targets, variances)
    torch.testing.assert_close(mean, exact_mean, rtol=0, atol=0.3)
    torch.testing.assert_close(std, exact_std, rtol=0.1, atol=0)
    assert std[-1].item() == pytest.approx(1.5, rel=0.05)


@torch.no_grad()
def test_the_random_features_estimate_the_rbf_kernel():
    model = scrambled("sngp", length_scale=0.7, amplitude=2.0)
    x = 0.5 * noise().normal(10, INPUTS)
    phi = model.random_features(x)
    torch.testing.assert_close(phi @ phi.T, rbf(model, x), rtol=0, atol=5 * 2.0**2 / 1024**0.5)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_precision_bounds_every_classs_hessian_and_equals_it_for_two(classes):
    problem = Shape(task="classification", inputs=INPUTS, classes=classes)
    model = build(recipe("sngp", {"features": 6}), problem).double()
    model.beta.data.copy_(noise().normal(6, classes))
    data = Batch(noise(1).normal(20, INPUTS), torch.arange(20) % classes)
    model.fit_posterior(data)
    phi, precision = model.random_features(data.x).detach(), (model.root @ model.root.T).inverse()

    def potential(beta):
        return beta.square().sum() / 2 - model.likelihood.log_prob(phi @ beta, data.y).sum()

    own_blocks = hessian(potential, model.beta).diagonal(dim1=1, dim2=3).permute(2, 0, 1)
    excess = torch.linalg.eigvalsh(precision - own_blocks)
    assert excess.min() > -1e-9
    assert (excess.max() < 1e-9) == (classes == 2)


@pytest.mark.parametrize("bound", [0.5, 100.0])
@torch.no_grad()
def test_power_iteration_finds_the_norm_and_a_weight_within_the_bound_is_left_alone(bound):
    with seeded(0):
        layer = BoundedLinear(6, 4, bound).double()
    layer.weight.copy_(noise().normal(4, 6))
    for _ in range(200):
        layer.track()
    scale = min(1, bound / spectral_norm(layer.weight))
    torch.testing.assert_close(layer.bounded_weight(), scale * layer.weight)


def test_the_bound_holds_nearly_in_training_and_exactly_after_it(monkeypatch):
    before, fit_mode = [], sngp.find_mode

    def recording(model, *arguments):
        fit_mode(model, *arguments)
        before.extend(spectral_norm(layer.bounded_weight()) for layer in model.bounded)

    monkeypatch.setattr(sngp, "find_mode", recording)
    settings = recipe("sngp", {"features": 32, "spectral_bound": 0.3}, (8, 8, 5), steps=40)
    model = fit(settings, shape(), training_data(), seed=0).model
    after = [spectral_norm(layer.bounded_weight()) for layer in model.bounded]
    assert before == pytest.approx([0.3] * 5, rel=0.3)
    assert after == pytest.approx([0.3] * 5, rel=1e-5)


@torch.no_grad()
def test_a_block_keeps_distances_within_its_bounds():
    model = scrambled("sngp", hidden=(INPUTS,), spectral_bound=0.4, features=1)
    for layer in model.bounded:
        layer.settle()
    x = noise().normal(100, INPUTS)
    stretch = torch.pdist(model.blocks(x)) / torch.pdist(x)
    assert 0.6 <= stretch.min() < stretch.max() <= 1.4


def test_a_weight_that_has_decayed_to_zero_stays_finite():
    layer = BoundedLinear(3, 3, 0.9)
    layer.weight.data.zero_()
    layer.track()
    outputs = layer(torch.ones(3))
    assert torch.equal(outputs, layer.bias)
    assert torch.autograd.grad(outputs.sum(), layer.weight)[0].isfinite().all()
