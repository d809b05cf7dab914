from dataclasses import replace

import pytest

from uqflow.data.image_sets.sources import NOTMNIST_FILE, SOURCES

IMAGES = "train-images-idx3-ubyte.gz"


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


@pytest.mark.parametrize(
    ("source", "file", "place"),
    [
        ("mnist", IMAGES, f"mnist/{IMAGES}"),
        ("mnist", IMAGES, "mnist/train-images-idx3-ubyte"),
        ("mnist", IMAGES, f"MNIST/raw/{IMAGES}"),
        ("fashion", IMAGES, f"fashion-mnist/{IMAGES}"),
        ("fashion", IMAGES, "FashionMNIST/raw/train-images-idx3-ubyte"),
        ("notmnist", NOTMNIST_FILE, "notmnist/notMNIST_small.tar.gz"),
        ("notmnist", NOTMNIST_FILE, "notmnist/notMNIST_small.zip"),
    ],
)
def test_a_copy_is_found_in_our_layout_or_torchvisions(tmp_path, source, file, place):
    copy = put(tmp_path / place)
    assert SOURCES[source].find(file, tmp_path).samefile(copy)


def test_another_data_sets_file_of_the_same_name_is_no_copy(tmp_path):
    put(tmp_path / "fashion-mnist" / IMAGES)
    assert SOURCES["mnist"].find(IMAGES, tmp_path) is None


def test_a_folder_with_the_files_name_is_no_copy(tmp_path):
    (tmp_path / "mnist" / IMAGES).mkdir(parents=True)
    assert SOURCES["mnist"].find(IMAGES, tmp_path) is None


def test_the_systems_copy_serves_until_data_dir_has_one(tmp_path):
    source = replace(SOURCES["fashion"], system_folder=str(tmp_path / "system"))
    system_copy = put(tmp_path / "system" / IMAGES)
    assert source.find(IMAGES, tmp_path / "data") == system_copy
    own_copy = put(tmp_path / "data/fashion-mnist" / IMAGES)
    assert source.find(IMAGES, tmp_path / "data") == own_copy
