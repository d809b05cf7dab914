"""Images through a backbone. A tiny network with random weights in a file keeps it offline."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from safetensors.torch import save_file

import uqflow
from uqflow.cli import main
from uqflow.comparison.request import Request, check_data
from uqflow.core.errors import UqflowError
from uqflow.data.backbones import extractor
from uqflow.data.backbones.extractor import Extractor
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.dataset import Dataset
from uqflow.jobs import extract_features
from uqflow.pipeline.plan import Plan

timm = pytest.importorskip("timm", reason="it needs the extra `backbone`")
NAME = "test_resnet.r160_in1k"
WEIGHTS = f"{NAME}.safetensors"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def write_weights(path=WEIGHTS, seed=0, name=NAME):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = timm.create_model(name).eval()
    save_file(network.state_dict(), path)
    return network


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start_anew()
    return write_weights()


def start_anew():
    """As another process would."""
    extractor._trained_on.cache_clear()


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Makes new weights the hub's latest. Its client's cache stands in for the hub."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub" / f"models--timm--{NAME}"
    (repository / "refs").mkdir(parents=True)
    Path(WEIGHTS).unlink()

    def publish(seed):
        snapshot = repository / "snapshots" / (str(seed) * 40)
        snapshot.mkdir(parents=True)
        write_weights(snapshot / "model.safetensors", seed)
        (repository / "refs/main").write_text(snapshot.name)
        return snapshot

    return publish


@pytest.fixture
def photos():
    """Reddish ants and greenish bees of mixed sizes, in the order in which they are read."""
    rng, paths = np.random.default_rng(0), []
    for part, count in (("train", 13), ("val", 3)):
        for channel, label in enumerate(("ants", "bees")):
            Path("photos", part, label).mkdir(parents=True)
            for index in range(count):
                pixels = rng.integers(128, size=(40 + index, 60, 3), dtype=np.uint8)
                pixels[:, 25:, channel] += 127
                paths.append(Path("photos", part, label, f"{index:02}.png"))
                Image.fromarray(pixels).save(paths[-1])
    return paths


@pytest.fixture
def passes(monkeypatch):
    """An entry for each image that goes through the network."""
    from uqflow.data.backbones.network import FrozenNetwork

    seen, call = [], FrozenNetwork.__call__
    monkeypatch.setattr(FrozenNetwork, "__call__", lambda *given: seen.append(1) or call(*given))
    return seen


@torch.no_grad()
def by_timm(network, images):
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    batch = torch.stack([prepare(image.convert("RGB")) for image in images])
    return network.forward_head(network.forward_features(batch), pre_logits=True).numpy()


def plan_of(dataset, **keys):
    experiment = {"dataset": {"backbone": WEIGHTS} | dataset, "methods": {"map": {}}} | keys
    return Plan({"experiments": {"mine": experiment}})


def built(seed="0", **dataset):
    """The dataset, and a function that undoes its scaling."""
    spec = plan_of(dataset).dataset("mine", seed)
    assert spec["job"] == "extract_features"
    extract_features.run(spec, Path("dataset.npz"), Path(), Path(), Path("cache"))
    dataset = Dataset.load(Path("dataset.npz"))
    encoder = Preprocessing.model_validate_json(dataset.arrays["preprocessing"].item()).encoder
    return dataset, lambda split: dataset.x(split) * encoder.spread + encoder.centre


def test_a_study_gets_timms_features_of_whole_images_and_computes_each_once(
    network, photos, passes
):
    shutil.copytree("photos/val/ants", "others")
    shifts = {"ood": ["flipped_horizontally", "others"], "rotations": [180], "rotated_size": 4}
    dataset, features = built(source="photos", **shifts)
    test = [Image.open(photos[row]) for row in dataset.arrays["rows/test"]]
    for split, images in {
        "test": test,
        "flipped_horizontally": [each.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for each in test],
        "rotated_180": [each.transpose(Image.Transpose.ROTATE_180) for each in test[:4]],
        "others": map(Image.open, sorted(Path("others").iterdir())),
    }.items():
        assert_allclose(features(split), by_timm(network, images), atol=1e-5)
    assert_allclose(dataset.x("train").mean(0), 0, atol=1e-5)
    assert dataset.x("train").var(0).mean() == pytest.approx(1, rel=1e-4)
    assert len(passes) == 32 + 6 + 4

    Image.new("RGB", (50, 50), "blue").save(photos[0])
    built("1", source="photos", train_size=10, **shifts)
    assert len(passes) == 32 + 6 + 4 + 1


def test_images_are_corrupted_before_the_backbone(network):
    for index in range(30):
        Path(f"shades/{index % 3}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 16), (index, 50, 90)).save(f"shades/{index % 3}/{index:02}.png")
    dataset, features = built(source="shades", shifts={"brightness": [2]}, held_out_classes=[1])
    files = sorted(Path("shades").glob("*/*"))
    test = (Image.open(files[row]) for row in dataset.arrays["rows/test"])
    brighter = (each.point(lambda value: value + 51) for each in test)
    assert_allclose(features("brightness_2"), by_timm(network, brighter), atol=1e-5)
    assert len(features("held_out_classes")) == 10


def test_a_built_in_set_goes_through_a_backbone(network):
    sizes = {"train_size": 10, "validation_size": 4, "test_size": 4}
    dataset, features = built(source="demo_digits", ood=["flipped_vertically"], **sizes)
    from uqflow.data.image_sets.stand_ins import digits

    images = digits()["x/test"][:4].reshape(-1, 28, 28)
    assert_allclose(features("test"), by_timm(network, map(Image.fromarray, images)), atol=1e-5)
    assert (dataset.facts.bounds, dataset.facts.image_shape) == (None, None)


def test_deep_images_share_the_scale_of_their_whole_pixels(network):
    deep = np.random.default_rng(0).integers(1000, 3000, (30, 50, 50)).astype(np.uint16)
    deep[0, 0, :2] = 500, 4000
    for index, pixels in enumerate(deep):
        Path(f"scans/{index // 15}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"scans/{index // 15}/{index:02}.png")
    prepared = check_data(
        Path("scans"), None, Request(target=None, backbone=WEIGHTS)
    ).trial.prepared
    shown = np.rint(255 * ((deep - 500) / 3500)).astype(np.uint8)
    assert_allclose(prepared.features, by_timm(network, map(Image.fromarray, shown)), atol=1e-5)


def test_a_comparison_suggests_a_backbone_and_its_model_then_reads_image_files(photos):
    (warning,) = check_data(Path("photos"), None, Request(target=None)).account["table"]["warnings"]
    assert "backbone=" in warning
    found = uqflow.compare("photos", backbone=WEIGHTS, methods="linear", folds=2, out="out")
    assert "add backbone=" not in Path("out/report.html").read_text()

    model, files = uqflow.load("out"), [photos[-1], photos[-6], photos[-1]]
    assert model.predict(files).tolist() == ["bees", "ants", "bees"]
    probabilities = found.best.predict_proba("photos/val")
    assert_allclose(model.predict_proba(files), probabilities[[-1, 0, -1]], rtol=1e-12)
    printed = CliRunner().invoke(main, ["predict", "out", str(photos[-1])])
    assert printed.stdout.splitlines()[1].startswith(f"{photos[-1]},bees,")

    Path("elsewhere").mkdir()
    Path(WEIGHTS).rename(f"elsewhere/{WEIGHTS}")
    assert model.predict(files).tolist() == ["bees", "ants", "bees"]  # Its network is kept.
    start_anew()
    with pytest.raises(UqflowError, match="which is gone"):
        model.predict(files)
    os.chdir("elsewhere")
    assert_array_equal(model.predict_proba("../photos/val"), probabilities)
    write_weights(seed=1)
    start_anew()
    with pytest.raises(UqflowError, match="not those that this model was trained on"):
        model.predict("../photos/val")


def test_a_model_builds_its_backbone_once_and_from_the_revision_that_it_was_trained_on(
    photos, publish, monkeypatch
):
    snapshot = publish(1)
    model = uqflow.compare("photos", backbone=NAME, methods="linear", folds=2).best
    model.save("out")
    builds, create = [], timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda *a, **k: builds.append(1) or create(*a, **k))
    expected = np.concatenate([model.predict_proba([photo]) for photo in photos[:2]])
    assert len(builds) == 1

    publish(2)
    start_anew()
    with monkeypatch.context() as offline:
        offline.setattr("timm.models._hub.hf_hub_download", None)
        assert_allclose(uqflow.load("out").predict_proba(photos[:2]), expected)

    (snapshot / "model.safetensors").rename("downloaded")
    start_anew()
    with pytest.raises(UqflowError, match=f"at revision {snapshot.name} elsewhere, save it as"):
        uqflow.load("out").predict(photos[:2])
    Path("downloaded").rename(WEIGHTS)
    assert_allclose(uqflow.load("out").predict_proba(photos[:2]), expected)


def test_a_file_of_weights_runs_no_pickled_code():
    class Marker:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"weight": Marker()}, f"{NAME}.pth")
    with pytest.raises(UqflowError, match="does not hold the weights"):
        Extractor(f"{NAME}.pth")
    assert not Path("ran").exists()


def test_other_weights_rerun_a_study_and_share_no_cache(photos):
    def state():
        spec = plan_of({"source": "photos"}).dataset("mine", "shared")
        return spec, Extractor(WEIGHTS, Path("cache")).folder

    before = state()
    write_weights(seed=1)
    assert all(old != new for old, new in zip(before, state(), strict=True))


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        ("resnet18.a1_in1", "Did you mean 'resnet18.a1_in1k'"),
        ("absent.pth", "no file of weights"),
        ("model.safetensors", "Rename it"),
        ("test_vit.safetensors", "they differ at"),
        (f"{NAME}.pth", "does not hold the weights"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(backbone, message):
    for copy in ("model.safetensors", "test_vit.safetensors"):
        shutil.copy(WEIGHTS, copy)
    Path(f"{NAME}.pth").write_text("<html>")
    with pytest.raises(UqflowError, match=message):
        Extractor(backbone)


def test_without_the_hub_or_timm_it_says_what_to_do(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    with pytest.raises(UqflowError, match=f"save it as {WEIGHTS}"):
        Extractor(NAME)
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(UqflowError, match=r"uqflow\[backbone\]"):
        Extractor(NAME)


def test_settings_that_do_not_go_with_a_backbone_are_refused(photos):
    pd.DataFrame({"x": range(40), "y": [0, 1] * 20}).to_csv("table.csv", index=False)
    for dataset, keys, message in [
        ({"source": "table.csv", "target": "y"}, {}, "backbone has no effect on a table"),
        ({"source": "photos", "image_size": 8}, {}, "image_size has no effect"),
        ({"source": "photos", "ood": ["noise"]}, {}, "cannot hold noise"),
        ({"source": "photos", "backbone": "absent.pt"}, {}, "is no file"),
        ({"source": "photos"}, {"attacks": {}}, "attacks would change"),
    ]:
        with pytest.raises(UqflowError, match=message):
            plan_of(dataset, **keys)
    with pytest.raises(UqflowError, match="no effect on a table"):
        uqflow.compare("table.csv", "y", backbone=WEIGHTS)


@pytest.mark.skipif(
    not (os.environ.get("UQFLOW_TEST_HUB") and os.environ.get("UQFLOW_DATA_DIR")),
    reason="it needs UQFLOW_TEST_HUB=1, to fetch weights, and photos in UQFLOW_DATA_DIR",
)
def test_a_pretrained_resnet_tells_ants_from_bees():
    photos = Path(os.environ["UQFLOW_DATA_DIR"], "photos")
    if not photos.is_dir():
        pytest.skip(f"there is no {photos}")
    found = uqflow.compare(photos, backbone="resnet18.a1_in1k", methods="linear")
    assert found.leaderboard.set_index("method").accuracy["linear"] >= 0.9
