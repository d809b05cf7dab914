"""The real data sets, where UQFLOW_DATA_DIR holds them. Nothing is downloaded."""

import logging
import os
from pathlib import Path

import numpy as np
import pytest

from uqflow.data.image_sets.archives import read_checked
from uqflow.data.image_sets.build import build_images
from uqflow.data.image_sets.sources import NOTMNIST_FILE, SOURCES
from uqflow.data.settings import Images


def locate(source, file):
    if not (folder := os.environ.get("UQFLOW_DATA_DIR")):
        pytest.skip("UQFLOW_DATA_DIR is not set")
    path = SOURCES[source].find(file, Path(folder).expanduser())
    return path or pytest.skip(f"UQFLOW_DATA_DIR lacks {SOURCES[source].folder}/{file}")


@pytest.mark.parametrize(
    ("source", "first_labels", "mean_pixel"),
    [("mnist", [5, 0, 4, 1, 9], 0.131), ("fashion", [9, 0, 0, 3, 0], 0.286)],
)
def test_labelled_sets_split_as_in_the_cdn_authors_code(source, first_labels, mean_pixel):
    settings = Images(source=source, ood=["flipped_vertically"])
    dataset = build_images(settings, locate, np.random.default_rng(0))
    for split, size in {"train": 55_000, "validation": 5_000, "test": 10_000}.items():
        assert dataset.arrays[f"x/{split}"].shape == (size, 784)
        assert dataset.y(split).shape == (size,)
    assert dataset.y("validation")[:5].tolist() == first_labels
    assert dataset.x("train").mean() == pytest.approx(mean_pixel, abs=0.001)


def test_notmnist_gives_18724_images_and_counts_its_two_empty_files(caplog):
    caplog.set_level(logging.INFO)
    content = locate("notmnist", NOTMNIST_FILE).read_bytes()
    images = read_checked(NOTMNIST_FILE, content, SOURCES["notmnist"].content_sums[NOTMNIST_FILE])
    assert images.shape == (18_724, 784)
    assert "skipped 2 empty files" in caplog.text
