import numpy as np
import pytest
from numpy.testing import assert_array_equal

from uqflow.data.image_sets import stand_ins
from uqflow.data.image_sets.build import build_images
from uqflow.data.settings import Images


@pytest.fixture(scope="module")
def demo():
    settings = Images(
        source="demo_digits", ood=["demo_letters"], auxiliary="demo_patches", validation_size=500
    )
    return build_images(
        settings, lambda *file: pytest.fail(f"The demo asked for {file}"), np.random.default_rng(0)
    )


def distinct(images):
    return {image.tobytes() for image in images}


@pytest.mark.parametrize(
    ("split", "count"),
    [
        ("train", 3500),
        ("validation", 500),
        ("test", 1000),
        ("demo_letters", 1000),
        ("auxiliary", 2000),
    ],
)
def test_stand_ins_are_varied_images_in_mnists_format(demo, split, count):
    images = demo.arrays[f"x/{split}"]
    assert (images.shape, images.dtype) == ((count, 784), np.uint8)
    assert len(distinct(images)) > 0.95 * count
    assert np.ptp(images) > 250


def test_no_test_digit_is_trained_on(demo):
    assert not distinct(demo.x("test")) & distinct(demo.x("train"))


def test_digits_keep_their_labels_through_the_shuffle(demo):
    x, y = demo.x("train"), demo.y("train")
    centres = np.stack([x[y == digit].mean(0) for digit in range(10)])
    nearest = (2 * demo.x("test") @ centres.T - np.square(centres).sum(1)).argmax(1)
    assert set(demo.y("test")) == set(demo.y("validation")) == set(range(10))
    assert np.mean(nearest == demo.y("test")) > 0.7


def test_every_letter_reaches_each_edge_of_its_image(demo):
    letters = demo.x("demo_letters").reshape(-1, 28, 28)
    for edge in (letters[:, :2], letters[:, -2:], letters[:, :, :2], letters[:, :, -2:]):
        assert edge.any(axis=(1, 2)).all()


@pytest.mark.parametrize(
    ("make", "split"), [(stand_ins.letters, "demo_letters"), (stand_ins.patches, "auxiliary")]
)
def test_drawn_stand_ins_are_the_same_every_time(demo, make, split):
    assert_array_equal(make(), demo.arrays[f"x/{split}"])
