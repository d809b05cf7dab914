"""The CDN draws outputs directly. It is held to the twin that draws every weight matrix."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import entropy
from torch.distributions import Normal, kl_divergence

from laws import assert_mean, assert_moments, assert_same_law
from tiny_models import INPUTS, examples, noise, recipe, scrambled, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Shape
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch
from uqflow.methods.cdn import MAX_LOG_VARIANCE

EXPLICIT = "cdn_explicit:ExplicitCompoundDensityNetwork"
DRAWS = 10_000
BATCH = examples(rows=3, dtype=torch.float64)
ROW = BATCH.x[:1]


def twins(**options):
    return scrambled("cdn", **options), scrambled(EXPLICIT, **options)


def weight_law(layer, h):
    """MN(diag(d) V, diag a, diag b), whose entries are independent."""
    d, log_a, log_b = layer.heads(h)
    variance = log_a.exp().unsqueeze(-1) * log_b.exp().unsqueeze(-2)
    return Normal(d.unsqueeze(-1) * layer.v, variance.sqrt())


@pytest.mark.parametrize("method", ["cdn", EXPLICIT], ids=["direct", "explicit"])
@torch.no_grad()
def test_a_layers_outputs_have_the_law_of_matrix_normal_weights(method):
    layer = scrambled(method).layers[0]
    weights = weight_law(layer, BATCH.x)
    h = torch.cat([BATCH.x, torch.ones(len(BATCH.x), 1)], 1).unsqueeze(-1)
    mean = (h * weights.mean).sum(1)
    # Diagonal across examples too: each has a weight matrix of its own.
    covariance = (h**2 * weights.variance).sum(1).flatten().diag()
    assert_moments(layer.draw(BATCH.x, DRAWS, noise()), mean, covariance)
    assert_moments(layer.draw_with_kl(BATCH.x, DRAWS, noise())[0], mean, covariance)


@pytest.mark.parametrize("method", ["cdn", EXPLICIT], ids=["direct", "explicit"])
def test_a_layers_kl_and_its_gradient_match_torch_distributions(method):
    layer = scrambled(method).layers[0]
    x = BATCH.x.clone().requires_grad_()
    kl = layer.draw_with_kl(x, 1, noise())[1]
    expected = kl_divergence(weight_law(layer, x), Normal(0.0, 1.0)).sum((1, 2))
    torch.testing.assert_close(kl, expected)
    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(kl.sum(), inputs), torch.autograd.grad(expected.sum(), inputs)
    )


@torch.no_grad()
def test_the_networks_outputs_have_the_law_of_explicit_weights():
    model = scrambled("cdn", hidden=(4, 3))
    h = ROW.expand(DRAWS, -1)
    for depth, layer in enumerate(model.layers):
        h = h.tanh() if depth else h
        law = weight_law(layer, h)
        weights = law.mean + law.stddev * noise(depth + 1).normal(*law.mean.shape)
        h = (h.unsqueeze(-1) * weights[:, :-1]).sum(1) + weights[:, -1]
    assert_same_law(model.draw(ROW, DRAWS, noise()), h)


@torch.no_grad()
def test_the_imbalance_is_that_of_explicit_first_weights_from_the_prior():
    model = scrambled("cdn", hidden=(4, 3))
    x = 3 * ROW.expand(10 * DRAWS, -1)
    weights = noise(1).normal(len(x), INPUTS + 1, 4)
    h = (x.unsqueeze(-1) * weights[:, :-1]).sum(1) + weights[:, -1]
    for depth, layer in enumerate(scrambled(EXPLICIT, hidden=(4, 3)).layers[1:]):
        h = layer.draw(h.tanh(), 1, noise(depth + 2))[0]
    shares = h.softmax(-1).mean(0).numpy()
    assert model.log_shares_under_prior(x, noise()).exp() == pytest.approx(shares, abs=0.008)
    expected = entropy(shares, np.ones_like(shares))
    assert model.imbalance(x, noise()).item() == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "autograd"])
def test_balance_evens_out_the_classes_under_the_prior(dtype):
    def imbalance(balance):
        settings = recipe("cdn", {"balance": balance}, (8,), "relu", steps=300)
        model = fit(settings, shape(), training_data(dtype=dtype), seed=0).model
        return model.imbalance(examples(rows=DRAWS, dtype=dtype).x, Noise(0, dtype=dtype)).item()

    assert imbalance(1) < imbalance(0) / 5


def test_a_capped_variance_has_the_twins_kl_and_gets_no_gradient():
    results = []
    for model in twins():
        layer = model.layers[0]
        with torch.no_grad():
            layer.log_a.bias[0] = layer.log_b.bias[0] = 10 * MAX_LOG_VARIANCE
        kl = layer.draw_with_kl(ROW, 1, noise())[1]
        results.append((kl, *torch.autograd.grad(kl, [layer.log_a.bias, layer.log_b.bias])))
    torch.testing.assert_close(*results)
    _, to_log_a, to_log_b = results[0]
    assert to_log_a[0] == to_log_b[0] == 0


@pytest.mark.parametrize("objective", ["ml", "vib"])
def test_the_loss_and_its_gradient_have_the_twins_expectation(objective):
    batch = Batch(BATCH.x.repeat(20, 1), BATCH.y.repeat(20))

    def loss_and_gradient(model, source):
        loss = model.loss(batch, source)
        parts = (loss, *torch.autograd.grad(loss, model.parameters()))
        return torch.cat([part.detach().flatten() for part in parts])

    direct, explicit = twins(objective=objective, samples=3, kl_weight=0.01, hyper_hidden=2)
    source = noise()
    differences = [
        loss_and_gradient(direct, source) - loss_and_gradient(explicit, source) for _ in range(100)
    ]
    assert_mean(torch.stack(differences), 0.0)


@pytest.mark.parametrize(
    ("objective", "score"),
    [("ml", lambda p: p.mean(0).log()), ("vib", lambda p: p.log().mean(0))],
    ids=["ml-is-log-mean", "vib-is-mean-log"],
)
def test_the_objectives_differ_in_where_they_average(objective, score):
    model = scrambled("cdn", objective=objective, samples=5, kl_weight=0, hyper_hidden=2)
    with torch.no_grad():
        probs = model.draw(BATCH.x, 5, noise()).softmax(-1)[:, range(len(BATCH.y)), BATCH.y]
    torch.testing.assert_close(model.loss(BATCH, noise()), -score(probs).mean())


@torch.no_grad()
def test_the_penalty_is_lambda_times_every_layers_kl_averaged_over_samples_and_examples():
    plain, penalised = (scrambled("cdn", samples=5, kl_weight=weight) for weight in (0, 0.3))
    first, second = plain.layers
    hidden = first.draw(BATCH.x, 5, noise()).tanh()
    kl = sum(
        kl_divergence(weight_law(layer, h), Normal(0.0, 1.0)).sum((-2, -1)).mean()
        for layer, h in ((first, BATCH.x), (second, hidden))
    )
    difference = penalised.loss(BATCH, noise()) - plain.loss(BATCH, noise())
    torch.testing.assert_close(difference, 0.3 * kl)


@pytest.mark.parametrize("samples", [1, 3])
def test_the_input_gradient_has_the_law_of_explicit_weights(samples):
    def gradients(model, seed):
        x = ROW.repeat(DRAWS // 2, 1).requires_grad_()
        outputs = model.draw(x, samples, noise(seed))
        return torch.autograd.grad(outputs.log_softmax(-1)[..., 0].sum(), x)[0]

    direct, explicit = twins(hyper_hidden=2)
    assert_same_law(gradients(direct, 0), gradients(explicit, 1))


@pytest.mark.parametrize(
    ("small_start", "small", "large"),
    [("hypernetwork", "trunk.weight", "v"), ("mean", "v", "trunk.weight")],
)
def test_the_authors_two_starts_make_opposite_weights_small(small_start, small, large):
    layer = build(recipe("cdn", {"small_start": small_start}), shape()).layers[0]
    assert layer.get_parameter(small).abs().max() <= 1e-4
    assert layer.get_parameter(large).abs().max() > 0.1


@pytest.fixture
def image_model():
    """The paper's size in single precision, with hypernetworks that respond to their input."""
    images = Shape(task="classification", inputs=784, classes=10)
    model = build(recipe("cdn", {"small_start": "mean"}, (100,), "relu"), images)
    with torch.no_grad():
        for layer in model.layers:
            layer.v.copy_(noise().normal(*layer.v.shape))
    return model


@pytest.mark.parametrize("scale", [1000, 10_000])
def test_probabilities_stay_finite_on_huge_inputs(image_model, scale):
    x = scale * noise().uniform(8, 784).float()
    assert image_model.layers[0].heads(x)[1].max() > math.log(torch.finfo(x.dtype).max)
    probs = np.exp(predict(image_model, x, None, draws=10, seed=0)["log_probs"])
    np.testing.assert_allclose(probs.sum(1), 1)


def test_inputs_past_the_stated_range_are_refused():
    x = torch.full((1, INPUTS), -2e4, dtype=torch.float64)
    with pytest.raises(UqflowError, match=r"magnitude 2e\+04 .* range of \+-10000\. Scale"):
        predict(scrambled("cdn"), x, None, draws=2, seed=0)
