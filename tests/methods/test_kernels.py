"""The CPU's kernels against autograd through the same model, under the same noise."""

import numpy as np
import pytest
import torch

from tiny_models import examples, fingerprint, recipe, shape
from uqflow.learning.kernels.loops import exp
from uqflow.learning.recipe import Shape
from uqflow.learning.training.backprop import suits_backprop
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, TrainingData
from uqflow.methods import cdn
from uqflow.methods.kernels import hyper_layer

HIDDEN = (19, 9)
"""Wide enough that the compiled loops run both their vector part and their remainder."""
PROBLEMS = {
    "classes": ("classification", "tanh", "learned", 3),
    "classes, ReLU": ("classification", "relu", "learned", 3),
    "learned noise": ("regression", "relu", "learned", 3),
    "noise by input": ("regression", "tanh", "input", 3),
    "one input, fixed noise": ("regression", "tanh", 2.0, 1),
}
each_problem = pytest.mark.parametrize("problem", PROBLEMS)


def small(method, problem="classes", **options):
    task, activation, variance, inputs = PROBLEMS[problem]
    x, y = examples(task, rows=11)
    sizes = Shape(**shape(task).model_dump() | {"inputs": inputs})
    model, source = build(recipe(method, options, HIDDEN, activation, variance), sizes), Noise(100)
    with torch.no_grad():
        model.likelihood.adapt(y)
        for name, parameter in model.named_parameters():
            parameter.copy_(source.normal(*parameter.shape) / 4)
            if name.endswith("trunk.bias"):
                parameter[1::3] = -50  # Units that no row activates.
    return model, Batch(x[:, :inputs], y)


def assert_close(fast, slow):
    # A single number is a sum of terms near 1, which may cancel.
    tolerance = 2e-5 * max(slow.abs().max().item(), 0 if slow.dim() else 0.01)
    torch.testing.assert_close(torch.as_tensor(fast), slow, rtol=1e-4, atol=tolerance)


def assert_twins_agree(model, by_hand, loss):
    gradients = torch.autograd.grad(loss, model.parameters())
    # A narrow flow's one mask may keep every entry, which leaves a step without a gradient.
    assert sum(slow.any() for slow in gradients) > 0.8 * len(gradients)
    for fast, slow in zip((by_hand.loss, *by_hand.gradients), (loss, *gradients), strict=True):
        assert_close(fast, slow)


@each_problem
@pytest.mark.parametrize(("samples", "objective"), [(1, "ml"), (3, "ml"), (3, "vib")])
@pytest.mark.parametrize("kl_weight", [1e-9, 0.1])
@pytest.mark.parametrize("cap", [20.0, 0.1], ids=["free", "capped"])
def test_the_cdn(problem, samples, objective, kl_weight, cap, monkeypatch):
    monkeypatch.setattr(cdn, "MAX_LOG_VARIANCE", cap)
    options = {"samples": samples, "objective": objective, "kl_weight": kl_weight}
    model, batch = small("cdn", problem, hyper_hidden=10, **options)
    by_hand = model.backprop(Noise(0)).loss(batch, kl_weight)
    assert_twins_agree(model, by_hand, model.loss(batch, Noise(0)))


@each_problem
@pytest.mark.parametrize("size", [10, 10**9])
@pytest.mark.parametrize("cap", [20.0, 0.1], ids=["free", "capped"])
def test_the_bayesian_cdn(problem, size, cap, monkeypatch):
    monkeypatch.setattr(cdn, "MAX_LOG_VARIANCE", cap)
    model, batch = small("cdn_bayes", problem, hyper_hidden=10)
    by_hand = model.backprop(Noise(0)).loss(batch, 1 / size)
    assert_twins_agree(model, by_hand, model.loss(batch, size, Noise(0)))


def test_the_cdn_with_a_term_that_autograd_adds():
    model, batch = small("cdn", hyper_hidden=10, kl_weight=0.1, balance=3)
    noise = Noise(0)
    by_hand = (
        model.backprop(noise).loss(batch, 0.1).plus(3 * model.imbalance(batch.x, noise), model)
    )
    assert_twins_agree(model, by_hand, model.loss(batch, Noise(0)))


@each_problem
@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("penalty_weight", [1e-9, 0.1])
@pytest.mark.parametrize("max_std", [10.0, 1.0], ids=["free", "capped"])
def test_mnf(problem, samples, penalty_weight, max_std):
    options = {"samples": samples, "max_std": max_std, "flow_steps": 3}
    model, batch = small("mnf", problem, q_hidden=5, r_hidden=10, **options)
    by_hand = model.backprop(Noise(0)).loss(batch, penalty_weight)
    assert_twins_agree(model, by_hand, model.loss(batch, penalty_weight, Noise(0)))


@each_problem
@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("size", [10, 10**9])
def test_vmg(problem, samples, size):
    model, batch = small("vmg", problem, samples=samples)
    by_hand = model.backprop(Noise(0)).loss(batch, 1 / size)
    assert_twins_agree(model, by_hand, model.loss(batch, size, Noise(0)))


@each_problem
@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("size", [10, 10**9])
def test_mean_field(problem, samples, size):
    model, batch = small("vi", problem, samples=samples, prior_std=0.7)
    by_hand = model.backprop(Noise(0)).loss(batch, 1 / size)
    assert_twins_agree(model, by_hand, model.loss(batch, size, Noise(0)))


@each_problem
@pytest.mark.parametrize(("samples", "dropout"), [(1, 0.2), (3, 0.5)])
def test_mc_dropout(problem, samples, dropout):
    model, batch = small("mcd", problem, samples=samples, dropout=dropout)
    assert_twins_agree(model, model.backprop(Noise(0)).loss(batch, 0), model.loss(batch, Noise(0)))


@each_problem
@pytest.mark.parametrize("adversarial", [0, 0.01])
def test_the_ensemble(problem, adversarial):
    model, batch = small("ensemble", problem, members=3, adversarial=adversarial)
    batches = Batch(*(torch.stack([part[:7], part[2:9], part[4:]]) for part in batch))
    eps = torch.linspace(0.1, 0.3, batch.x.shape[1])
    by_hand = model.differentiate(model.backprop(), batches, eps)
    assert_twins_agree(model, by_hand, model.loss(batches, eps))


def test_backprop_serves_only_its_own_class_in_single_precision():
    model, _ = small("cdn")
    assert suits_backprop(model, cdn.CompoundDensityNetwork)
    assert not suits_backprop(model, cdn.Model)
    assert not suits_backprop(model.double(), cdn.CompoundDensityNetwork)


def test_a_broken_hidden_unit_is_not_taken_for_an_idle_one():
    model, batch = small("cdn")
    model.layers[0].trunk.bias.data[0] = torch.nan
    assert np.isnan(model.backprop(Noise(0)).loss(batch, 0.1).loss)


def drawn_by_kernel(monkeypatch):
    monkeypatch.setattr(cdn, "LARGE_BATCH", 0)
    monkeypatch.setattr(hyper_layer, "BLOCK", 200)


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("cap", [20.0, 0.1], ids=["free", "capped"])
@pytest.mark.parametrize("scale", [1, 1e-25], ids=["plain", "tiny residuals"])
def test_a_cdn_draw_and_its_gradient(samples, cap, scale, monkeypatch):
    monkeypatch.setattr(cdn, "MAX_LOG_VARIANCE", cap)
    model, (x, _) = small("cdn", "classes, ReLU", hyper_hidden=10)
    model.requires_grad_(False)

    def drawn():
        noise, images = Noise(0), x.clone().requires_grad_()
        outputs = model.draw(images, samples, noise)
        residuals = scale * Noise(1).normal(*outputs.shape)
        gradient = torch.autograd.grad(outputs, images, residuals)
        return type(outputs.grad_fn), outputs, *gradient, model.draw(x, samples, noise)

    by_torch = drawn()
    drawn_by_kernel(monkeypatch)
    by_kernel = drawn()
    assert by_kernel[0] is not by_torch[0]
    for fast, slow in zip(by_kernel[1:], by_torch[1:], strict=True):
        assert_close(fast, slow)


@torch.no_grad()
def test_a_cdn_draw_survives_a_norm_whose_square_overflows(monkeypatch):
    model, (x, _) = small("cdn")
    layer = model.layers[0]
    layer.trunk.weight.zero_()
    by_torch = layer.draw(1e25 * x, 2, Noise(0))
    drawn_by_kernel(monkeypatch)
    assert by_torch.isfinite().all()
    assert_close(layer.draw(1e25 * x, 2, Noise(0)), by_torch)


def test_the_vectorising_exp_is_numpys_and_keeps_a_nan():
    x = np.linspace(-87, 20, 1001, dtype=np.float32)
    np.testing.assert_allclose([exp(each) for each in x], np.exp(x.astype(float)), rtol=1e-6)
    assert 0 < exp(np.float32(-np.inf)) < 1e-37
    assert 1e37 < exp(np.float32(np.inf)) < np.inf
    assert np.isnan(exp(np.float32(np.nan)))


def test_a_second_backward_pass_is_refused(monkeypatch):
    drawn_by_kernel(monkeypatch)
    model, (x, _) = small("cdn")
    loss = model.requires_grad_(False).draw(x.requires_grad_(), 1, Noise(0)).sum()
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="only once"):
        loss.backward()


def test_a_fit_of_the_papers_size_resumes_bit_for_bit(tmp_path, monkeypatch):
    source, save = Noise(0), Checkpoint.save
    x = source.uniform(400, 784) * (source.uniform(400, 784) < 0.2)
    data, sizes = (
        TrainingData(Batch(x, torch.arange(400) % 10)),
        Shape(task="classification", inputs=784, classes=10),
    )
    settings = recipe("mnf", None, (100,), "relu", steps=5, batch_size=200, learning_rate=1e-3)
    unbroken = fit(settings, sizes, data, 0)

    def save_and_die(checkpoint, tensors, facts):
        if facts["next"] == 3:
            save(checkpoint, tensors, facts)
            raise KeyboardInterrupt

    monkeypatch.setenv("UQFLOW_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(Checkpoint, "save", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        fit(settings, sizes, data, 0, Checkpoint(tmp_path / "checkpoint", ""))
    resumed = fit(settings, sizes, data, 0, Checkpoint(tmp_path / "checkpoint", ""))
    assert fingerprint(resumed) == fingerprint(unbroken)
