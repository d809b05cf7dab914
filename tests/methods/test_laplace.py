import math

import pytest
import torch
from scipy import optimize, stats
from torch.autograd.functional import hessian, jacobian
from torch.distributions import Normal, kl_divergence

from laws import assert_moments
from tiny_models import INPUTS, examples, noise, recipe, scrambled, shape, training_data
from uqflow.learning.layers import with_bias
from uqflow.learning.recipe import Shape
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.session import Batch
from uqflow.methods import laplace

DRAWS = 20_000
FULL, KRONECKER = {}, {"max_full_weights": 0}
either_structure = pytest.mark.parametrize("structure", [FULL, KRONECKER], ids=["full", "kron"])


@pytest.fixture(autouse=True)
def several_uneven_batches(monkeypatch):
    monkeypatch.setattr(laplace, "ROWS_AT_ONCE", 7)


def features(model, x):
    return with_bias(model.features(x)).detach()


def covariance(model):
    root = torch.kron(model.left_basis, model.right_basis) * model.stds.flatten()
    return root @ root.T


class LinearGaussian:
    """Bayesian linear regression on a model's features, by the textbook's formulas."""

    def __init__(self, **options):
        self.model = scrambled("laplace", "regression", **options)
        self.data = examples("regression", rows=30, dtype=torch.float64)
        likelihood = self.model.likelihood
        likelihood.adapt(self.data.y)
        self.phi = features(self.model, self.data.x)
        self.targets = likelihood.scaled(self.data.y)
        self.variance = (2 * likelihood.log_std).exp().item()

    def posterior(self, tau):
        identity = torch.eye(self.phi.shape[1], dtype=torch.float64)
        spread = torch.linalg.inv(self.phi.T @ self.phi / self.variance + tau * identity)
        return spread @ self.phi.T @ self.targets / self.variance, spread

    def log_evidence(self, tau):
        """The density of the targets, in their own units, with the weights integrated out."""
        likelihood = self.model.likelihood
        identity = torch.eye(len(self.phi), dtype=torch.float64)
        spread = likelihood.scale**2 * (self.phi @ self.phi.T / tau + self.variance * identity)
        return stats.multivariate_normal(cov=spread).logpdf(self.data.y - likelihood.shift)

    @torch.no_grad()
    def approximate_at_the_mode(self, tau):
        mean, _ = self.posterior(tau)
        self.model.head.weight.copy_(mean[:-1])
        self.model.head.bias.copy_(mean[-1])
        return self.model.fit_posterior(self.data)


@either_structure
@torch.no_grad()
def test_a_linear_gaussian_models_posterior_and_evidence_are_exact(structure):
    exact = LinearGaussian(prior_precision=2.5, **structure)
    record = exact.approximate_at_the_mode(2.5)
    mean, spread = exact.posterior(2.5)
    assert record["log_evidence"] == pytest.approx(exact.log_evidence(2.5))
    torch.testing.assert_close(covariance(exact.model), spread)

    x, phi = exact.data.x[:3], exact.phi[:3]
    assert_moments(exact.model.draw(x, DRAWS, noise()), phi @ mean, phi @ spread @ phi.T)


def test_the_prior_precision_maximises_the_exact_evidence():
    exact = LinearGaussian()
    search = optimize.minimize_scalar(lambda t: -exact.log_evidence(math.exp(t)), bounds=(-8, 8))
    best = math.exp(search.x)
    assert exact.approximate_at_the_mode(best)["prior_precision"] == pytest.approx(best, rel=1e-3)


def test_the_softmax_gauss_newton_matrix_is_the_hessian():
    model, data = scrambled("laplace"), examples(rows=20, dtype=torch.float64)
    phi, mode = features(model, data.x), model.mode().detach()

    def nll(weights):
        return -model.likelihood.log_prob(phi @ weights.view_as(mode), data.y).sum()

    left, right, log_likelihood = model.curvature(data)
    torch.testing.assert_close(torch.kron(left, right), hessian(nll, mode.flatten()))
    assert log_likelihood == pytest.approx(-nll(mode).item())


def test_under_input_dependent_noise_the_curvature_is_that_of_the_kl_divergence():
    model = build(recipe("laplace", variance="input"), shape("regression")).double()
    data = examples("regression", rows=20, dtype=torch.float64)
    model.likelihood.adapt(data.y)
    phi, mode = features(model, data.x), model.mode().detach()

    def predictive(weights):
        return Normal(*model.likelihood.moments(phi @ weights.view_as(mode)))

    fisher = hessian(lambda w: kl_divergence(predictive(mode), predictive(w)).sum(), mode.flatten())
    torch.testing.assert_close(model.curvature(data).left, fisher)


def test_the_kronecker_factors_are_the_gram_matrix_and_the_mean_output_hessian():
    model, data = scrambled("laplace", **KRONECKER), examples(rows=20, dtype=torch.float64)
    phi = features(model, data.x)
    hessians = [jacobian(lambda f: f.softmax(0), logits) for logits in model(data.x)]
    left, right, _ = model.curvature(data)
    torch.testing.assert_close(left, phi.T @ phi)
    torch.testing.assert_close(right, torch.stack(hessians).mean(0))


@either_structure
@torch.no_grad()
def test_weights_are_drawn_with_the_inverse_of_the_damped_curvature(structure):
    model = scrambled("laplace", prior_precision=0.3, **structure)
    data = examples(rows=60, dtype=torch.float64)
    model.fit_posterior(data)
    left, right, _ = model.curvature(data)
    precision = torch.kron(left, right) + 0.3 * torch.eye(model.mode().numel())
    assert_moments(model.draw_weights(DRAWS, noise()), model.mode(), precision.inverse())


def test_the_network_is_the_one_that_map_trains_and_stops_early():
    plain, approximated = (
        fit(recipe(method, steps=30, patience=2, learning_rate=0.5), shape(), training_data(), 0)
        for method in ("map", "laplace")
    )
    x = examples(rows=5).x
    assert plain.history[-1]["step"] < 30
    assert torch.equal(approximated.model(x), plain.model.layers(x))


def test_a_thousand_classes_need_only_the_two_factors():
    many = Shape(task="classification", inputs=INPUTS, classes=1000)
    model = build(recipe("laplace", hidden=(20,)), many)
    assert max(tensor.numel() for tensor in model.state_dict().values()) == 1000**2
    model.fit_posterior(Batch(examples(rows=5).x, torch.arange(5) * 200))
    assert model.stds.isfinite().all()
