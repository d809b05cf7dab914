"""The four synthetic sets against the papers' formulas. Seeds are fixed, so no test is flaky."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from uqflow.data.dataset import GRID
from uqflow.data.settings import Synthetic
from uqflow.data.synthetic import build_synthetic

SOURCES = ["sine", "circles", "cubic", "heteroscedastic"]
LABELLED = ["train", "validation", "test"]


def build(source, train_size=5000, seed=0):
    settings = Synthetic(source=source, train_size=train_size)
    return build_synthetic(settings, np.random.default_rng(seed))


def assert_drawn_from(values, law):
    assert stats.kstest(values, law.cdf).pvalue > 1e-3


def wiggle(x):
    return 0.5 * (x + 0.5) ** 2 * np.sin(4 * x)


def slope_of(sine):
    x = sine.arrays[f"x/{GRID}"][-1, 0]
    return (sine.arrays["plot/mean"][-1] - wiggle(x)) / x


@pytest.mark.parametrize("source", SOURCES)
def test_splits_have_the_sizes_and_task_that_the_settings_promise(source):
    settings, dataset = Synthetic(source=source, train_size=21), build(source, 21)
    assert [len(dataset.x(split)) for split in [*LABELLED, "ood"]] == [21, 1000, 1000, 1000]
    assert [len(dataset.y(split)) for split in LABELLED] == [21, 1000, 1000]
    assert (dataset.facts.task, dataset.facts.classes or 1) == (settings.task, settings.outputs)
    assert not dataset.has_targets(GRID)


@pytest.mark.parametrize("source", SOURCES)
def test_the_seed_decides_the_data(source):
    def content(seed):
        return [array.tobytes() for array in build(source, 20, seed).arrays.values()]

    assert content(0) == content(0) != content(1)


@pytest.mark.parametrize("source", SOURCES)
def test_no_split_repeats_anothers_inputs(source):
    dataset = build(source, 1000)
    inputs = np.concatenate([dataset.arrays[f"x/{split}"] for split in LABELLED])
    assert len(np.unique(inputs, axis=0)) == 3000


@pytest.mark.parametrize(
    ("split", "low"), [("train", -1), ("validation", -1), ("test", -1), ("ood", 1)]
)
def test_sine_follows_equation_4_of_hybridbnn(split, low):
    dataset = build("sine")
    x, y = dataset.x(split)[:, 0], dataset.y(split)
    assert_drawn_from(x, stats.uniform(low, 2))
    assert_drawn_from(y - slope_of(dataset) * x - wiggle(x), stats.norm(0, np.sqrt(0.2)))


def test_sines_slope_is_standard_normal_over_seeds():
    assert_drawn_from([slope_of(build("sine", 4, seed)) for seed in range(300)], stats.norm())


@pytest.mark.parametrize("split", LABELLED)
@pytest.mark.parametrize(("source", "left_std"), [("cubic", 3), ("heteroscedastic", 15)])
def test_cubics_follow_appendix_d3_of_the_cdn_paper(source, left_std, split):
    dataset = build(source)
    x, y = dataset.x(split)[:, 0], dataset.y(split)
    assert_drawn_from(x, stats.uniform(-4, 8))
    assert_drawn_from((y - x**3)[x < 0], stats.norm(0, left_std))
    assert_drawn_from((y - x**3)[x >= 0], stats.norm(0, 3))


def test_the_heteroscedastic_test_set_is_also_split_by_its_noise():
    dataset, sides = build("heteroscedastic"), {"noisy_side": 15, "quiet_side": 3}
    for split, std in sides.items():
        assert_drawn_from(dataset.y(split) - dataset.x(split)[:, 0] ** 3, stats.norm(0, std))
    assert sorted(np.concatenate([dataset.y(split) for split in sides])) == sorted(
        dataset.y("test")
    )


def test_a_cubics_ood_inputs_lie_past_both_ends():
    x = build("cubic").x("ood")[:, 0]
    assert_drawn_from(np.abs(x), stats.uniform(4, 2))
    assert np.mean(x > 0) == pytest.approx(0.5, abs=0.05)


def test_plots_get_the_true_curve_and_noise():
    arrays = build("heteroscedastic").arrays
    x = arrays[f"x/{GRID}"][:, 0]
    assert (x[0], x[-1]) == (-6, 6)
    assert_allclose(arrays["plot/mean"], x**3)
    assert_allclose(arrays["plot/noise_std"], np.where(x >= 0, 3, 15))


@pytest.mark.parametrize(("label", "radius"), [(0, 1.0), (1, 0.4)])
def test_each_class_is_a_circle_with_noise_of_a_tenth(label, radius):
    dataset = build("circles")
    points = dataset.x("train")[dataset.y("train") == label]
    assert len(points) == 2500
    assert_drawn_from(np.linalg.norm(points, axis=1), stats.rice(radius / 0.1, scale=0.1))


def test_every_split_of_the_circles_passes_through_one_orthogonal_map():
    dataset = build("circles", 128)
    plane, inputs = (
        np.concatenate([dataset.arrays[f"{part}/{split}"] for split in dataset.splits])
        for part in ("plot", "x")
    )
    mapping = np.linalg.lstsq(plane, inputs)[0]
    assert mapping.shape == (2, 10)
    assert_allclose(plane @ mapping, inputs, atol=1e-10)
    assert_allclose(mapping @ mapping.T, np.eye(2), atol=1e-10)


def test_the_circles_ood_points_fill_the_frame_around_the_data():
    reach = np.abs(build("circles", 128).arrays["plot/ood"]).max(1)
    # For a uniform point, the area of the square through it is uniform too.
    assert_drawn_from(reach**2, stats.uniform(1.4**2, 3**2 - 1.4**2))
    assert 1.4 < reach.min() < reach.max() < 3


@pytest.mark.parametrize("reach", [1.5, 2, 10])
def test_the_circles_ratio_and_ood_region_can_be_set(reach):
    settings = Synthetic(source="circles", train_size=4000, radius_ratio=0.8, ood_reach=reach)
    data = build_synthetic(settings, np.random.default_rng(0))
    radii = np.linalg.norm(data.x("train"), axis=1)
    assert radii[data.y("train") == 1].mean() == pytest.approx(0.8, abs=0.02)
    outside = np.abs(data.arrays["plot/ood"]).max(1)
    assert len(outside) == 1000
    assert 1.4 < outside.min() < 0.98 * reach < outside.max() <= reach
    with pytest.raises(ValueError, match="for the source `circles`"):
        Synthetic(source="sine", train_size=20, ood_reach=reach)
