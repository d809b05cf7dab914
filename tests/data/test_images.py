import gzip
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from data.raw_files import HTML, idx, png, random_images, source_of, tar_gz
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import Facts
from uqflow.data.image_sets.build import build_images
from uqflow.data.image_sets.sources import IDX_FILES, NOTMNIST_FILE, SOURCES
from uqflow.data.settings import Images

# Half of the labels are zeros, so a subset that is merely random would not be balanced.
TRAIN_LABELS = np.random.default_rng(0).permutation(np.r_[np.zeros(90, int), 1 + np.arange(90) % 9])
TEST_LABELS = np.arange(20) % 10
TRAIN, TEST = random_images(180, seed=1), random_images(20, seed=2)
FASHION_TRAIN, FASHION_TEST = 255 - TRAIN, 255 - TEST
LETTERS = random_images(12, seed=3)


def rows(images):
    return images.reshape(len(images), -1)


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Builds a dataset from tiny files that take the place of the real ones."""
    for name in SOURCES:
        (tmp_path / name).mkdir()
    for name, train, test in [("mnist", TRAIN, TEST), ("fashion", FASHION_TRAIN, FASHION_TEST)]:
        parts = map(idx, (train, TRAIN_LABELS, test, TEST_LABELS))
        contents = dict(zip(IDX_FILES, parts, strict=True))
        monkeypatch.setitem(SOURCES, name, source_of(name, contents))
        for file, content in contents.items():
            (tmp_path / name / file).write_bytes(gzip.compress(content, compresslevel=0))
    letters = source_of("notmnist", {NOTMNIST_FILE: LETTERS.tobytes()})
    monkeypatch.setitem(SOURCES, "notmnist", letters)
    archive = tar_gz({f"A/{index:02}.png": png(image) for index, image in enumerate(LETTERS)})
    (tmp_path / "notmnist" / NOTMNIST_FILE).write_bytes(archive)

    def build(seed=0, **changes):
        settings = Images(
            **{"source": "mnist", "ood": ["notmnist"], "validation_size": 10} | changes
        )
        return build_images(
            settings, lambda name, file: tmp_path / name / file, np.random.default_rng(seed)
        )

    return build


def training_rows(dataset):
    """Where each of the dataset's training images stands in the file."""
    row_of = {image.tobytes(): row for row, image in enumerate(TRAIN)}
    return [row_of[image.tobytes()] for image in dataset.arrays["x/train"]]


def test_the_first_training_images_validate_and_the_others_train(build):
    dataset = build()
    for split, images, labels in [
        ("validation", TRAIN[:10], TRAIN_LABELS[:10]),
        ("train", TRAIN[10:], TRAIN_LABELS[10:]),
        ("test", TEST, TEST_LABELS),
    ]:
        assert_array_equal(dataset.arrays[f"x/{split}"], rows(images))
        assert_array_equal(dataset.y(split), labels)
    assert dataset.facts == Facts("classification", 10, ("notmnist",), (0, 1), (1, 28, 28))


def test_ood_sets_are_unlabelled_test_images_and_the_auxiliary_set_is_training_images(build):
    dataset = build(ood=["notmnist", "fashion"], auxiliary="fashion")
    expected = {"notmnist": LETTERS, "fashion": FASHION_TEST, "auxiliary": FASHION_TRAIN}
    for split, images in expected.items():
        assert_array_equal(dataset.arrays[f"x/{split}"], rows(images))
        assert not dataset.has_targets(split)


def test_flips_mirror_the_test_images(build):
    arrays = build(ood=["flipped_horizontally", "flipped_vertically"]).arrays
    assert_array_equal(arrays["x/flipped_horizontally"], [np.fliplr(x).ravel() for x in TEST])
    assert_array_equal(arrays["x/flipped_vertically"], [np.flipud(x).ravel() for x in TEST])


def test_rotated_splits_are_the_first_test_images_turned_with_their_labels(build):
    dataset = build(rotations=[0, 90, 180], rotated_size=6)
    for quarters in range(3):
        split = f"rotated_{90 * quarters}"
        assert_array_equal(dataset.arrays[f"x/{split}"], rows(np.rot90(TEST[:6], quarters, (1, 2))))
        assert_array_equal(dataset.y(split), TEST_LABELS[:6])
    assert dataset.facts.ood == ("notmnist",)


def test_other_angles_agree_with_scipys_rotation_away_from_the_edge(build):
    turned = build(rotations=[15]).arrays["x/rotated_15"].reshape(TEST.shape)
    expected = [ndimage.rotate(x.astype(float), 15, reshape=False, order=1) for x in TEST]
    assert np.abs(turned - np.array(expected))[:, 4:-4, 4:-4].max() <= 1


def test_noise_is_standard_normal_and_not_scaled_like_pixels(build):
    noise = build(ood=["noise"]).x("noise")
    assert noise.shape == (20, 784)
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.03)


def test_test_size_shortens_the_test_set_and_every_ood_set(build):
    ood = ["notmnist", "fashion", "noise", "flipped_vertically"]
    dataset = build(ood=ood, test_size=5)
    assert {len(dataset.x(split)) for split in ["test", *ood]} == {5}
    assert_array_equal(dataset.y("test"), TEST_LABELS[:5])


def test_a_shortened_notmnist_comes_from_the_whole_archive_whatever_the_seed(build):
    place_of = {image.tobytes(): place for place, image in enumerate(LETTERS)}
    first, second = (build(seed, test_size=6).arrays["x/notmnist"] for seed in (0, 1))
    places = {place_of[image.tobytes()] for image in first}
    assert len(places) == 6
    assert min(places) < 6 <= max(places)
    assert_array_equal(first, second)


@pytest.mark.parametrize("size", [7, 30, 43])
def test_a_subset_is_balanced_and_apart_from_the_validation_images(build, size):
    dataset = build(train_size=size)
    chosen = training_rows(dataset)
    assert len(chosen) == len(set(chosen)) == size
    assert min(chosen) >= 10
    assert_array_equal(dataset.y("train"), TRAIN_LABELS[chosen])
    assert np.ptp(np.bincount(dataset.y("train"), minlength=10)) <= 1


@pytest.mark.parametrize("changes", [{}, {"train_size": 30}, {"ood": ["noise"]}], ids=str)
def test_settings_know_whether_the_seed_matters(build, changes):
    def content(seed):
        return [array.tobytes() for array in build(seed, **changes).arrays.values()]

    settings = Images(**{"source": "mnist", "ood": ["notmnist"]} | changes)
    assert content(0) == content(0)
    assert (content(0) != content(1)) == settings.varies_with_seed


@pytest.mark.parametrize("sizes", [{"validation_size": 180}, {"train_size": 171}], ids=str)
def test_more_images_than_there_are_is_an_error(build, sizes):
    with pytest.raises(UqflowError, match="mnist has only 180 training images"):
        build(**sizes)


@pytest.mark.parametrize("file", [f"mnist/{IDX_FILES[2]}", f"notmnist/{NOTMNIST_FILE}"])
def test_a_corrupt_local_file_is_named_and_left_alone(build, tmp_path, file):
    path = tmp_path / file
    path.write_bytes(HTML)
    with pytest.raises(UqflowError, match=rf"The file {re.escape(str(path))} .* Replace it"):
        build()
    assert path.read_bytes() == HTML


@pytest.mark.parametrize("file", [f"mnist/{IDX_FILES[0]}", f"notmnist/{NOTMNIST_FILE}"])
def test_no_stand_in_replaces_a_missing_file(build, tmp_path, file):
    (tmp_path / file).unlink()
    with pytest.raises(FileNotFoundError, match=file):
        build()
