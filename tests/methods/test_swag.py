import pytest
import torch
from pydantic import ValidationError
from torch.autograd.functional import hessian

from laws import assert_moments
from tiny_models import examples, noise, recipe, scrambled, shape, training_data
from uqflow.learning.recipe import Training
from uqflow.learning.training import stopping
from uqflow.learning.training.fit import fit
from uqflow.learning.training.session import Session
from uqflow.methods import swag
from uqflow.methods.swag import Swag, SwagOptions

DRAWS = 20_000


@pytest.fixture
def iterates(monkeypatch):
    recorded, collect = [], Swag.collect

    def recording(model, theta, index):
        recorded.append(theta.clone())
        collect(model, theta, index)

    monkeypatch.setattr(Swag, "collect", recording)
    return recorded


def explore(model, task="classification", **budget):
    data = training_data(task, rows=32, dtype=torch.float64)
    model.likelihood.adapt(data.train.y)
    session = Session(data, Training(**{"steps": 1, "batch_size": 32} | budget), seed=0)
    model.explore(session)
    return session


@torch.no_grad()
def test_draws_have_the_stated_covariance():
    model, source = scrambled("swag", hidden=(1,), rank=3), noise(1)
    model.variance.copy_(source.uniform(len(model.mean)) + 0.1)
    model.deviations.copy_(source.normal(*model.deviations.shape))
    covariance = (model.variance.diag() + model.deviations.T @ model.deviations / (3 - 1)) / 2
    assert_moments(model.draw_weights(DRAWS, noise()), model.mean, covariance)


def test_the_moments_are_those_of_the_iterates(iterates):
    model = scrambled("swag", iterates=7, rank=3)
    explore(model, batch_size=8)
    thetas = torch.stack(iterates)
    deviations = thetas - thetas.cumsum(0) / torch.arange(1, 8).unsqueeze(1)
    torch.testing.assert_close(model.mean, thetas.mean(0))
    torch.testing.assert_close(model.variance, thetas.var(0, correction=0), rtol=1e-7, atol=0)
    torch.testing.assert_close(model.deviations, deviations[[6, 4, 5]])


def test_a_variance_far_below_the_weights_survives_single_precision():
    model = scrambled("swag").float()
    thetas = (1 + 1e-4 * noise().normal(30, len(model.mean))).float()
    for index, theta in enumerate(thetas):
        model.collect(theta, index)
    torch.testing.assert_close(model.variance, thetas.var(0, correction=0), rtol=0.01, atol=0)


def test_the_iterates_are_evenly_spaced_steps_of_sgd_with_momentum(iterates):
    model = scrambled("swag", iterates=3, rank=2, sgd_share=0.5, weight_decay=0.1, step_size=0.1)
    theta = model.mean.detach().clone().requires_grad_()
    session = explore(model, steps=12)

    velocity, expected = 0, []
    for _ in range(6):
        loss = model.nll(session.data.train, theta) + 0.1 * theta.square().sum() / 2
        velocity = 0.9 * velocity + torch.autograd.grad(loss, theta)[0]
        theta = theta - session.history[-1]["rate"] * velocity
        expected.append(theta)
    torch.testing.assert_close(iterates, expected[1::2])


def test_the_sharpness_is_the_hessians_spectral_norm(monkeypatch):
    monkeypatch.setattr(swag, "POWER_ITERATIONS", 50)
    model, batch = scrambled("swag"), examples(rows=20, dtype=torch.float64)
    exact = torch.linalg.matrix_norm(hessian(lambda at: model.nll(batch, at), model.mean), 2)
    assert model.sharpness(batch, noise()) == pytest.approx(exact.item(), rel=1e-3)


def test_sgd_slows_in_proportion_to_a_small_noise_variance_and_stays_stable():
    def run(std):
        model = scrambled("swag", "regression", iterates=20)
        model.likelihood.log_std.data.fill_(std).log_()
        return explore(model, "regression").history

    wide, narrow = run(0.1), run(0.001)
    assert narrow[0]["rate"] == pytest.approx(1e-4 * wide[0]["rate"], rel=1e-3)
    assert max(record["loss"] for record in narrow) == narrow[0]["loss"]


def test_a_steep_gradient_is_clipped(iterates):
    model = scrambled("swag", "regression", iterates=2, rank=2, weight_decay=0)
    model.likelihood.log_std.data.fill_(-5)
    start = model.mean.detach().clone()
    rate = explore(model, "regression").history[0]["rate"]
    assert (iterates[0] - start).square().sum().item() / rate == pytest.approx(swag.MAX_GAIN)


def test_early_stopping_keeps_the_best_posterior_of_full_rank(iterates, monkeypatch):
    scores = iter([2.0, 1.0, 3.0, 3.0])
    monkeypatch.setattr(stopping, "validation_nll", lambda *_: next(scores))
    model = scrambled("swag", rank=3)
    explore(model, patience=2)
    assert len(iterates) == 6
    torch.testing.assert_close(model.mean, torch.stack(iterates[:4]).mean(0))


def test_the_shortest_budget_still_gives_a_spread():
    model = fit(recipe("swag", steps=1), shape(), training_data(), seed=0).model
    assert model.variance.min() > 0


def test_a_rank_above_the_number_of_iterates_is_refused():
    with pytest.raises(ValidationError, match=r"rank \(20\) must not exceed iterates \(5\)"):
        SwagOptions(iterates=5)
