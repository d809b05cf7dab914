import numpy as np
import pytest
import torch

from tiny_models import examples, recipe, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.data.settings import Synthetic
from uqflow.data.synthetic import build_synthetic
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Shape
from uqflow.learning.sampling.chain import MarkovChain
from uqflow.learning.sampling.engines import ENGINES
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.noise import CPU, Noise
from uqflow.learning.training.session import Batch, TrainingData, inputs, labelled
from uqflow.metrics import ood_auroc

SMALL = {"features": 32, "warmup": 10, "round_warmup": 10, "draws": 10}


def fitted(task="regression", scale=1.0, shift=0.0, steps=10, **options):
    x, y = examples(task, dtype=torch.float64)
    data = TrainingData(Batch(scale * x + shift, y))
    return fit(recipe("hybrid_gp", SMALL | options, steps=steps), shape(task), data, seed=0).model


def test_it_is_accurate_on_the_circles_and_uncertain_outside_them():
    data = build_synthetic(Synthetic(source="circles", train_size=128), np.random.default_rng(0))
    settings = recipe("hybrid_gp", {"warmup": 30}, (32,), "relu", steps=40, learning_rate=0.005)
    circles = Shape(task="classification", inputs=10, classes=2)
    model = fit(settings, circles, TrainingData(labelled(data, "train", CPU)), seed=0).model
    test, ood = (predict(model, inputs(data, s, CPU), None, 100, 0) for s in ("test", "ood"))
    assert np.mean(test["log_probs"].argmax(1) == data.y("test")) >= 0.99
    assert ood_auroc(-test["prob_std"], -ood["prob_std"]) >= 0.99


@pytest.mark.parametrize("scale", [0.01, 1e6])
def test_scaling_and_shifting_the_inputs_changes_no_prediction(scale):
    x = 3 * examples("regression", 20, seed=5, dtype=torch.float64).x
    plain, scaled = fitted(), fitted(scale=scale, shift=7 * scale)
    first, second = plain.basis(x), scaled.basis(scale * (x + 7))
    torch.testing.assert_close(first, second, atol=1e-5, rtol=0)


def test_the_features_give_an_rbf_kernel():
    options = {"features": 4096, "length_scale": 0.5, "amplitude": 3.0, "residual_bound": 0}
    model, x = fitted(steps=1, **options), examples("regression", dtype=torch.float64).x
    squared_radius = x.var(0, correction=0).sum()
    expected = 9 * (-torch.cdist(x, x).square() / (2 * 0.5**2 * squared_radius)).exp()
    torch.testing.assert_close(model.basis(x) @ model.basis(x).T, expected, atol=0.7, rtol=0)


@torch.no_grad()
def test_training_leaves_distances_within_the_residual_bound():
    with torch.enable_grad():
        model = fitted(steps=250, m_steps=50, residual_bound=0.3)
    x = 2 * Noise(0, dtype=torch.float64).normal(200, 3)
    ratios = torch.pdist(model.features(x)) / torch.pdist(x / model.features.spread)
    assert 0.7 <= ratios.min() < 0.95
    assert ratios.max() <= 1.3


def test_rows_that_are_all_alike_give_finite_predictions():
    model = fitted("classification", scale=0.0)
    assert model.draw(torch.ones(2, 3).double(), 10, Noise(0)).isfinite().all()


def test_a_module_supplies_the_features_and_is_trained():
    settings = recipe("hybrid_gp", SMALL | {"module": "methods.test_hybrid_network:Plain"}, steps=2)
    start, end = build(settings, shape()), fit(settings, shape(), training_data(), 0).model
    assert not end.features.body.weight.equal(start.features.body.weight)


def test_a_module_without_a_final_linear_layer_is_refused():
    with pytest.raises(UqflowError, match="End it in one"):
        build(recipe("hybrid_gp", {"module": "methods.test_hybrid_network:Scaled"}), shape())


def fit_on_a_sine():
    source = Noise(0)
    x = 4 * source.uniform(200, 1) - 2
    data = TrainingData(Batch(x, (2 * x[:, 0]).sin() + 0.02 * source.normal(200)))
    settings = recipe("hybrid_gp", SMALL | {"features": 128}, steps=10, learning_rate=0.005)
    return fit(settings, Shape(task="regression", inputs=1), data, seed=0)


def test_a_small_noise_level_is_found_in_few_steps():
    likelihood = fit_on_a_sine().model.likelihood
    assert (likelihood.scale * likelihood.log_std.exp()).item() == pytest.approx(0.02, rel=0.4)


def test_draws_from_the_prior_do_not_hide_a_stuck_chain(monkeypatch):
    def stuck(layer, whitening, warmup, draws, seed, *_):
        return MarkovChain(torch.ones_like(whitening.mode).expand(draws, -1, -1))

    monkeypatch.setitem(ENGINES, "exact", stuck)
    last = fit_on_a_sine().history[-1]
    assert last["min_ess"] == 1
    assert last["max_r_hat"] > 10
