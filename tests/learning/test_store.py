"""Damaged and foreign model folders. The contract test takes every method on a round trip."""

import json

import pytest
import safetensors.torch

from tiny_models import recipe, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.learning.store import DESCRIPTION, FORMAT, WEIGHTS
from uqflow.learning.stored_networks import load_model, save_model
from uqflow.learning.training.fit import fit


@pytest.fixture(scope="module")
def fitted():
    return fit(recipe("mcd", {"dropout": 0.3}, steps=2), shape(), training_data(), seed=0)


@pytest.fixture
def folder(fitted, tmp_path):
    save_model(fitted, tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def settings(description):
    return description["members"][0]["settings"]


def edit_description(folder, edit):
    description = json.loads((folder / DESCRIPTION).read_text())
    edit(description)
    (folder / DESCRIPTION).write_text(json.dumps(description))


def test_a_model_is_plain_json_and_safetensors(fitted, folder):
    files = contents(folder)
    assert set(files) == {"model.json", "weights.safetensors"}
    assert json.loads(files["model.json"])["recipe"]["options"] == {"dropout": 0.3}
    weights = safetensors.torch.load(files["weights.safetensors"])
    assert weights["0/layers.0.weight"].equal(fitted.model.layers[0].weight)


def test_saving_a_loaded_model_gives_the_same_bytes(folder, tmp_path):
    save_model(load_model(folder), tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(folder)


def assert_reported_as_corrupt(folder):
    with pytest.raises(UqflowError, match=r"is missing or corrupt") as caught:
        load_model(folder)
    assert str(folder) in str(caught.value)


@pytest.mark.parametrize("name", [DESCRIPTION, WEIGHTS])
def test_a_missing_file_is_reported(folder, name):
    (folder / name).unlink()
    assert_reported_as_corrupt(folder)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        pytest.param(WEIGHTS, lambda content: content[:-8], id="truncated-weights"),
        pytest.param(WEIGHTS, lambda c: c[:-1] + bytes([c[-1] ^ 1]), id="one-bit-of-a-weight"),
        pytest.param(DESCRIPTION, lambda content: content[:40], id="truncated-description"),
        pytest.param(DESCRIPTION, lambda content: b"\xff\x00\xfe", id="binary-description"),
        pytest.param(DESCRIPTION, lambda content: b"[]", id="other-json"),
    ],
)
def test_a_damaged_file_is_reported(folder, name, damage):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert_reported_as_corrupt(folder)


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda d: settings(d).pop("shape"), id="missing-key"),
        pytest.param(lambda d: settings(d)["shape"].update(inputs=4), id="other-shape"),
        pytest.param(
            lambda d: settings(d)["recipes"][0]["options"].update(dropout=2), id="invalid-option"
        ),
    ],
)
def test_a_description_that_does_not_fit_is_reported(folder, edit):
    edit_description(folder, edit)
    assert_reported_as_corrupt(folder)


def test_a_newer_format_asks_for_an_upgrade_whatever_else_has_changed(folder):
    (folder / DESCRIPTION).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(UqflowError, match=rf"has format {FORMAT + 1}, .* Upgrade uqflow"):
        load_model(folder)


def test_a_method_that_is_not_installed_is_named(folder):
    edit_description(
        folder, lambda d: settings(d)["recipes"][0].update(implementation="absent_plugin:Method")
    )
    with pytest.raises(UqflowError, match="Cannot import 'absent_plugin:Method'"):
        load_model(folder)
