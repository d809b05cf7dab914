"""Opening a model runs no code that came with it, and still finds the user's own."""

import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import skops.io
from click.testing import CliRunner
from sklearn.linear_model import Ridge

from checkout import ROOT
from uqflow import UQRegressor, load
from uqflow.cli import main
from uqflow.core.errors import UqflowError
from uqflow.core.files import sha256
from uqflow.data.dataset import Dataset
from uqflow.learning.learner import as_bytes
from uqflow.predictor.saved.manifest import Manifest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STORED = ROOT / "tests/stored"
REFUSAL = "never runs code that came with it"
CODE = """
import os
from torch import nn

os.environ["IT_RAN"] = "yes"

class Net(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
"""
X = np.linspace(0, 1, 20)[:, None]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working directory is on the path, as in a notebook."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    monkeypatch.setenv("IT_RAN", "no")
    yield
    forget_modules()


def forget_modules():
    for name in list(sys.modules):
        if name.partition(".")[0] in ("extra", "model", "mine", "results"):
            del sys.modules[name]
    importlib.invalidate_caches()


def received(source, edit=None, weights=None):
    """A stored model as the folder `model`, with a module inside it and checksums that fit."""
    folder = Path(shutil.copytree(STORED / source, "model")).absolute()
    (folder / "extra.py").write_text(CODE)
    own = folder / "models/linear" if (folder / "models").exists() else folder
    manifest, description = Manifest.load(own), json.loads((own / "model.json").read_text())
    if weights:
        safetensors.numpy.save_file(weights, own / "weights.safetensors")
        description["weights_sha256"] = sha256(own / "weights.safetensors")
    if edit:
        edit(description)
    (own / "model.json").write_text(json.dumps(description))
    manifest.save(own)
    return own


def recipe(description):
    return description.get("recipe") or description["members"][0]["settings"]["recipes"][0]


def naming(place, name):
    if place == "skops":
        module, _, kind = name.partition(":")
        content = skops.io.dumps(type(kind, (Ridge,), {"__module__": module})())
        weights = {"0/estimator": as_bytes(content)}
        return received("b2247fc/models/scikit_regressor", weights=weights)
    source, edit = {
        "learner": (
            "b2247fc/models/linear_numbers",
            lambda d: d["members"][0].update(learner=name),
        ),
        "comparison": ("b2247fc/comparison", lambda d: d["members"][0].update(learner=name)),
        "method": ("b2247fc/models/mcd_numbers", lambda d: recipe(d).update(implementation=name)),
        "format 1": ("format1/map", lambda d: recipe(d).update(implementation=name)),
        "network": ("format1/map", lambda d: recipe(d)["network"].update(module=name)),
        "option": (
            "b2247fc/models/hybrid_numbers",
            lambda d: recipe(d)["options"].update(module=name),
        ),
    }[place]
    return received(source, edit)


def assert_refused(folder):
    with pytest.raises(UqflowError, match=REFUSAL):
        load(folder)
    assert os.environ["IT_RAN"] == "no"


@pytest.mark.parametrize("start", ["inside", "above"])
@pytest.mark.parametrize(
    "place", ["learner", "comparison", "method", "format 1", "network", "option", "skops"]
)
def test_a_module_in_the_models_folder_is_not_imported(place, start, monkeypatch):
    folder = naming(place, "extra:Net" if start == "inside" else "model.extra:Net")
    if start == "inside":
        monkeypatch.chdir("model")
    assert_refused(folder)


@pytest.mark.parametrize("command", ["predict", "evaluate", "recalibrate"])
def test_the_commands_refuse_it_too(command):
    naming("learner", "model.extra:Net")
    arguments = [command, "model", str(STORED / "b2247fc/table.csv")]
    result = CliRunner().invoke(main, arguments + ["--out", "new"] * (command == "recalibrate"))
    assert REFUSAL in result.stderr and os.environ["IT_RAN"] == "no"


def test_the_folder_is_not_imported_as_a_package():
    folder = naming("learner", "model:Net")
    (folder / "extra.py").rename(folder / "__init__.py")
    assert_refused(folder)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_hide_nothing():
    folder = naming("learner", "model.extra:Net")
    (folder / "extra.py").rename("blob")
    (folder / "extra.py").symlink_to("../blob")
    Path("latest").symlink_to("model")
    assert_refused("latest")


def test_nor_is_it_imported_through_a_module_of_the_users(monkeypatch, tmp_path):
    folder = naming("network", "mine:Net")
    Path("mine.py").write_text("from extra import Net")
    monkeypatch.syspath_prepend(folder)
    assert_refused(folder)


def test_nor_when_the_model_is_fitted_again():
    folder = received("b2247fc/models/linear_numbers")
    changes = {"parameters": {"method": "model.extra:Net"}}
    Manifest.load(folder).model_copy(update=changes).save(folder)
    with pytest.raises(UqflowError, match=REFUSAL):
        load(folder).fit(X, X[:, 0])
    assert os.environ["IT_RAN"] == "no"


def test_a_workflows_model_brings_its_whole_run(monkeypatch):
    folder = naming("format 1", "results.extra:Net")
    (folder / "predictor.json").unlink()
    for part in ("models/mine/map", "datasets/mine"):
        Path("results", part).mkdir(parents=True)
    (folder / "extra.py").rename("results/extra.py")
    Path("results/datasets/mine/0.npz").touch()
    monkeypatch.setattr(Dataset, "load", lambda path: None)
    assert_refused(folder.rename("results/models/mine/map/0"))


@pytest.mark.parametrize("module", ["this", "pytest.__main__"])
def test_a_model_starts_no_program(module, monkeypatch):
    monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(UqflowError, match="is a program, or a part of Python"):
        load(naming("learner", f"{module}:Net"))
    assert module not in sys.modules


def test_the_users_own_module_is_found_and_one_that_they_imported_is_used_anywhere(monkeypatch):
    Path("mine.py").write_text(CODE)
    model = UQRegressor("map", steps=2, options={"module": "mine:Net"}).fit(X, X[:, 0])
    model.save("model")
    Path("comparison.json").write_text("{}")  # A file of theirs makes no comparison of a folder.
    finders = list(sys.meta_path)
    forget_modules()
    np.testing.assert_array_equal(load("model").predict(X), model.predict(X))

    Path("mine.py").rename("model/mine.py")
    monkeypatch.chdir("model")
    forget_modules()
    with pytest.raises(UqflowError, match="import it yourself first"):
        load(".")
    importlib.import_module("mine")
    np.testing.assert_array_equal(load(".").predict(X), model.predict(X))
    assert sys.meta_path == finders


def test_an_environment_that_runs_from_the_models_folder_is_used(monkeypatch):
    folder = naming("network", "extra:Net")
    (folder / ".venv").mkdir()
    (folder / "extra.py").rename(folder / ".venv/extra.py")
    monkeypatch.syspath_prepend(folder / ".venv")
    monkeypatch.setattr(sys, "prefix", str(folder / ".venv"))
    with pytest.raises(UqflowError, match="state_dict"):  # Its weights are another network's.
        load(folder)
    assert os.environ["IT_RAN"] == "yes"


@pytest.mark.parametrize("method", ["linear", "map"])
def test_a_new_model_names_a_built_in_method_by_its_id(method):
    model = UQRegressor(method, steps=2).fit(X, X[:, 0])
    model.save("model")
    text = Path("model/model.json").read_text()
    assert "uqflow." not in text and f'"{method}"' in text
    np.testing.assert_array_equal(load("model").predict(X), model.predict(X))


def test_an_id_from_a_later_release_asks_for_an_upgrade():
    with pytest.raises(UqflowError, match=r"'later', is unknown here. Upgrade"):
        load(naming("learner", "later"))
