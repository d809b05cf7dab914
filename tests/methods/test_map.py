import pytest
import torch

from tiny_models import examples, noise, recipe, scrambled, shape, training_data
from uqflow.learning.training.fit import fit

ROWS = 20


def test_there_is_one_draw_however_many_are_asked_for():
    model, x = scrambled("map"), examples(rows=5, dtype=torch.float64).x
    assert torch.equal(model.draw(x, 7, noise()), model.layers(x).unsqueeze(0))


@pytest.mark.parametrize(("weight_decay", "prior_precision"), [(None, 1.0), (0.2, 0.2 * ROWS)])
def test_training_ends_at_a_mode_of_the_posterior(weight_decay, prior_precision):
    data = training_data(rows=ROWS, dtype=torch.float64)
    settings = recipe("map", {"weight_decay": weight_decay}, steps=400, learning_rate=0.03)
    model = fit(settings, shape(), data, seed=0).model

    weights = list(model.parameters())
    log_likelihood = model.likelihood.log_prob(model.layers(data.train.x), data.train.y).sum()
    for weight, score in zip(weights, torch.autograd.grad(log_likelihood, weights), strict=True):
        torch.testing.assert_close(score, prior_precision * weight, rtol=0, atol=0.02)
