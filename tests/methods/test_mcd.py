import itertools

import pytest
import torch
from scipy import stats

from laws import MIN_P_VALUE
from tiny_models import examples, fingerprint, noise, recipe, scrambled, shape, training_data
from uqflow.learning.training.fit import fit

DRAWS = 5000
ROW = examples(rows=1, dtype=torch.float64).x


@torch.no_grad()
def test_each_hidden_unit_is_dropped_independently_and_the_rest_are_rescaled():
    model = scrambled("mcd", hidden=(2, 2), dropout=0.3)
    first, second, last = model.layers
    masks = torch.tensor(list(itertools.product([0.0, 1.0], repeat=4)), dtype=torch.float64)
    hidden = second(first(ROW).tanh() * masks[:, :2] / 0.7)
    outcomes = last(hidden.tanh() * masks[:, 2:] / 0.7)
    chances = (0.7 * masks + 0.3 * (1 - masks)).prod(1)
    # Once the second layer is all dropped, the first one's mask leaves no trace.
    outcomes, group = outcomes.unique(dim=0, return_inverse=True)

    distance, drawn = torch.cdist(model.draw(ROW, DRAWS, noise())[:, 0], outcomes).min(1)
    assert distance.max() < 1e-6
    test = stats.chisquare(drawn.bincount(), DRAWS * group.bincount(chances))
    assert test.pvalue > MIN_P_VALUE


@pytest.mark.parametrize("shared", [False, True])
def test_rows_have_masks_of_their_own_unless_the_noise_is_shared(shared):
    outputs = scrambled("mcd").draw(ROW.repeat(2, 1), 50, noise(shared_by_rows=shared))
    assert torch.allclose(outputs[:, 0], outputs[:, 1]) == shared


def test_the_default_weight_decay_is_that_of_a_standard_normal_prior():
    def trained(decay):
        settings = recipe("mcd", {"weight_decay": decay}, steps=3)
        return fingerprint(fit(settings, shape(), training_data(rows=50), seed=0))

    assert trained(None) == trained(1 / 50) != trained(0)
