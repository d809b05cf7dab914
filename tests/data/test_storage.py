import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from uqflow.data.dataset import (
    FINAL,
    Dataset,
    Facts,
    load_predictions,
    save_arrays,
    save_predictions,
)

PIXELS = Dataset(
    Facts("classification", 10, ("noise",), (0.0, 1.0)),
    {"x/test": np.uint8([[0, 51, 255]]), "y/test": np.uint8([7]), "x/noise": np.full((1, 3), -2.0)},
)
CURVE = Dataset(
    Facts("regression"),
    {"x/test": np.array([[300.0]]), "y/test": np.array([0.5]), "plot/mean": np.zeros(2)},
)


def test_only_bytes_are_scaled_and_all_inputs_are_single_precision():
    assert_array_equal(PIXELS.x("test"), np.float32([[0, 0.2, 1]]), strict=True)
    assert_array_equal(CURVE.x("test"), np.float32([[300]]), strict=True)


def test_targets_take_the_type_that_their_task_needs():
    assert_array_equal(PIXELS.y("test"), np.int64([7]), strict=True)
    assert_array_equal(CURVE.y("test"), np.float32([0.5]), strict=True)


@pytest.mark.parametrize(("dataset", "splits"), [(PIXELS, ["test", "noise"]), (CURVE, ["test"])])
def test_a_dataset_survives_saving(tmp_path, dataset, splits):
    dataset.save(tmp_path / "data.npz")
    loaded = Dataset.load(tmp_path / "data.npz")
    assert (loaded.facts, loaded.splits) == (dataset.facts, splits)
    for key, array in dataset.arrays.items():
        assert_array_equal(loaded.arrays[key], array, strict=True)


def test_a_datasets_bytes_do_not_depend_on_the_clock(tmp_path, monkeypatch):
    PIXELS.save(tmp_path / "now.npz")
    monkeypatch.setattr(time, "time", lambda: 1e9)
    PIXELS.save(tmp_path / "then.npz")
    assert (tmp_path / "now.npz").read_bytes() == (tmp_path / "then.npz").read_bytes()


def test_nothing_is_pickled(tmp_path):
    with pytest.raises(ValueError, match="allow_pickle"):
        save_arrays(tmp_path / "data.npz", {"x": np.array([object()])})
    assert not any(tmp_path.iterdir())


def test_predictions_survive_saving(tmp_path):
    predictions = {
        "20": {"test": {"mean": np.zeros(2)}},
        FINAL: {"test": {"mean": np.ones(2), "std": np.arange(2.0)}, "ood": {"mean": np.ones(3)}},
    }
    save_predictions(tmp_path / "predictions.npz", predictions)
    assert_equal(load_predictions(tmp_path / "predictions.npz"), predictions)
