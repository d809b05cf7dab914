"""HybridBNN on any module, with any choice of stochastic weights."""

import copy

import numpy as np
import pyro
import pytest
import torch
from pydantic import ValidationError
from pyro.distributions import Normal
from pyro.infer import MCMC, NUTS
from torch import nn
from torch.nn import functional

from fake_gpu import fake_gpu
from laws import STANDARD_ERRORS
from methods.test_contract import Killed, Killing
from tiny_models import examples, fingerprint, recipe, shape, training_data
from uqflow import UQClassifier, load
from uqflow.core.errors import UqflowError
from uqflow.learning import user_network
from uqflow.learning.recipe import Observation, Shape
from uqflow.learning.sampling.chain import effective_sizes
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.noise import Noise, seeded
from uqflow.learning.training.session import Batch, TrainingData
from uqflow.methods.hybrid import HybridOptions

BRIEF = {"m_steps": 2, "draws": 10, "warmup": 2, "round_warmup": 2, "max_tree_depth": 1}


class Plain(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.body, self.head = nn.Linear(inputs, 3), nn.Linear(3, outputs)

    def forward(self, x):
        return self.head(self.body(x).tanh().view(-1, self.head.in_features))


class Unbiased(Plain):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.head = nn.Linear(3, outputs, bias=False)


class Regularized(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(
            nn.Linear(inputs, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, outputs)
        )


class OneLayer(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)


def variant(name, forward):
    globals()[name] = type(name, (Plain,), {"forward": forward})


variant("Scaled", lambda self, x: 2 * self.head(x))
variant("ScaledInPlace", lambda self, x: self.head(x).mul_(2))
variant("UsedTwice", lambda self, x: self.head(self.head(x).tanh()))
variant("Tied", lambda self, x: self.head(x @ self.head.weight))
variant("Narrow", lambda self, x: self.head(x)[:, :2])
variant("Squeezed", lambda self, x: self.head(x).squeeze())
variant("Paired", lambda self, x: (self.head(x), x))
variant("Failing", lambda self, x: self.head(x[:, :2]))
variant("Random", lambda self, x: self.head(functional.dropout(x)))
variant("Mixing", lambda self, x: self.head(x - x.mean(0)))


class Demanding(Plain):
    def __init__(self, depth):
        super().__init__(3, 3)


with seeded(0):
    PRETRAINED = Plain(3, 3)


class Wrapper(nn.Sequential):
    def __init__(self):
        super().__init__(PRETRAINED)


def options_for(name, stochastic=None, **options):
    return BRIEF | {"module": name and f"{__name__}:{name}", "stochastic": stochastic} | options


def built(name, stochastic=None, **options):
    return build(recipe("hybrid", options_for(name, stochastic, **options)), shape())


def fitted(name, stochastic=None, checkpoint=None, steps=4, **options):
    settings = recipe("hybrid", options_for(name, stochastic, **options), steps=steps, patience=9)
    return fit(settings, shape(), training_data(rows=32), 0, checkpoint)


def test_every_weight_stochastic_agrees_with_a_plain_pyro_model():
    x = torch.linspace(-2, 2, 6).unsqueeze(1)
    y, variance, prior_std, draws = x[:, 0].tanh() + 1, 0.5, 0.7, 200

    def network(w):
        return w[..., 2:3] * (w[..., 0:1] * x[:, 0] + w[..., 1:2]).tanh() + w[..., 3:4]

    def model():
        w = pyro.sample("w", Normal(torch.zeros(4), prior_std).to_event(1))
        pyro.sample("y", Normal(network(w), variance**0.5).to_event(1), obs=y)

    run = MCMC(NUTS(model), draws, 50, disable_progbar=True)
    with seeded(0):
        run.run()
    options = {"stochastic": ["*"], "prior_std": prior_std, "draws": draws, "warmup": 50}
    settings = recipe("hybrid", options, hidden=(1,)).model_copy(
        update={"observation": Observation(variance=variance, standardize=False)}
    )
    ours = fit(settings, Shape(task="regression", inputs=1), TrainingData(Batch(x, y)), seed=0)
    assert len(ours.history) == 1

    # A unit's sign is free, so the comparison is of outputs and of squares.
    plain = run.get_samples()["w"]
    pair = [
        torch.cat([outputs, outputs.square(), weights.square()], 1)
        for outputs, weights in [
            (ours.model.draw(x, draws, Noise(0))[..., 0], ours.model.posterior),
            (network(plain), plain),
        ]
    ]
    error = sum(values.var(0) / torch.from_numpy(effective_sizes(values)) for values in pair).sqrt()
    assert ((pair[0].mean(0) - pair[1].mean(0)).abs() < STANDARD_ERRORS * error).all()
    # The test has the power to tell the posterior from the prior, whose outputs have mean 0.
    assert (pair[1].mean(0) > 2 * STANDARD_ERRORS * error)[3:6].all()


def test_naming_the_output_layer_is_the_default_method_bit_for_bit():
    default, named = fitted(None), fitted(None, ["output.*"])
    assert named.history == default.history
    assert torch.equal(named.model.posterior, default.model.posterior)


@pytest.mark.parametrize(
    ("name", "stochastic", "r"),
    [("Plain", None, 4), ("Plain", ["head"], 4), ("Unbiased", ["head.weight"], 3)],
    ids=str,
)
@torch.no_grad()
def test_a_final_linear_layer_takes_the_fast_path_and_computes_the_same(name, stochastic, r):
    model, x = built(name, stochastic), examples(rows=5).x
    assert model.chosen is None
    assert model.posterior.shape == (10, r, 3)
    whole = globals()[name](3, 3)
    whole.body.load_state_dict(model.features.body.state_dict())
    weights = torch.column_stack(list(whole.head.parameters())).T
    torch.testing.assert_close(model.outputs(x, weights[None])[0], whole(x))


def test_lenet_takes_the_fast_path():
    images = Shape(task="classification", inputs=784, classes=10)
    model = build(recipe("hybrid", {"module": "uqflow.networks:LeNet5"}), images)
    assert model.posterior.shape == (100, 85, 10)
    # The count that is usually given for LeNet-5 without its partial connections.
    assert sum(p.numel() for p in model.parameters()) == 61_706


@pytest.mark.parametrize("name", ["Scaled", "ScaledInPlace", "UsedTwice", "Tied"])
def test_a_layer_that_only_looks_final_is_sampled_through_the_network(name):
    assert built(name, ["head"]).chosen is not None
    with pytest.raises(UqflowError, match=r"does not end in a plain Linear layer.*`stochastic`"):
        built(name)


@pytest.mark.parametrize(
    ("name", "stochastic", "chosen"),
    [
        ("Plain", ["head.weight"], ["head.weight"]),
        ("Plain", ["*.bias", "body"], ["body.weight", "body.bias", "head.bias"]),
        ("OneLayer", ["bias"], ["bias"]),
        (None, ["hidden1"], ["hidden1.weight", "hidden1.bias"]),
    ],
    ids=str,
)
def test_the_chosen_weights_are_drawn_and_only_the_others_are_trained(name, stochastic, chosen):
    model, x = fitted(name, stochastic).model, examples(rows=5).x
    start = built(name, stochastic).chosen.network
    network = copy.deepcopy(model.chosen.network)
    moved = [n for n, p in network.named_parameters() if not p.equal(start.get_parameter(n))]
    assert sorted(moved + chosen) == sorted(start.state_dict())

    nn.utils.vector_to_parameters(model.posterior[7], [network.get_parameter(n) for n in chosen])
    torch.testing.assert_close(model.draw(x, 10, Noise(0))[7], network(x))


def test_a_run_with_two_chains_through_the_network_resumes_bit_identical(tmp_path):
    def run(checkpoint=None):
        return fitted("Regularized", ["0"], checkpoint, steps=6, chains=2)

    with pytest.raises(Killed):
        run(Killing(tmp_path / "checkpoint", after=2))
    resumed = run(Killing(tmp_path / "checkpoint", after=2))
    assert fingerprint(resumed) == fingerprint(run())
    assert not resumed.model.posterior[-1].equal(resumed.model.posterior[-2])


def test_no_cpu_tensor_leaks_into_sampling_through_the_network_on_another_device():
    settings = recipe("hybrid", options_for("Plain", ["body"]), steps=1)
    with fake_gpu() as device:
        model = fit(settings, shape(), training_data(rows=8, device=device), seed=0).model
        assert model.posterior.device == device


def test_dropout_and_batch_norm_stay_in_evaluation_mode_with_a_warning(caplog):
    model, x = fitted("Regularized").model, examples(rows=5).x
    assert "dropout is off" in caplog.text
    assert model.features[1].num_batches_tracked == 0
    torch.testing.assert_close(model.draw(x, 10, Noise(0))[:, :1], model.draw(x[:1], 10, Noise(1)))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Plain", {"stochastic": ["body", "head.wieght"]}, r"no parameter.*mean 'head.weight'"),
        ("Plain", {"stochastic": ["body"], "engine": "compiled"}, "Use auto or pyro"),
        ("Plain", {"stochastic": ["*"], "max_weights": 23}, "24 stochastic weights"),
        ("Narrow", {}, r"maps \(5, 3\) to \(5, 2\). It must map .* to a \(rows, 3\) tensor"),
        ("Squeezed", {}, r"maps \(1, 3\) to \(3,\)"),
        ("Paired", {}, r"maps \(5, 3\) to tuple"),
        ("Failing", {}, "fails on its inputs"),
        ("Random", {}, "is random in evaluation mode"),
        ("Mixing", {}, "mixes the rows"),
        ("Demanding", {}, "Cannot build .*depth.*network.args"),
        ("Absent", {}, "Cannot import"),
    ],
    ids=str,
)
def test_a_network_or_choice_that_cannot_work_is_refused_with_advice(name, options, message):
    with pytest.raises(UqflowError, match=message):
        built(name, **options)


@pytest.mark.parametrize("is_class", [False, True], ids=["function", "class"])
def test_a_name_that_is_no_module_class_is_never_called(is_class, monkeypatch):
    def trap(*args, **kwargs):
        pytest.fail("It was called")

    monkeypatch.setitem(
        globals(), "Trap", type("Trap", (), {"__new__": trap}) if is_class else trap
    )
    with pytest.raises(UqflowError, match=r"not a subclass of torch\.nn\.Module"):
        built("Trap")


@pytest.mark.parametrize("module", [PRETRAINED, Plain, "Plain"], ids=["instance", "class", "bare"])
def test_a_module_must_be_given_by_name(module):
    with pytest.raises(ValidationError, match="name the module's class"):
        HybridOptions(module=module)


def test_the_named_module_counts_as_the_jobs_code():
    assert HybridOptions(module="my.nets:Net").modules() == ("my.nets",)
    assert HybridOptions().modules() == ()


def test_a_wrapped_instance_is_the_start_and_is_left_alone():
    before = copy.deepcopy(PRETRAINED.state_dict())
    assert built("Wrapper").features[0].body.weight.equal(before["body.weight"])
    # Without patience, which may restore the start.
    settings = recipe("hybrid", options_for("Wrapper"), steps=4)
    trained = fit(settings, shape(), training_data(rows=32), 0).model
    assert not trained.features[0].body.weight.equal(before["body.weight"])
    torch.testing.assert_close(PRETRAINED.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("stochastic", [None, ["0"]], ids=["fast-path", "through-the-network"])
def test_an_estimator_on_a_module_is_saved_and_loaded(stochastic, tmp_path):
    x, y = (tensor.numpy() for tensor in examples(rows=60))
    model = UQClassifier("hybrid", steps=2, options=options_for("Regularized", stochastic))
    model.fit(x, y).save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(x), model.predict_proba(x))


def test_a_final_layer_with_two_names_is_bypassed_under_both():
    class Aliased(Plain):
        def __init__(self):
            super().__init__(3, 1)
            self.whole = nn.Sequential(self.body, self.head)

        def forward(self, x):
            return self.whole(x)

    network, x = Aliased(), examples(rows=2).x
    features = user_network.without_layer(network, user_network.final_linear(network, 3))
    torch.testing.assert_close(features(x), network.body(x))
