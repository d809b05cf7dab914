"""Labelled shifts, corruptions, held-out classes and unscaled inputs, from config to dataset."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from uqflow.core.errors import UqflowError
from uqflow.data.corruptions import corrupted
from uqflow.data.dataset import Dataset
from uqflow.data.settings import CORRUPTIONS, SEVERITIES
from uqflow.data.split_columns import split_labels, stored_preprocessing
from uqflow.jobs import build_own_data
from uqflow.pipeline.plan import Plan

SHADES = {"ants": 40, "bees": 120, "wasps": 200}
TABLE = {"source": "table.csv", "target": "y"}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    columns = {"start": 1, "id": np.arange(100) * 500, "flag": rng.integers(2, size=100)}
    frame = pd.DataFrame(columns | {"y": 100 + rng.normal(size=100)})
    frame.to_csv("table.csv", index=False)
    return frame


def write_images(root, shades=SHADES, count=15):
    """An image's class can be read from its shade."""
    rng = np.random.default_rng(0)
    for name, shade in shades.items():
        Path(root, name).mkdir(parents=True)
        for index in range(count):
            pixels = shade + rng.integers(10, size=(6, 8, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(f"{root}/{name}/{index}.png")


def built(**dataset):
    plan = Plan({"experiments": {"mine": {"dataset": dataset, "methods": {"map": {}}}}})
    path = Path(plan.dataset_path("mine", "0"))
    build_own_data.run(plan.dataset("mine", "0"), path, Path(), Path())
    found = Dataset.load(path)
    assert plan.experiments["mine"].dataset.outputs == (found.facts.classes or 1)
    return found


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_each_severity_takes_an_image_further_from_itself(name):
    image = np.random.default_rng(0).integers(60, 130, (3, 32, 24), np.uint8)
    damaged = [corrupted(image, name, severity, 0) for severity in SEVERITIES]
    assert {(each.shape, each.dtype) for each in damaged} == {(image.shape, image.dtype)}
    distances = [np.abs(each - image.astype(float)).mean() for each in damaged]
    assert np.all(np.diff([0, *distances]) > 0)


def test_held_out_classes_are_only_an_ood_set_and_shifts_keep_their_labels():
    write_images("photos")
    write_images("dusk", {name: shade + 5 for name, shade in SHADES.items()}, 4)
    shifts = ["dusk", "blur", {"brightness": [2]}]
    dataset = built(source="photos", held_out_classes=["bees"], shifts=shifts, shifted_size=4)
    assert dataset.facts.ood == ("held_out_classes",)
    assert stored_preprocessing(dataset).table.classes == ["ants", "wasps"]
    assert_allclose(255 * dataset.x("held_out_classes").mean(1), np.full(15, 125), atol=2)
    for split in ("train", "validation", "test", "dusk", "blur_1", "blur_5"):
        shades = np.array([45, 205])[dataset.y(split)]
        assert_allclose(255 * dataset.x(split).mean(1), shades, atol=7)
    assert len(dataset.y("dusk")) == 8
    assert_allclose(dataset.x("brightness_2"), dataset.x("test")[:4].clip(0, 0.8) + 0.2, atol=3e-3)
    assert "brightness_1" not in dataset.splits


def test_a_built_in_set_keeps_the_numbers_of_its_other_classes():
    write_images("mine", {"0": 0, "3": 60, "9": 180}, 2)
    data = {"source": "demo_digits", "validation_size": 100, "shifts": ["mine"]}
    whole, cut = built(**data, ood=["noise"]), built(**data, held_out_classes=[3, 5])
    is_held = np.isin(whole.y("test"), [3, 5])
    assert_array_equal(cut.x("held_out_classes"), whole.x("test")[is_held])
    assert_array_equal(np.array(cut.facts.labels)[cut.y("test")], whole.y("test")[~is_held])
    assert_array_equal(cut.y("mine"), np.where(cut.x("mine").mean(1) > 0.5, 7, 0))


def test_a_shifted_table_has_its_targets_in_the_units_of_the_others(table):
    table[:6].assign(y=[110] * 5 + [None]).to_csv("later.csv", index=False)
    dataset = built(**TABLE, shifts=["later.csv"])
    assert_allclose(dataset.y("later"), [110 - stored_preprocessing(dataset).offset] * 5)
    assert_array_equal(split_labels(dataset, "later").targets, [110] * 5)


def test_unscaled_columns_pass_untouched_whatever_they_look_like(table):
    dataset = built(**TABLE, scale=False)
    rows = table.iloc[dataset.arrays["rows/train"]]
    assert_array_equal(dataset.x("train"), rows.drop(columns="y"))
    assert_allclose(dataset.y("train"), rows["y"], rtol=1e-6)
    for cell in ("word", "", 2**24 + 1):
        table.assign(flag=[cell] + [0] * 99).to_csv("table.csv", index=False)
        with pytest.raises(UqflowError, match="each cell must be a number"):
            built(**TABLE, scale=False)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (TABLE | {"shifts": ["blur"]}, "source holds a table"),
        (TABLE | {"held_out_classes": [1]}, "no classes"),
        (TABLE | {"scale": False, "categorical": ["flag"]}, "Leave out one"),
        ({"source": "photos", "scale": False}, "no effect on images"),
        ({"source": "photos", "shifts": ["blurr"]}, "Did you mean 'blur'"),
        ({"source": "photos", "shifts": {"blur": [6]}}, "severities from 1 to 5"),
        ({"source": "photos", "held_out_classes": ["bee"]}, "Did you mean 'bees'"),
        ({"source": "photos", "held_out_classes": ["bees", "ants"]}, "fewer than two"),
    ],
)
def test_what_cannot_be_built_is_refused(dataset, message):
    write_images("photos", count=1)
    with pytest.raises(UqflowError, match=message):
        built(**dataset)
