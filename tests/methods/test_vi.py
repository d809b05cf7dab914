import math

import torch
from torch.distributions import Normal, kl_divergence

from laws import STANDARD_ERRORS, assert_same_law
from tiny_models import examples, noise, scrambled
from uqflow.learning.training.session import Batch

DRAWS = 20_000
BATCH = examples(rows=1, dtype=torch.float64)


def explicit_outputs(model, source):
    h = BATCH.x.expand(DRAWS, -1)
    for depth, (mean, log_std) in enumerate(zip(model.means, model.log_stds, strict=True)):
        weights = mean + log_std.exp() * source.normal(DRAWS, *mean.shape)
        h = ((h.tanh() if depth else h).unsqueeze(-1) * weights[:, :-1]).sum(1) + weights[:, -1]
    return h


@torch.no_grad()
def test_outputs_have_the_law_of_independent_gaussian_weights():
    model = scrambled("vi")
    assert_same_law(model.draw(BATCH.x, DRAWS, noise()), explicit_outputs(model, noise(1)))


@torch.no_grad()
def test_drawing_outputs_directly_keeps_the_expected_nll():
    model = scrambled("vi", samples=DRAWS // 2)
    for log_std in model.log_stds:
        log_std += 1  # Near 1, a standard deviation would pass for its square.
    nll = -explicit_outputs(model, noise(1)).log_softmax(-1)[:, BATCH.y]
    twice = Batch(BATCH.x.repeat(2, 1), BATCH.y.repeat(2))
    error = nll.std() * math.sqrt(2 / DRAWS)
    assert abs(model.loss(twice, math.inf, noise()) - nll.mean()) < STANDARD_ERRORS * error


def test_the_penalty_is_lambda_times_the_kl_to_the_prior_over_n():
    model = scrambled("vi", prior_std=0.25, kl_weight=0.3)
    kl = sum(
        kl_divergence(Normal(mean, log_std.exp()), Normal(0.0, 0.25)).sum()
        for mean, log_std in zip(model.means, model.log_stds, strict=True)
    )
    penalty = model.loss(BATCH, 40, noise()) - model.loss(BATCH, math.inf, noise())
    torch.testing.assert_close(penalty, 0.3 * kl / 40)
