"""The CPU's kernels against autograd through the same model, under the same noise."""

import numpy as np
import pytest
import torch

from tiny_models import examples, scrambled
from uqflow.learning.training.noise import Noise
from uqflow.methods import cdn, mnf
from uqflow.methods.kernels.bridge import Kernel
from uqflow.methods.kernels.hyper_layer import exp

BATCH = examples(rows=11)
HIDDEN = (19, 9)
"""Wide enough that the compiled loops run both their vector part and their remainder."""


def small(method, **options):
    model = scrambled(method, hidden=HIDDEN, **options).float()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter /= 2
    return model


def assert_twins_agree(module, model, loss_of, monkeypatch):
    def loss_and_gradients():
        loss = loss_of(Noise(0))
        return loss, *torch.autograd.grad(loss, model.parameters())

    calls, apply = [], Kernel.apply
    monkeypatch.setattr(Kernel, "apply", lambda *given: calls.append(1) or apply(*given))
    by_kernel = loss_and_gradients()
    monkeypatch.setattr(module, "suits_kernels", lambda tensor: False)
    by_autograd = loss_and_gradients()
    assert len(calls) == len(model.layers)
    # A narrow flow's one mask may keep every entry, which leaves a step without a gradient.
    assert sum(slow.any() for slow in by_autograd) > 0.9 * len(by_autograd)
    for fast, slow in zip(by_kernel, by_autograd, strict=True):
        torch.testing.assert_close(fast, slow, rtol=1e-4, atol=1e-5 * slow.abs().max().item())


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("kl_weight", [1e-9, 0.1])
@pytest.mark.parametrize("cap", [20.0, 0.1], ids=["free", "capped"])
def test_the_cdn(samples, kl_weight, cap, monkeypatch):
    monkeypatch.setattr(cdn, "MAX_LOG_VARIANCE", cap)
    model = small("cdn", samples=samples, kl_weight=kl_weight, hyper_hidden=10)
    assert_twins_agree(cdn, model, lambda noise: model.loss(BATCH, noise), monkeypatch)


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("penalty_weight", [1e-9, 0.1])
@pytest.mark.parametrize("max_std", [10.0, 1.0], ids=["free", "capped"])
def test_mnf(samples, penalty_weight, max_std, monkeypatch):
    model = small("mnf", samples=samples, max_std=max_std, q_hidden=5, r_hidden=10, flow_steps=3)
    assert_twins_agree(
        mnf, model, lambda noise: model.loss(BATCH, penalty_weight, noise), monkeypatch
    )


def test_the_vectorising_exp_is_numpys_and_keeps_a_nan():
    x = np.linspace(-87, 20, 1001, dtype=np.float32)
    np.testing.assert_allclose([exp(each) for each in x], np.exp(x.astype(float)), rtol=1e-6)
    assert 0 < exp(np.float32(-np.inf)) < 1e-37
    assert np.isnan(exp(np.float32(np.nan)))


def test_a_second_backward_pass_is_refused():
    model = small("cdn")
    loss = model.loss(BATCH, Noise(0))
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="only once"):
        loss.backward()
