"""The Bayesian CDN draws outputs directly. It is held to a twin that draws every weight."""

import math

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from laws import assert_same_law
from tiny_models import examples, noise, recipe, scrambled
from uqflow.learning.recipe import Shape
from uqflow.learning.training.fit import build
from uqflow.learning.training.noise import Noise
from uqflow.methods import cdn
from uqflow.methods.kernels import bayesian_hyper_layer

DRAWS = 10_000
BATCH = examples(rows=3, dtype=torch.float64)
ROW = BATCH.x[:1]


def small(**options):
    return scrambled("cdn_bayes", hyper_hidden=5, **options)


def matrix_normal(mean, log_a, log_b):
    return Normal(mean, ((log_a.unsqueeze(-1) + log_b.unsqueeze(-2)) / 2).exp())


def posterior(part):
    return matrix_normal(part.mean, part.log_a, part.log_b)


def through(h, law, source):
    """Each row of h through a weight matrix of its own."""
    weights = law.mean + law.stddev * source.normal(len(h), *law.mean.shape[-2:])
    return (h.unsqueeze(-1) * weights[:, :-1]).sum(1) + weights[:, -1]


def explicit_outputs(model, x, source):
    h = x
    for depth, layer in enumerate(model.layers):
        h = h.tanh() if depth else h
        hidden = through(h, posterior(layer.trunk), source).tanh()
        d, *logs = (
            through(hidden, posterior(head), source) for head in (layer.d, layer.log_a, layer.log_b)
        )
        logs = (each.clamp_max(cdn.MAX_LOG_VARIANCE) for each in logs)
        h = through(h, matrix_normal(d.unsqueeze(-1) * layer.v, *logs), source)
    return h


@pytest.mark.parametrize("for_training", [False, True])
@torch.no_grad()
def test_outputs_have_the_law_of_explicit_weights(for_training):
    model = small()
    assert_same_law(
        model.draw(ROW, DRAWS, noise(), for_training),
        explicit_outputs(model, ROW.expand(DRAWS, -1), noise(1)),
    )


@pytest.mark.parametrize(("block", "cap"), [(1, 20.0), (10**6, 0.1)], ids=["by row", "capped"])
@torch.no_grad()
def test_so_have_large_predictions_which_skip_inputs_of_zero(monkeypatch, block, cap):
    monkeypatch.setattr(bayesian_hyper_layer, "BLOCK", block)
    monkeypatch.setattr(cdn, "MAX_LOG_VARIANCE", cap)
    x = BATCH.x * torch.tensor([[0, 1, 1], [0, 2, 0], [0, 0, 0]])
    model = small().float()
    for layer in model.layers:
        monkeypatch.setattr(layer, "forward", None)
    drawn = model.draw(x.float(), DRAWS, Noise(0)).double()
    for index, row in enumerate(x):
        expected = explicit_outputs(small(), row.expand(DRAWS, -1), noise(1))
        assert_same_law(drawn[:, index], expected)


@pytest.mark.parametrize("samples", [1, 3])
def test_the_input_gradient_has_the_law_of_explicit_weights(samples):
    model = small()
    x = ROW.repeat(DRAWS // 2, 1).requires_grad_()
    direct = model.draw(x, samples, noise())
    explicit = torch.stack([explicit_outputs(model, x, noise(1 + s)) for s in range(samples)])
    assert_same_law(
        *(torch.autograd.grad(z.log_softmax(-1)[..., 0].sum(), x)[0] for z in (direct, explicit))
    )


def test_the_loss_is_the_mean_nll_plus_the_hypernetworks_kl_over_n():
    model = small()
    parts = [p for each in model.layers for p in (each.trunk, each.d, each.log_a, each.log_b)]
    kl = sum(kl_divergence(posterior(part), Normal(0.0, 1.0)).sum() for part in parts)
    outputs = model.draw(BATCH.x, 1, noise(), for_training=True)[0]
    nll = torch.nn.functional.cross_entropy(outputs, BATCH.y)
    torch.testing.assert_close(model.loss(BATCH, math.inf, noise()), nll)
    torch.testing.assert_close(model.loss(BATCH, 40, noise()), nll + kl / 40)


def test_it_starts_as_the_authors_script_does():
    images = Shape(task="classification", inputs=784, classes=10)
    first = build(recipe("cdn_bayes", hidden=(100,)), images).layers[0]
    assert (first.trunk.mean.shape, first.d.mean.shape) == ((785, 100), (101, 785))
    for weights in (first.v, first.trunk.mean, first.d.mean, first.log_b.mean):
        expected = torch.nn.init.kaiming_normal_(
            torch.empty_like(weights), generator=Noise(0).generator
        )
        assert weights.std().item() == pytest.approx(expected.std().item(), rel=0.05)
    assert {*first.d.log_a.tolist(), *first.trunk.log_b.tolist()} == {-3}
