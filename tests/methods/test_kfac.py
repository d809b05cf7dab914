"""Noisy K-FAC against dense algebra. Flattened by rows, a layer's Fisher matrix is A (x) G."""

import math

import pytest
import torch
from torch.nn import functional

from laws import assert_moments
from tiny_models import examples, noise, recipe, scrambled, shape, training_data
from uqflow.learning.layers import run_stacked
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.session import Batch, Diverged
from uqflow.methods import kfac

BATCH = examples(rows=6, dtype=torch.float64)
SIZE, RATE = 50, 0.1
LAMBDA, ETA, GAMMA = 2.0, 0.5, 0.01
GAMMA_IN = LAMBDA / (SIZE * ETA)


def with_random_factors(**options):
    """Its factors have been inverted once, by `update`, and will not change again."""
    settings = {"kl_weight": LAMBDA, "prior_variance": ETA, "damping": GAMMA} | options
    model = scrambled("kfac", hidden=(2,), factor_interval=10**6, inverse_interval=2, **settings)
    source = noise(1)
    for layer in model.layers:
        # Factors of unlike scale, so that pi is far from 1.
        for factor, scale in ((layer.a, 1.0), (layer.g, 0.05)):
            root = source.normal(*factor.shape)
            factor.copy_(scale * root @ root.T)
    model.update(BATCH, 1, SIZE, RATE, source)
    return model


def damped_fisher(layer, gamma):
    rows, columns = layer.mean.shape
    pi = math.sqrt((layer.a.trace() / rows) / (layer.g.trace() / columns))
    return torch.kron(
        layer.a + pi * math.sqrt(gamma) * torch.eye(rows).double(),
        layer.g + math.sqrt(gamma) / pi * torch.eye(columns).double(),
    )


def forward(x, first, second):
    return (x @ first[:-1] + first[-1]).tanh() @ second[:-1] + second[-1]


def test_weights_are_drawn_with_the_inverse_fisher_as_their_covariance():
    for layer in with_random_factors().layers:
        covariance = LAMBDA / SIZE * damped_fisher(layer, GAMMA_IN).inverse()
        assert_moments(layer.draw_weights(20_000, noise()), layer.mean, covariance)


def test_there_is_no_weight_noise_before_the_first_inversion():
    model = scrambled("kfac")
    expected = forward(BATCH.x, *(layer.mean for layer in model.layers))
    torch.testing.assert_close(model.draw(BATCH.x, 2, noise()), expected.expand(2, -1, -1))


@pytest.mark.parametrize(
    ("options", "step", "kappa"),
    [
        pytest.param({"kl_clip": 1e6}, 2, math.inf, id="unclipped"),
        pytest.param({}, 2, 1e-3, id="clipped"),
        pytest.param({}, 780, 1e-3 * 0.95**2, id="clip-decayed-twice"),
        pytest.param({"damping": None}, 2, 1e-3, id="damped-by-the-prior-alone"),
        pytest.param({"samples": 3}, 2, 1e-3, id="three-draws"),
    ],
)
def test_a_step_follows_the_dense_natural_gradient(options, step, kappa):
    model = with_random_factors(**options)
    layers, source = model.layers, noise()
    draws = [layer.draw_weights(model.options.samples, source).requires_grad_() for layer in layers]
    objectives = [
        functional.cross_entropy(forward(BATCH.x, *weights), BATCH.y)
        + GAMMA_IN / 2 * sum(weight.square().sum() for weight in weights)
        for weights in zip(*draws, strict=True)
    ]
    gradients = torch.autograd.grad(torch.stack(objectives).mean(), draws)
    gradient = torch.cat([part.sum(0).flatten() for part in gradients])

    def flat(name):
        return torch.cat([getattr(layer, name).flatten() for layer in layers])

    gamma = model.options.damping or GAMMA_IN
    fisher = torch.block_diag(*(damped_fisher(layer, gamma) for layer in layers))
    natural = torch.linalg.solve(fisher, gradient)
    nu = min(1.0, math.sqrt(kappa / (RATE**2 * gradient @ natural)))
    assert (nu < 1) == math.isfinite(kappa)
    expected = flat("mean") - RATE * (0.9 * flat("velocity") + nu * natural)

    model.update(BATCH, step, SIZE, RATE, noise())
    torch.testing.assert_close(flat("mean"), expected)


def test_the_factors_move_towards_the_fisher_under_the_models_own_labels():
    model = scrambled("kfac", factor_rate=0.75)
    first, second = model.layers
    h = torch.cat([BATCH.x[0], torch.ones(1)])
    hidden = (h @ first.mean).tanh()
    h_second = torch.cat([hidden, torch.ones(1)])
    p = (h_second @ second.mean).softmax(0)
    fisher = p.diag() - p.outer(p)
    jacobian = (1 - hidden**2).unsqueeze(1) * second.mean[:-1]

    # The data's labels are all one class, so a Fisher matrix taken from them would have rank one.
    rows = 40_000
    batch = Batch(BATCH.x[:1].expand(rows, -1), torch.zeros(rows, dtype=torch.long))
    model.update(batch, 0, SIZE, RATE, noise())

    def moved_to(target):
        return 0.25 * torch.eye(len(target)) + 0.75 * target

    torch.testing.assert_close(first.a, moved_to(h.outer(h)))
    torch.testing.assert_close(second.a, moved_to(h_second.outer(h_second)))
    torch.testing.assert_close(second.g, moved_to(fisher), atol=0.006, rtol=0)
    torch.testing.assert_close(
        first.g, moved_to(jacobian @ fisher @ jacobian.T), atol=0.006, rtol=0
    )


def test_a_relu_network_under_gaussian_noise_steps_along_autograds_gradient():
    options = {"samples": 2, "factor_rate": 1, "kl_clip": 1e9, "prior_variance": 1e12}
    model = build(recipe("kfac", options, (4, 3), "relu"), shape("regression")).double()
    x, y = examples("regression", 4000, dtype=torch.float64)
    model.likelihood.adapt(y)
    model.likelihood.log_std.data.fill_(math.log(2))
    means = [layer.mean.clone().requires_grad_() for layer in model.layers]
    outputs = run_stacked(x, [mean[None] for mean in means], torch.nn.ReLU())
    nll = -model.likelihood.log_prob(outputs, y).mean()
    expected = torch.autograd.grad(nll, means)

    torch.testing.assert_close(model.update(Batch(x, y), 0, SIZE, RATE, noise()), nll)
    # Before the first inversion the inverses are identities.
    torch.testing.assert_close([layer.velocity for layer in model.layers], expected)
    assert model.layers[-1].g.item() == pytest.approx(1 / 2**2, rel=0.08)


def test_a_full_step_takes_the_noise_to_its_conjugate_posterior():
    model = scrambled("kfac", "regression")
    batch = examples("regression", SIZE, dtype=torch.float64)
    model.likelihood.adapt(batch.y)
    standardised = (batch.y - batch.y.mean()) / batch.y.std(correction=0)
    errors = forward(batch.x, *(layer.mean for layer in model.layers))[:, 0] - standardised
    posterior = torch.distributions.Gamma(6 + SIZE / 2, 6 + errors.square().sum() / 2)
    model.update(batch, 0, SIZE, 1.0, noise())
    torch.testing.assert_close((-2 * model.likelihood.log_std).exp(), posterior.mean)


def test_a_factor_that_cannot_be_inverted_is_reported_as_divergence():
    data = training_data()
    data.train.x[:] = math.inf
    with pytest.raises(Diverged, match="at step 1: a Kronecker factor's inverse"):
        fit(recipe("kfac", {"inverse_interval": 1}), shape(), data, seed=0)


def test_drawing_in_bands_gives_the_weights_of_one_dense_product(monkeypatch):
    layer = kfac.KroneckerLayer(6, 2).double()
    layer.update_factors(noise(1).normal(20, 7), noise(2).normal(20, 2), 0.5)
    layer.invert(0.1, 0.1, 1.0)
    dense = layer.draw_weights(3, noise())
    monkeypatch.setattr(kfac, "BAND", 3)
    torch.testing.assert_close(layer.draw_weights(3, noise()), dense)


def test_drawing_outputs_gives_those_of_the_drawn_weights():
    model, source = scrambled("kfac", hidden=(6, 4)), noise(5)
    for layer in model.layers:
        layer.row_root.copy_(source.normal(*layer.row_root.shape).triu())
        layer.column_root.copy_(source.normal(*layer.column_root.shape).triu())
    x = source.normal(2, 3)
    by_weights = model.draw(x.clone().requires_grad_(), 5, noise())
    torch.testing.assert_close(model.draw(x, 5, noise()), by_weights)
