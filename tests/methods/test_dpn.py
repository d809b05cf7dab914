from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import special, stats

from laws import MIN_P_VALUE, assert_mean
from tiny_models import examples, noise, recipe, scrambled, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.learning.training.fit import build, fit

BATCH = examples(rows=3, dtype=torch.float64)


def with_logits(*logits):
    model = scrambled("dpn")
    model.logits[-1].weight.data.zero_()
    model.logits[-1].bias.data = torch.tensor(logits, dtype=torch.float64)
    return model


def dirichlet_kl(target, alpha):
    """-H(target) - E log Dir(p | alpha), with SciPy's entropy."""
    mean_log_p = special.digamma(target) - special.digamma(target.sum())
    log_beta = special.gammaln(alpha).sum() - special.gammaln(alpha.sum())
    return -stats.dirichlet(target).entropy() + log_beta - (alpha - 1) @ mean_log_p


@torch.no_grad()
def test_the_loss_pulls_data_to_a_sharp_dirichlet_and_auxiliary_inputs_to_a_flat_one():
    model = scrambled("dpn", concentration=200, smoothing=0.02)
    auxiliary = noise().normal(5, 3)
    targets = 200 * ((1 - 3 * 0.02) * np.eye(3)[BATCH.y] + 0.02)
    inside = map(dirichlet_kl, targets, model.logits(BATCH.x).exp().numpy())
    outside = map(dirichlet_kl, np.ones((5, 3)), model.logits(auxiliary).exp().numpy())
    expected = np.mean(list(inside)) + np.mean(list(outside))
    assert model.loss(BATCH, auxiliary).item() == pytest.approx(expected)


@torch.no_grad()
def test_the_softmax_of_a_draw_is_a_draw_from_the_dirichlet():
    alpha = np.array([0.3, 1.0, 6.0])
    model = with_logits(*np.log(alpha))
    probs = model.draw(BATCH.x[:1], 5000, noise())[:, 0].softmax(-1)
    for marginal, share in zip(probs.T, alpha, strict=True):
        law = stats.beta(share, alpha.sum() - share)
        assert stats.kstest(marginal, law.cdf).pvalue > MIN_P_VALUE
    np.testing.assert_allclose(model.exact_log_probs(BATCH.x[:1])[0].exp(), alpha / alpha.sum())


@pytest.mark.parametrize("shift", [-20.0, 1000.0], ids=["tiny-alphas", "huge-alphas"])
@torch.no_grad()
def test_extreme_concentrations_keep_the_loss_finite_and_the_mean_right(shift):
    logits = torch.tensor([0.0, 1.0, 2.0], dtype=torch.float64)
    model = with_logits(*(logits + shift).tolist())
    assert model.loss(BATCH, BATCH.x).isfinite()
    probs = model.draw(BATCH.x[:1], 5000, noise())[:, 0].softmax(-1)
    assert_mean(probs, logits.softmax(0))


def test_training_without_auxiliary_inputs_is_refused():
    data = replace(training_data(), auxiliary=None)
    with pytest.raises(UqflowError, match=r"Set dataset\.auxiliary"):
        fit(recipe("dpn"), shape(), data, seed=0)


def test_smoothing_that_leaves_the_true_class_no_lead_is_refused():
    with pytest.raises(UqflowError, match=r"Set it below 0\.333"):
        build(recipe("dpn", {"smoothing": 0.4}), shape())
