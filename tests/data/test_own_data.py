"""From paths in a config to an experiment's dataset, through the plan and its job."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.linear_model import Ridge

from uqflow.comparison.request import Request, check_data
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import Dataset
from uqflow.data.reading.image_folders import list_images
from uqflow.jobs import build_own_data
from uqflow.pipeline.plan import Plan

SPLITS = ("train", "validation", "test")
TABLE = {"source": "table.csv", "target": "y"}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(5, 2, 100), "kind": rng.choice(["p", "q"], 100)})
    frame = frame.assign(site=np.arange(100) // 5, y=1e9 + rng.normal(size=100))
    frame.to_csv("table.csv", index=False)
    return frame


def write_images(folders, count=10, shape=(6, 9, 3), dtype=np.uint8):
    """Returns each image, in the order in which they are read."""
    rng, written = np.random.default_rng(len(folders)), {}
    for folder in sorted(folders):
        Path(folder).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            path = f"{folder}/{index:02}.png"
            written[path] = rng.integers(np.iinfo(dtype).max, size=shape).astype(dtype)
            Image.fromarray(written[path]).save(path)
    return written


def split_folders(*parts):
    return [f"photos/{part}/{name}" for part in parts for name in ("ants", "bees")]


def plan_of(**dataset):
    return Plan({"experiments": {"mine": {"dataset": dataset, "methods": {"map": {}}}}})


def built(seed="0", **dataset):
    plan = plan_of(**dataset)
    path = Path(plan.dataset_path("mine", seed))
    build_own_data.run(plan.dataset("mine", seed), path, Path(), Path())
    return Dataset.load(path)


def rows_of(dataset):
    return [dataset.arrays[f"rows/{split}"] for split in SPLITS]


def test_a_table_is_divided_once_and_scaled_by_its_training_rows(table):
    table[:7].assign(a=50.0).to_csv("far.csv", index=False)
    dataset = built(**TABLE, ood=["far.csv", "synthetic_moved"], ignore=["site"])
    train, _, test = rows = rows_of(dataset)
    assert list(map(len, rows)) == [70, 10, 20]
    assert sorted(np.concatenate(rows)) == list(range(100))
    assert (dataset.facts.task, dataset.facts.ood) == ("regression", ("far", "synthetic_moved"))
    mean, std = table.a[train].mean(), table.a[train].std(ddof=0)
    assert_allclose(dataset.x("test")[:, 0], (table.a[test] - mean) / std, rtol=1e-5)
    assert_allclose(dataset.x("far")[:, 0], [(50 - mean) / std] * 7, rtol=1e-5)
    assert_allclose(dataset.y("test"), table.y[test] - table.y[train].mean(), atol=1e-5)


def test_seeds_draw_their_own_training_subsets_but_share_the_test_rows():
    first, second = (rows_of(built(seed, **TABLE, train_size=20)) for seed in "01")
    assert len(first[0]) == 20
    assert set(first[0]) != set(second[0])
    assert_array_equal(first[2], second[2])
    assert set(rows_of(built(**TABLE, split_seed=1))[2]) != set(first[2])


def test_groups_stay_together_and_times_stay_in_order(table):
    groups = [set(table.site[rows]) for rows in rows_of(built(**TABLE, group="site"))]
    assert sum(map(len, groups)) == table.site.nunique()
    train, validation, test = rows_of(built(**TABLE, time="site"))
    assert train.max() < validation.min() <= validation.max() < test.min()


def test_images_keep_their_size_and_colour_and_their_folders_give_the_split():
    written = write_images(split_folders("train", "val", "test"))
    dataset = built(source="photos", ood=["flipped_horizontally", "demo_letters"], rotations=[180])
    assert dataset.facts.image_shape == (3, 6, 9)
    assert dataset.facts.classes == 2
    for split, folder, rows in zip(SPLITS, ("train", "val", "test"), rows_of(dataset), strict=True):
        names = np.array(list(written))[rows]
        assert sorted(names) == [name for name in written if f"/{folder}/" in name]
        images = np.array([written[name] for name in names]).transpose(0, 3, 1, 2)
        assert_allclose(dataset.x(split).reshape(images.shape), images / 255, rtol=1e-6)
        assert_array_equal(dataset.y(split), ["bees" in name for name in names])
    assert set(dataset.y("test")[:4]) == {0, 1}
    for split, expected in [
        ("flipped_horizontally", images[..., ::-1]),
        ("rotated_180", images[..., ::-1, ::-1]),
    ]:
        assert_array_equal(dataset.arrays[f"x/{split}"].reshape(images.shape), expected)
    letters = dataset.x("demo_letters").reshape(-1, 3, 6, 9)
    assert_array_equal(letters[:, 0], letters[:, 2])


def test_without_a_test_folder_the_validation_folder_tests_here_and_in_compare():
    names = np.array(list(write_images(split_folders("train", "Val"))))
    train, validation, test = (names[rows] for rows in rows_of(built(source="photos")))
    assert set(test) == {name for name in names if "/Val/" in name}
    assert (len(train), len(validation)) == (16, 4)
    compared = check_data(Path("photos"), None, Request(target=None))
    assert compared.trial.prepared.schema.classes == ["ants", "bees"]
    assert set(names[compared.splits.split == "test"]) == set(test)


def test_a_class_that_is_called_train_is_no_split():
    write_images(["things/train/steam", "things/car"], count=1)
    listing = list_images(Path("things"))
    assert (set(listing.labels.values()), listing.parts) == ({"car", "train"}, {})


def test_other_images_take_the_shape_and_scale_of_the_source():
    write_images(["deep/a", "deep/b"], 15, (4, 5), np.uint16)
    write_images(["other/test"], 3, (8, 8), np.uint16)
    dataset = built(source="deep", ood=["other/test"])
    assert (dataset.facts.image_shape, dataset.facts.ood) == ((1, 4, 5), ("other_test",))
    assert len(np.unique(dataset.x("train"))) > 256
    assert dataset.x("other_test").shape == (3, 20)


def test_a_built_in_set_takes_a_folder_as_its_ood_images():
    written = np.array(list(write_images(["mine"], 3, (28, 28, 3)).values()))
    dataset = built(source="demo_digits", ood=["mine"], validation_size=10)
    grey = written @ [0.299, 0.587, 0.114] / 255
    assert_allclose(dataset.x("mine"), grey.reshape(3, -1), atol=0.51 / 255)


def test_mixed_sizes_are_made_one_with_a_warning(caplog):
    write_images(["photos/a"], 20, (200, 400, 3))
    write_images(["photos/b"], 10)
    assert built(source="photos", image_size=[2, 3]).facts.image_shape == (3, 2, 3)
    assert not caplog.text
    assert built(source="photos").facts.image_shape == (3, 64, 128)
    assert "differ in size" in caplog.text


def test_an_edit_changes_the_datasets_spec_and_touching_does_not():
    write_images(["photos/a", "photos/b", "other"], count=1)

    def spec():
        return plan_of(source="photos", ood=["other"]).dataset("mine", "shared")

    specs = [spec()]
    Path("photos/a/00.png").touch()
    Path("photos/.DS_Store").write_text("litter")
    assert spec() == specs[0]
    for edit in (
        lambda: Image.new("L", (3, 3)).save("other/00.png"),
        lambda: Path("photos/b").rename("photos/c"),
    ):
        edit()
        assert spec() not in specs
        specs.append(spec())


def test_the_plan_follows_an_edit_that_changes_the_task(table):
    assert plan_of(**TABLE).experiments["mine"].task == "regression"
    table.assign(y=table.kind).to_csv("table.csv", index=False)
    assert plan_of(**TABLE).experiments["mine"].task == "classification"


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"source": "tabel.csv"}, "source cannot be 'tabel.csv'.*Did you mean 'table.csv'"),
        ({"source": "table.csv"}, "predict with dataset.target"),
        (TABLE | {"target": "z"}, "There is no target column 'z'"),
        (TABLE | {"targt": "y"}, "Did you mean 'target'"),
        (TABLE | {"sheet": 2}, "dataset.sheet has no effect"),
        (TABLE | {"rotations": [90]}, "rotations has no effect on a table"),
        (TABLE | {"ood": ["noise"]}, "because the source holds a table"),
        (TABLE | {"ood": ["photos"]}, "because the source holds a table"),
        (TABLE | {"ood": ["./table.csv"]}, "holds the source itself"),
        (TABLE | {"test_size": 100}, "Lower dataset.test_size"),
        (TABLE | {"train_size": 71}, "Only 70 rows"),
        ({"source": "photos", "group": "site"}, "group has no effect on images"),
        ({"source": "photos", "ood": ["table.csv"]}, "because the source holds images"),
        ({"source": "photos/train/ants"}, "one sub-folder for each"),
        ({"source": "photos", "image_size": 600}, "Lower dataset.image_size"),
        ({"source": "photos"}, "training folder has no images of 'wasps'"),
    ],
)
def test_data_that_cannot_be_used_are_refused(dataset, message):
    write_images([*split_folders("train"), "photos/test/wasps"], count=1)
    with pytest.raises(UqflowError, match=message):
        built(**dataset)


def test_a_study_gets_every_label_and_its_test_rows_as_they_are():
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(120, size=1500), 10 * rng.normal(size=120)
    y = np.where(np.arange(1500) % 150 == 0, 99999, rng.normal(effects[shop]))
    pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "y": y}).to_csv(
        "table.csv", index=False
    )
    dataset = built(**TABLE)
    assert len(dataset.y("test")) == 300 and dataset.y("test").max() > 9e4
    assert dataset.y("train").max() < 100 and dataset.y("validation").max() < 100
    fitted = Ridge().fit(dataset.x("train"), dataset.y("train")).predict(dataset.x("test"))
    assert np.std(fitted - effects[shop[dataset.arrays["rows/test"]]]) < 2


def test_a_networks_inputs_say_what_a_text_does_to_the_target(table):
    moods = np.random.default_rng(0).choice(["good", "bad"], 100)
    codes = [f"{mood}-{row}" for row, mood in enumerate(moods)]
    table.assign(code=codes, y=table.y + 9 * (moods == "good")).to_csv("table.csv", index=False)
    dataset = built(**TABLE, text=["code"])
    for split in SPLITS:
        assert np.corrcoef(dataset.x(split)[:, -2], dataset.y(split))[0, 1] > 0.9
