"""Every method on a user's `network.module`."""

import copy
import pickle
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from checkout import default_config, merged
from fake_gpu import fake_gpu
from methods.test_contract import Killed, Killing
from tiny_models import examples, fingerprint, noise, recipe, shape, training_data
from uqflow import UQRegressor, load
from uqflow.core.errors import UqflowError
from uqflow.learning import contract
from uqflow.learning.attacks import Attacker
from uqflow.learning.catalog import NETWORKS
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Attacks
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch
from uqflow.pipeline.idle_settings import check_effects
from uqflow.pipeline.plan import Plan
from uqflow.plugin import Model, minimize

PLUGIN = f"{__name__}:OneMatrix"
METHODS = [*(name for name, record in NETWORKS.items() if record.races), PLUGIN]
SMALL = {"sngp": {"features": 64}, "swag": {"iterates": 4, "rank": 2}, "ensemble": {"members": 2}}


class Convolutional(nn.Module):
    """With all that behaves differently in training, and a frozen parameter."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(1, 4, 3, padding=1), nn.BatchNorm1d(4)
        self.drop, self.last = nn.Dropout(0.1), nn.Linear(4 * inputs, outputs)
        self.gain = nn.Parameter(torch.ones(inputs), requires_grad=False)

    def forward(self, x):
        h = self.norm(self.conv((self.gain * x).unsqueeze(1))).tanh()
        return self.last(self.drop(h.flatten(1)))


class Deep(nn.Sequential):
    def __init__(self, inputs, outputs):
        layers = nn.Linear(inputs, 4), nn.Tanh(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, outputs)
        super().__init__(*layers)


class Softmaxed(Deep):
    def forward(self, x):
        return super().forward(x).log_softmax(1)


class Shallow(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)


class Frozen(Deep):
    def __init__(self):
        super().__init__(3, 3)
        self.requires_grad_(False)


class Attentive(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.last = nn.Linear(1, 4), nn.Linear(4, 3)
        self.block = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)

    def forward(self, x):
        return self.last(self.block(self.embed(x.unsqueeze(2))).mean(1))


class OneMatrix(Model):
    """A plugin that knows nothing of modules."""

    def build(self):
        self.layer = nn.Linear(*self.widths)

    def draw(self, x, samples, noise):
        return self.layer(x)[None]

    def fit(self, session):
        def loss(step):
            x, y = session.batch(step)
            return -self.likelihood.log_prob(self.draw(x, 1, None), y).mean()

        minimize(self, session, loss)


class OwnLoop(OneMatrix):
    def fit(self, session):
        x, y = session.batch(0)
        loss = -self.likelihood.log_prob(self.layer(x), y).mean()
        self.layer.weight.data -= torch.autograd.grad(loss, self.layer.weight)[0]


def on(name, method, options=None, hidden=(), **training):
    brief = NETWORKS[method].brief_options if method in NETWORKS else {}
    chosen = brief | SMALL.get(method, {}) | (options or {})
    return recipe(method, chosen, hidden, module=f"{__name__}:{name}", **training)


@cache
def trained(method):
    options = {"m_steps": 30, "warmup": 20} if method.startswith("hybrid") else {}
    return fit(on("Convolutional", method, options, steps=60), shape(), training_data(), seed=0)


def networks_in(model):
    return [layer for layer in model.modules() if isinstance(layer, Convolutional)]


@pytest.mark.parametrize("method", METHODS)
def test_the_module_is_trained_and_the_model_learns(method):
    fitted, (x, y) = trained(method), examples(rows=90, seed=9)
    assert np.mean(predict(fitted.model, x, y, 10, 0)["log_probs"].argmax(1) == y.numpy()) > 0.9
    starts = networks_in(build(fitted.recipe, shape()))
    assert starts
    for start, end in zip(starts, networks_in(fitted.model), strict=True):
        # SWAG keeps its weights in one vector of its own.
        assert method == "swag" or not end.norm.weight.equal(start.norm.weight)
        assert end.gain.equal(start.gain)
        assert end.norm.num_batches_tracked == {"ensemble": 120, "hybrid": 0, "hybrid_gp": 0}.get(
            method, 60
        )


@pytest.mark.parametrize("method", METHODS)
def test_a_prediction_is_a_function_of_its_own_row(method, monkeypatch):
    model, x = trained(method).model, examples(rows=5).x
    together = predict(model, x, None, 4, 0, shared_noise=True)
    monkeypatch.setattr(contract, "MODULE_INPUTS_AT_ONCE", 1)
    apart = predict(model, x, None, 4, 0, shared_noise=True)
    torch.testing.assert_close(apart, together, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_attacks_reach_the_inputs_through_the_module(method, caplog):
    x, y = examples(rows=30, seed=9)
    settings = Attacks(eps=(0, 1), pgd_steps=3, pgd_draws=3)
    attacker = Attacker(trained(method).model, settings, (-9, 9), 5, Noise(0))
    clean, attacked = attacker.run("pgd", x, y)[:, range(30), y].exp().mean(1)
    assert attacked < clean - 0.15
    assert "met no gradient" not in caplog.text


@pytest.mark.parametrize("method", ["map", "kfac"])
def test_a_killed_run_resumes_with_the_modules_own_dropout_and_optimiser(method, tmp_path):
    def run(checkpoint=None):
        settings = on("Convolutional", method, steps=6, patience=9)
        return fit(settings, shape("regression"), training_data("regression", 64), 0, checkpoint)

    with pytest.raises(Killed):
        run(Killing(tmp_path / "checkpoint", after=3))
    before = torch.get_rng_state()
    assert fingerprint(run(Killing(tmp_path / "checkpoint", after=0))) == fingerprint(run())
    assert torch.get_rng_state().equal(before)


def test_kfac_as_a_head_gives_the_module_the_gradient_of_its_nll():
    model = build(on("Deep", "kfac", {"samples": 2}, hidden=(3,)), shape()).double()
    x, y = examples(rows=6, dtype=torch.float64)
    parameters, losses = [p for p in model.features.parameters() if p.requires_grad], []
    nll = -model.likelihood.log_prob(model.draw(x, 2, noise()), y).mean()
    below = SimpleNamespace(step=losses.append)
    model.head.update(Batch(model.features(x), y), 1, 6, 0.1, noise(), below)
    expected = torch.autograd.grad(nll, parameters)
    torch.testing.assert_close(torch.autograd.grad(losses, parameters), expected)


@pytest.mark.parametrize("method", ["mcd", "swag", "sngp", "kfac"])
def test_no_cpu_tensor_leaks_onto_another_device(method):
    with fake_gpu() as device:
        model = fit(on("Deep", method, steps=2), shape(), training_data(device=device), 0).model
        assert {tensor.device for tensor in model.state_dict().values()} == {device}


@pytest.mark.parametrize("method", ["laplace", "swag"])
def test_a_posterior_is_centred_on_the_network_that_map_finds(method):
    def mode(name, options=None):
        fitted = fit(on("Deep", name, options, steps=9), shape(), training_data(), 0)
        return fitted.model.draw(examples(rows=5).x, 1, Noise(0))

    narrow = {"laplace": {"prior_precision": 1e14}, "swag": {"step_size": 1e-9}}[method]
    torch.testing.assert_close(mode(method, narrow), mode("map"))


@pytest.mark.parametrize("method", ["hybrid", "hybrid_gp"])
def test_the_hybrids_own_option_gives_the_same_model(method):
    shared = on("Deep", method, steps=2)
    own = recipe(method, shared.options | {"module": shared.network.module}, steps=2)
    first, second = (fit(each, shape(), training_data(), 0) for each in (shared, own))
    assert fingerprint(first) == fingerprint(second)


@torch.no_grad()
def test_mcd_drops_what_each_later_linear_layer_reads():
    model, x = build(on("Deep", "mcd", {"dropout": 0.25}), shape()).double(), noise(1).normal(5, 3)
    first, _, second, _, last = model.dropping.network
    masks = noise()
    h = second(first(x).tanh() * masks.mask(0.75, 5, 4) / 0.75)
    expected = last(h.tanh() * masks.mask(0.75, 5, 4) / 0.75)
    torch.testing.assert_close(model.draw(x, 1, noise())[0], expected)


def test_mcd_takes_the_place_of_a_modules_own_dropout(caplog):
    dropping = build(on("Convolutional", "mcd", {"dropout": 0.5}), shape()).dropping
    assert dropping.places == [dropping.network.drop]
    assert dropping.network.drop.p == 0
    assert "replaces the module's own rates" in caplog.text


def test_an_ensembles_members_start_apart():
    first, second = build(on("Deep", "ensemble"), shape()).members
    assert not first[0].weight.equal(second[0].weight)


@torch.no_grad()
def test_sngp_runs_the_module_on_bounded_weights():
    blocks = build(on("Convolutional", "sngp", {"spectral_bound": 0.1}), shape()).blocks
    twin, x = copy.deepcopy(blocks.network.network), examples(rows=5).x
    twin.conv.weight *= 0.1 / torch.linalg.matrix_norm(twin.conv.weight.flatten(1), 2)
    torch.testing.assert_close(blocks(x), twin(x))


def test_hidden_widths_shape_a_head():
    head = build(on("Deep", "vi", hidden=(7,)), shape()).head
    assert [tuple(mean.shape) for mean in head.means] == [(5, 7), (8, 3)]


@pytest.mark.parametrize("method", ["mcd", "swag"])
def test_a_transformer_gives_draws_that_differ(method):
    model = fit(on("Attentive", method, steps=2), shape(), training_data(), 0).model
    assert predict(model, examples(rows=2).x, None, 3, 0)["logit_std"].min() > 0


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        *(("Softmaxed", method, "no softmax after it") for method in ("laplace", "sngp", "cdn")),
        *(("Frozen", method, "no parameter to train") for method in ("map", "swag")),
        ("Shallow", "mcd", "Put a torch.nn.Dropout"),
        ("Deep", f"{__name__}:OwnLoop", "left .*Deep untrained"),
    ],
)
def test_what_cannot_work_is_refused_with_advice(name, method, message):
    with pytest.raises(UqflowError, match=message):
        fit(on(name, method, steps=1), shape(), training_data(), 0)


@pytest.mark.parametrize("method", ["sngp", "vi"])
def test_an_estimator_takes_a_module_among_its_options(method, tmp_path):
    x, y = (tensor.numpy() for tensor in examples("regression", rows=40))
    options = SMALL.get(method, {}) | {"module": f"{__name__}:Convolutional"}
    model = UQRegressor(method, steps=2, options=options).fit(x, y)
    model.save(tmp_path / "model")
    expected = model.predict(x)
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(x), expected)
        assert networks_in(twin.predictor_.members[method][0].learner.model)


def plan_with(network, **methods):
    dataset = {"source": "circles", "train_size": 32}
    own = {"dataset": dataset, "network": network, "methods": methods}
    given = {"experiments": {"own": own}}
    plan = Plan(merged(default_config(), given))
    check_effects(plan, default_config(), given)
    return plan


def test_a_configs_module_counts_as_the_jobs_code_and_has_no_hidden_layers():
    variant = plan_with({"module": "my.nets:Net"}, cdn={}).variants["own/cdn"]
    assert "my.nets" in variant.modules
    assert variant.recipe.network.hidden == ()


def test_hidden_widths_that_no_entry_would_use_are_refused():
    network = {"module": "my.nets:Net", "hidden": [5]}
    plan_with(network, map={}, cdn={})
    with pytest.raises(UqflowError, match=r"own\.network\.hidden has no effect"):
        plan_with(network, map={}, hybrid={})
    with pytest.raises(UqflowError, match=r"methods\.map\.network\.hidden has no effect"):
        plan_with({}, map={"network": network}, cdn={})
    assert (
        plan_with({}, cdn={"network": {"module": "a:B"}}).variants["own/cdn"].recipe.network.hidden
        == ()
    )
