"""Studies of networks that are trained already, through the plan and its jobs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
import yaml
from numpy.testing import assert_allclose
from torch import nn

import uqflow
from checkout import Checkout
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import FINAL, Dataset, load_predictions
from uqflow.jobs import build_own_data, predict, train
from uqflow.learning.catalog import NETWORKS
from uqflow.learning.stored_networks import load_model
from uqflow.learning.trained_weights import load_weights
from uqflow.pipeline.idle_settings import check_effects
from uqflow.pipeline.plan import Plan

EXAMPLE = Path(__file__).parents[2] / "examples/post_hoc.yaml"
TABLE = {"source": "table.csv", "target": "label", "ignore": ["amount"], "scale": False}
AMOUNTS = TABLE | {"target": "amount", "ignore": ["label"]}
TRAINED = {"module": f"{__name__}:Net", "args": {"width": 5}, "checkpoint": "net.pt"}


class Net(nn.Sequential):
    def __init__(self, outputs, width, frozen=False):
        super().__init__(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Linear(width, outputs))
        for layer in (self[0], self[1]):
            layer.requires_grad_(not frozen)


class Tokens(nn.Module):
    def __init__(self, outputs, words=3000):
        super().__init__()
        self.table, self.output = nn.Embedding(words, 4), nn.Linear(4, outputs)

    def forward(self, ids):
        return self.output(self.table(ids).mean(1))


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(train, "claim_process", torch.device)
    monkeypatch.setattr(predict, "claim_process", torch.device)
    x = np.random.default_rng(0).normal(3, 2, (150, 3))
    frame = pd.DataFrame(x, columns=[*"abc"])
    frame.assign(label=x[:, 0] > 3, amount=x.sum(1)).to_csv("table.csv", index=False)
    return saved_net()


def saved_net(outputs=2, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        (network := Net(outputs, 5))(torch.randn(9, 3) + 4)
    torch.save(network.state_dict(), "net.pt")
    return network.eval().requires_grad_(False)


def plan_of(methods, dataset=TABLE, **experiment):
    config = {
        "experiments": {"e": {"seeds": 1, "dataset": dataset, "methods": methods} | experiment}
    }
    check_effects(plan := Plan(config), {}, config)
    return plan


def run(plan, *names):
    """The dataset, and each entry's model and its predictions for the test rows."""
    dataset, found = Path(plan.dataset_path("e", 0)), []
    build_own_data.run(plan.dataset("e", "0"), dataset, Path(), Path())
    for job in ((f"e/{name}", "0") for name in names):
        model, predictions = Path(plan.layout.model(*job)), Path(plan.layout.predictions(*job))
        train.run(plan.train(*job), dataset, model)
        predict.run(plan.predict(*job), dataset, model, predictions)
        found.append((load_model(model.parent).model, load_predictions(predictions)[FINAL]["test"]))
    return Dataset.load(dataset), *found


def test_with_no_steps_every_method_leaves_a_checkpoint_as_it_is(net):
    names = [name for name, record in NETWORKS.items() if not record.options.needs_steps]
    methods = {name: {"options": dict(NETWORKS[name].brief_options)} for name in names}
    data, *runs = run(plan_of(methods, network=TRAINED, training={"steps": 0}), *names)
    expected = net(torch.from_numpy(data.x("test"))).log_softmax(1)
    for name, (model, found) in zip(names, runs, strict=True):
        (kept,) = (each for each in model.modules() if isinstance(each, Net))
        for layer in (0, 1):
            assert all(map(torch.equal, *(n[layer].state_dict().values() for n in (kept, net))))
        if name in ("map", "energy", "knn", "mahalanobis"):
            assert_allclose(found["log_probs"], expected, atol=1e-6)
        elif name != "temperature":
            assert found["prob_std"].min() > 0, name
    Path("net.pt").unlink()
    rows = pd.DataFrame(data.x("test"), columns=[*"abc"])
    opened = uqflow.load("results/paper/models/e/knn/0")
    assert_allclose(opened.predict_proba(rows), expected.exp(), atol=1e-5)


def test_a_frozen_batch_norm_keeps_its_statistics_while_the_rest_trains(net):
    methods = {"laplace": {"network": {"args": {"frozen": True}}}}
    _, (model, _) = run(plan_of(methods, network=TRAINED, training={"steps": 3}), "laplace")
    assert model.features[1].running_mean.equal(net[1].running_mean)
    assert not model.head.weight.equal(net[2].weight)


def test_a_regressors_outputs_keep_their_units_and_its_errors_set_the_noise(caplog):
    net, settings = saved_net(outputs=1), {"network": TRAINED, "training": {"steps": 0}}
    plan = plan_of({"map": {}}, AMOUNTS, observation={"standardize": False}, **settings)
    data, (_, found) = run(plan, "map")
    test, validation = (net(torch.from_numpy(data.x(s)))[:, 0] for s in ("test", "validation"))
    assert_allclose(found["mean"], test, atol=1e-5)
    errors = validation.numpy() - data.y("validation")
    assert_allclose(found["noise_std"], np.sqrt(np.mean(errors**2)), rtol=1e-4)
    assert "net.pt" not in caplog.text
    run(plan_of({"map": {}}, AMOUNTS | {"scale": True}, **settings), "map")
    assert "gets scaled inputs" in caplog.text and "standardised targets" in caplog.text


@pytest.mark.parametrize("dataset", [TABLE, AMOUNTS])
def test_entries_take_over_the_perceptron_that_a_grid_chose(dataset):
    methods = {
        "again": {"method": "map", "from": "map"},
        "map": {"grid": {"network": {"hidden": [[1], [16, 8]]}}},
        "laplace": {"from": "again"},
        "vi": {"from": "map", "training": {"steps": 2}},
    }
    plan = plan_of(
        methods, dataset | {"scale": True}, training={"steps": 60, "learning_rate": 0.03}
    )
    _, (first, was), (_, now), (laplace, _), _ = run(plan, "map", "again", "laplace", "vi")
    assert first.network.hidden == (16, 8)
    torch.testing.assert_close(now, was)
    assert laplace.head.weight.equal(first.layers[-1].weight)


def test_what_starts_from_changed_weights_runs_again_and_nothing_else():
    def specs():
        methods = {"map": {"network": TRAINED}, "knn": {"from": "map"}, "vi": {}}
        setups = {"longer": {"methods": {"map": {"training": {"steps": 9}}}}}
        plan = plan_of(methods, setups=setups)
        assert plan.start("e.setups.longer/knn", "1") == [
            plan.layout.model("e.setups.longer/map", 1)
        ]
        return [plan.train(f"e/{name}", "0") for name in methods]

    before = specs()
    Path("net.pt").touch()
    assert specs() == before
    saved_net(seed=1)
    assert [now == then for now, then in zip(specs(), before, strict=True)] == [False, False, True]


def test_only_keeps_the_entry_that_another_starts_from():
    experiment = {"dataset": TABLE, "methods": {"knn": {"from": "map"}, "map": {}, "vi": {}}}
    assert list(Plan({"only": ["knn"], "experiments": {"e": experiment}}).entries["e"]) == [
        "knn",
        "map",
    ]


def test_a_token_classifier_runs_through_ensemble_and_laplace():
    rng = np.random.default_rng(0)
    ids = rng.choice([0, 7, 1500, 2000], (200, 5))
    ids[:, 0] = 1
    ids[np.arange(0, 200, 2), rng.integers(1, 5, 100)] = 2999
    table = pd.DataFrame(ids, columns=[*"abcde"]).assign(label=(ids == 2999).any(1), amount=0)
    table.to_csv("table.csv", index=False)
    methods = {"ensemble": {"options": {"members": 2}}, "laplace": {}}
    network, training = {"module": f"{__name__}:Tokens"}, {"steps": 60, "learning_rate": 0.1}
    data, *runs = run(plan_of(methods, network=network, training=training), *methods)
    for name, (_, found) in zip(methods, runs, strict=True):
        assert (found["log_probs"].argmax(1) == data.y("test")).all()
        opened = uqflow.load(f"results/paper/models/e/{name}/0")
        assert (opened.predict(table[[*"abcde"]]) == table["label"].astype(str)).all()
    with pytest.raises(UqflowError, match="id 2999 in Embedding"):
        run(plan_of(methods, network=network | {"args": {"words": 2500}}), "laplace")
    with pytest.raises(UqflowError, match="scale: false"):
        run(plan_of(methods, TABLE | {"scale": True}, network=network), "laplace")


@pytest.mark.filterwarnings("ignore::uqflow.core.errors.UqflowWarning")
def test_an_estimator_takes_a_checkpoint_too(net):
    table = pd.read_csv("table.csv")
    model = uqflow.UQClassifier("laplace", steps=0, options=TRAINED)
    model.fit(table[[*"abc"]], table["label"]).save("saved")
    weights = safetensors.torch.load_file("saved/weights.safetensors")
    assert weights["0/head.weight"].equal(net[2].weight)


@pytest.mark.parametrize(
    "save",
    [
        lambda net, path: safetensors.torch.save_file(net.state_dict(), path),
        lambda net, path: torch.save(nn.DataParallel(net).state_dict(), path),
        lambda net, path: torch.save(
            {"epoch": 3, "model": net.state_dict(), "optimizer": {"state": {0: torch.ones(2)}}},
            path,
        ),
    ],
)
def test_weights_are_found_however_they_were_saved(net, save):
    save(net, "weights")
    load_weights(other := Net(2, 5), "weights")
    torch.testing.assert_close(other.state_dict(), net.state_dict())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda net: net, "Save the weights alone"),
        (lambda net: {"model": Net(3, 5).state_dict()}, r"shape \(3, 5\), and the module's \(2, 5"),
        (lambda net: dict([*net.state_dict().items()][:-2]), "lacks '2.weight', '2.bias'"),
        (lambda net: net.state_dict() | {"gain": torch.ones(1)}, "has no 'gain'"),
        (lambda net: {"model": net.state_dict(), "ema": net.state_dict()}, "several networks"),
        (lambda net: net.state_dict() | {"2.bias": torch.zeros(2) / 0}, "NaN"),
        (lambda net: [1, 2], "lacks"),
    ],
)
def test_weights_that_do_not_fit_are_refused(net, content, message):
    torch.save(content(net), "weights")
    with pytest.raises(UqflowError, match=message):
        load_weights(Net(2, 5), "weights")


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"map": {"from": "b"}, "b": {"method": "map", "from": "map"}}, "map from b from map"),
        ({"mcd": {}, "knn": {"from": "mcd"}}, "no plain network"),
        ({"map": {}, "knn": {"from": "mop"}}, "Did you mean 'map'"),
        ({"map": {"enabled": False}, "knn": {"from": "map"}}, "switched off"),
        ({"map": {}, "forest": {"from": "map"}}, "no network"),
        ({"map": {}, "knn": {"from": "map", "network": TRAINED}}, "takes its network.module"),
        ({"map": {}, "swag": {"from": "map"}}, "steps above 0"),
        ({"map": {}, "knn": {"from": "map", "training": {"schedule": "step"}}}, "no step is taken"),
        ({"map": {"training": {"steps": 0}}}, "stay untrained"),
        ({"map": {"network": {"checkpoint": "net.pt"}}}, "Name its class"),
        ({"map": {"network": TRAINED | {"checkpoint": "gone.pt"}}}, "is no file"),
        ({"kfac": {"training": {"optimizer": "sgd"}}}, "own rule in place of training.optimizer"),
        ({"vi": {"training": {"weight_decay": 0.1}}}, "own rule in place of training.weight_decay"),
        ({"map": {"training": {"augment": ["RandomHorizontalFlip"]}}}, "is for images"),
        ({"map": {"checkpoint": "net.pt"}}, "It belongs under `network`"),
        ({"map": {"network": {"weights": "net.pt"}}}, "weights. Choose from 'activation', 'args'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(methods, message):
    with pytest.raises(UqflowError, match=message):
        plan_of(methods)


def test_post_hoc_methods_need_classes_and_a_temperature_needs_validation_rows():
    with pytest.raises(UqflowError, match="does not do regression"):
        plan_of({"knn": {}}, AMOUNTS)
    with pytest.raises(UqflowError, match="fitted on validation rows"):
        plan_of({"temperature": {}}, TABLE | {"validation_size": 0})


@pytest.mark.slow
def test_the_example_runs_reduced_on_stand_in_images(tmp_path):
    experiment = yaml.safe_load(EXAMPLE.read_text())["experiments"]["resnet"]
    sizes = {"train_size": 200, "validation_size": 80, "test_size": 40}
    experiment["dataset"] |= {"source": "demo_digits", "ood": ["demo_letters"], **sizes}
    experiment["training"]["steps"] = 20
    for name in ("hybrid", "hybrid_gp"):
        experiment["methods"][name]["options"] = NETWORKS[name].brief_options
    config = {"run": "tiny", "experiments": {"resnet": experiment}}
    checkout = Checkout.create(tmp_path / "checkout", config)
    checkout.run("resnet", "--cores", "1")
    table = pd.read_csv(checkout.results / "tables/resnet_table.csv", index_col="method")
    assert table.loc[["map", "temperature", "energy", "knn"], "accuracy"].nunique() == 1
    assert table.loc["energy", "ood_score"] == "energy"
    assert table.loc["knn", "auroc_held_out_classes"] != table.loc["map", "auroc_held_out_classes"]
    drawn = pd.read_csv(checkout.results / "figures/resnet_corruptions.csv")
    shifted = pd.read_csv(checkout.results / "tables/resnet_shifted.csv")
    blurred = drawn.query("method == 'map' and split == 'blur' and series == 'nll' and x > 0")
    row = shifted.query("method == 'map' and shift == 'Blur'")
    assert row["nll"].item() == pytest.approx(blurred["y"].mean(), rel=1e-4)


def test_a_studys_network_reads_text_again_when_it_is_opened():
    rng = np.random.default_rng(0)
    notes = [" ".join(rng.choice(["good", "bad", "and", "so", "very"], 6)) for _ in range(150)]
    frame = pd.DataFrame({"note": notes, "y": [note.count("good") > 1 for note in notes]})
    frame.to_csv("table.csv", index=False)
    plan = plan_of({"map": {}}, {"source": "table.csv", "target": "y"}, training={"steps": 20})
    data, (_, found) = run(plan, "map")
    opened = uqflow.load("results/paper/models/e/map/0")
    probs = opened.predict_proba(frame.iloc[data.arrays["rows/test"]])
    assert_allclose(probs, np.exp(found["log_probs"]), atol=1e-5)
