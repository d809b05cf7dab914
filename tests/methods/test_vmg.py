import math

import pytest
import torch
from torch.distributions import MultivariateNormal, kl_divergence

from laws import assert_same_law
from tiny_models import examples, noise, scrambled

DRAWS = 10_000
BATCH = examples(rows=3, dtype=torch.float64)
ROW = BATCH.x[:1]


def weight_law(layer):
    covariance = torch.kron(layer.log_a.exp().diag(), layer.log_b.exp().diag())
    return MultivariateNormal(layer.mean.flatten(), covariance)


def explicit_outputs(model, x, source):
    """One draw for each row of x, through a weight matrix of its own."""
    h = x
    for depth, layer in enumerate(model.layers):
        law = weight_law(layer)
        flat = law.mean + source.normal(len(x), len(law.mean)) @ law.scale_tril.T
        weights = flat.unflatten(1, layer.mean.shape)
        h = ((h.tanh() if depth else h).unsqueeze(-1) * weights[:, :-1]).sum(1) + weights[:, -1]
    return h


@pytest.mark.parametrize("for_training", [False, True])
@torch.no_grad()
def test_outputs_have_the_law_of_explicit_weights(for_training):
    model = scrambled("vmg")
    assert_same_law(
        model.draw(ROW, DRAWS, noise(), for_training),
        explicit_outputs(model, ROW.expand(DRAWS, -1), noise(1)),
    )


@pytest.mark.parametrize("samples", [1, 3])
def test_the_input_gradient_has_the_law_of_explicit_weights(samples):
    model = scrambled("vmg")
    x = ROW.repeat(DRAWS // 2, 1).requires_grad_()
    direct = model.draw(x, samples, noise())
    explicit = torch.stack([explicit_outputs(model, x, noise(1 + s)) for s in range(samples)])
    assert_same_law(
        *(torch.autograd.grad(z.log_softmax(-1)[..., 0].sum(), x)[0] for z in (direct, explicit))
    )


def test_the_loss_is_the_mean_nll_plus_lambda_times_the_kl_over_n():
    model = scrambled("vmg", kl_weight=0.3)
    kl = 0
    for law in map(weight_law, model.layers):
        prior = MultivariateNormal(torch.zeros_like(law.mean), torch.eye(len(law.mean)).double())
        kl += kl_divergence(law, prior)
    with torch.no_grad():
        nll = torch.nn.functional.cross_entropy(model.draw(BATCH.x, 1, noise())[0], BATCH.y)
    torch.testing.assert_close(model.loss(BATCH, math.inf, noise()), nll)
    torch.testing.assert_close(model.loss(BATCH, 40, noise()), nll + 0.3 * kl / 40)
