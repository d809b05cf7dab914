import pytest
import torch
from torch.distributions import Normal, kl_divergence

from laws import assert_same_law
from tiny_models import examples, noise, recipe, scrambled, shape, training_data
from uqflow.learning.training.backprop import Backprop
from uqflow.learning.training.fit import fit

DRAWS = 10_000
BATCH = examples(rows=3, dtype=torch.float64)
PRIOR = Normal(0.0, 1.0)


@pytest.fixture
def model():
    """Most of its sigmas lie above the cap of 0.5. Its second layer has planar flows."""
    return scrambled("mnf", hidden=(1,), q_hidden=3, r_hidden=3)


def slow_penalty(layer, rows, source):
    """The paper's bound term by term. The noise of the rows' outputs is drawn and left unused."""
    q0 = Normal(layer.m, (layer.log_v / 2).exp())
    z0 = q0.mean + q0.stddev * source.normal(rows + 1, len(layer.m))
    z, log_det_q = (each[-1] for each in layer.flow_q(z0, source))
    log_q = -q0.entropy().sum() - log_det_q
    source.normal(rows, len(layer.bias))

    weights = Normal(z.unsqueeze(1) * layer.mu, layer.log_sigma.exp())
    bias = Normal(layer.bias, (layer.bias_log_variance / 2).exp())
    kl = kl_divergence(weights, PRIOR).sum() + kl_divergence(bias, PRIOR).sum()

    c = layer.c.unsqueeze(1)
    mean, variance = (c * weights.mean).sum(0), (c**2 * weights.variance).sum(0)
    e = (mean + variance.sqrt() * source.normal(len(mean))).tanh().mean()
    z_r, log_det_r = layer.flow_r(z, source)
    r = Normal(layer.b1 * e, (layer.b2 * e).exp().rsqrt())
    return kl + log_q - (r.log_prob(z_r).sum() + log_det_r)


@pytest.mark.parametrize("hidden", [1, 4], ids=["planar", "masked"])
def test_the_penalty_and_its_gradient_match_the_bound_written_out(hidden):
    layer = scrambled("mnf", hidden=(hidden,), q_hidden=3, r_hidden=3).layers[1]
    _, penalty = layer.draw_with_penalty(noise(1).normal(2, hidden), 1, noise())
    expected = slow_penalty(layer, 2, noise())
    torch.testing.assert_close(penalty, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(value, layer.parameters()) for value in (penalty, expected))
    )


def explicit_outputs(layer, h, source):
    z0 = layer.m + (layer.log_v / 2).exp() * source.normal(len(h), len(layer.m))
    z, _ = layer.flow_q(z0, source)
    sigma = layer.log_sigma.exp().clamp_max(0.5)
    weights = z.unsqueeze(-1) * layer.mu + sigma * source.normal(len(h), *sigma.shape)
    bias_std = layer.bias_log_variance.exp().clamp_max(0.25).sqrt()
    bias = layer.bias + bias_std * source.normal(len(h), len(bias_std))
    return (h.unsqueeze(-1) * weights).sum(1) + bias


@torch.no_grad()
def test_training_draws_outputs_with_the_law_of_explicit_capped_weights():
    layer = scrambled("mnf", q_hidden=3).layers[0]
    x = BATCH.x[:1]
    assert_same_law(
        layer.draw_with_penalty(x, DRAWS, noise())[0],
        explicit_outputs(layer, x.expand(DRAWS, -1), noise(1)),
    )


@torch.no_grad()
def test_predictions_have_the_law_of_explicit_capped_weights(model):
    first, second = model.layers
    x, source = BATCH.x[:1], noise(1)
    hidden = explicit_outputs(first, x.expand(DRAWS, -1), source).tanh()
    assert_same_law(model.draw(x, DRAWS, noise()), explicit_outputs(second, hidden, source))


def test_the_loss_is_the_mean_nll_plus_every_layers_weighted_penalty(model):
    first, second = model.layers
    source = noise()
    hidden, _ = first.draw_with_penalty(BATCH.x, 1, source)
    (logits,), _ = second.draw_with_penalty(hidden.tanh(), 1, source)
    source = noise()
    penalty = slow_penalty(first, 3, source) + slow_penalty(second, 3, source)
    expected = torch.nn.functional.cross_entropy(logits, BATCH.y) + 0.3 * penalty
    torch.testing.assert_close(model.loss(BATCH, 0.3, noise()), expected)


def test_the_penalty_is_off_for_an_epoch_and_rises_to_lambda_over_n_in_half_the_run(monkeypatch):
    weights, loss = [], Backprop.loss

    def record(backprop, batch, penalty_weight):
        weights.append(penalty_weight)
        return loss(backprop, batch, penalty_weight)

    monkeypatch.setattr(Backprop, "loss", record)
    settings = recipe("mnf", {"kl_weight": 2}, steps=8, batch_size=32)
    fit(settings, shape(), training_data(rows=64), seed=0)
    assert [64 / 2 * weight for weight in weights] == [0, 0, 0, 0.25, 0.5, 0.75, 1, 1]
