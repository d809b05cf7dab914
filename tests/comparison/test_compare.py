"""`uqflow compare` and `uqflow predict` as a user runs them."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

import uqflow
from checkout import ROOT
from uqflow.cli import main
from uqflow.comparison.job_specs import JobSpecs
from uqflow.comparison.request import Request, check_data, schedule_for
from uqflow.core.errors import FitWarning
from uqflow.learning.catalog import BUILT_IN, RULES
from uqflow.predictor.blending import Blend

pytestmark = pytest.mark.xdist_group("compare")

TARGET = "<script>$x_{$"
CLASSES = ["=1+1", "-1", "a; b"]
NEIGHBOURS = "sklearn.neighbors:KNeighborsClassifier"
OWN_METHODS = f"broken:Broken,noisy_inputs:NOISY,{NEIGHBOURS},blend"
BROKEN_METHOD = """
from noisy_inputs import NoisyInputs

class Broken(NoisyInputs):
    def fit(self, session):
        raise RuntimeError("<b>no luck</b>")
"""
SPOILER = """
from sklearn.linear_model import Ridge
from uqflow.predictor.blending import Blend

class Spoiler(Ridge):
    pass

Blend.combine = lambda *given: 1 / 0
"""


def start(folder, *arguments):
    paths = os.pathsep.join([str(ROOT / "src"), str(ROOT / "examples"), "."])
    return subprocess.Popen(
        [sys.executable, "-m", "uqflow.cli", "compare", *arguments, "--cores", "2"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def compare(folder, *arguments):
    process = start(folder, *arguments)
    output, _ = process.communicate()
    assert process.returncode == 0, output
    return output


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def predict(*arguments):
    result = invoke("predict", *arguments)
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), dtype={"set": str})


def refusal(*arguments):
    result = invoke(*arguments)
    assert result.exit_code != 0
    return result.output


def log_of(out, job):
    (log,) = out.glob(f"work/logs/{job}.*.log")
    return log.read_text()


def measurements(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "site": rng.choice(["n", "s"], rows)})
    signal = 40 * frame.x + 20 * (frame.site == "n")
    return frame.assign(y=1e9 + signal + rng.normal(scale=np.where(frame.site == "n", 6.9, 1.5)))


REGRESSION = ["my data.csv", "--target", "y", "--methods", "mcd,dpn", "--steps", "200"]
REGRESSION += ["--folds", "2", "--coverage-by", "site"]


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression {with} space")
    measurements(400).to_csv(folder / "my data.csv", index=False)
    output = compare(folder, *REGRESSION, "--seeds", "2")
    return folder, folder / "results/my data", output


@pytest.fixture(scope="module")
def classification(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classification")
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=150)
    frame = pd.DataFrame(rng.normal(size=(150, 2)) + 5 * np.eye(3)[codes, :2], columns=["=u", "v"])
    frame.assign(**{TARGET: np.array(CLASSES)[codes]}).to_csv(folder / "data.csv", index=False)
    (frame + 30).to_csv(folder / "far.csv", index=False)
    (folder / "broken.py").write_text(BROKEN_METHOD)
    output = compare(
        folder,
        *("data.csv", "--target", TARGET, "--ood", "far.csv", "--out", "out", "--folds", "2"),
        *("--methods", OWN_METHODS, "--steps", "60"),
    )
    return folder, folder / "out", output


def test_regression_reports_in_the_targets_units(regression):
    _, out, output = regression
    board = pd.read_csv(out / "leaderboard.csv", index_col="method")
    assert list(board.index) == ["mcd", "no_skill"]
    assert 3.5 < board.rmse["mcd"] < 8
    assert 30 < board.rmse["no_skill"] < 55
    assert list(board.tied) == [True, False]
    assert "Use mcd" in output
    assert "Left out dpn: dpn does not do regression." in output
    assert "synthetic shifts" in (out / "report.html").read_text()
    assert set(pd.read_csv(out / "metrics.csv").seed) == {0, 1}


def test_later_folds_take_the_settings_that_were_best_on_the_first(regression):
    _, out, _ = regression
    log = log_of(out, "mcd/0.0").splitlines()
    nlls = [float(line.split()[-1]) for line in log if "validation NLL" in line]
    assert len(nlls) == 3
    fits = list(out.glob("work/fits/mcd/*/*/model.json"))
    assert len(fits) == 4
    for fit in fits:
        (recipe,) = json.loads(fit.read_text())["members"][0]["settings"]["recipes"]
        assert recipe["options"]["dropout"] == [0.05, 0.01, 0.2][np.argmin(nlls)]


def test_preprocessing_sees_training_rows_alone(regression):
    folder, out, _ = regression
    train = pd.read_csv(folder / "my data.csv")[pd.read_csv(out / "splits.csv").split == "train"]
    preprocessing = json.loads((out / "models/mcd/predictor.json").read_text())["preprocessing"]
    assert preprocessing["encoder"]["columns"][0]["mean"] == pytest.approx(train.x.mean())
    assert preprocessing["offset"] == pytest.approx(train.y.mean(), abs=1e-5)


def test_the_saved_model_is_the_one_that_was_scored_and_calibrated(regression):
    folder, out, _ = regression
    rows = predict(out, folder / "my data.csv").join(pd.read_csv(folder / "my data.csv"))
    splits = pd.read_csv(out / "splits.csv").split
    scored = pd.read_csv(out / "metrics.csv").query("seed == 0 & split == 'test'")
    rmse = np.sqrt(((rows.prediction - rows.y)[splits == "test"] ** 2).mean())
    assert rmse == pytest.approx(scored.set_index("metric").value["rmse"], rel=1e-5)
    assert len(json.loads((out / "models/mcd/predictor.json").read_text())["calibration"]) == 360
    np.testing.assert_allclose(rows["std"], np.hypot(rows.aleatoric, rows.epistemic))


def test_new_rows_are_covered_in_order_and_strange_ones_flagged(regression, tmp_path):
    _, out, _ = regression
    new = measurements(2000, seed=1)
    new.loc[0, "x"], new.loc[1, "site"], new.loc[2, "x"] = 1e30, "elsewhere", np.nan
    new[["site", "x"]].rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False, sep=";")
    rows = predict(out / "models/mcd", tmp_path / "new.csv", "--level", "0.8")
    assert np.isfinite(rows.drop(columns="unfamiliar")).all(axis=None)
    # Averaging the folds' models can only err on the wide side.
    assert 0.75 < new.y.between(rows.lower, rows.upper).mean() < 0.9
    assert rows.unfamiliar[:3].all()
    assert rows.unfamiliar.mean() < 0.1
    with pytest.warns(UserWarning, match="missing in 'x', which had no gaps"):
        np.testing.assert_allclose(uqflow.load(out).predict(new), rows.prediction, rtol=1e-12)


def test_predict_adds_quantiles_and_refuses_impossible_ones(regression, classification):
    folder, out, _ = regression
    data = folder / "my data.csv"
    rows = predict(out, data, "--quantiles", "0.25,0.5").join(pd.read_csv(data))
    assert (rows.y < rows["q0.25"]).mean() == pytest.approx(0.25, abs=0.1)
    assert (rows["q0.25"] < rows["q0.5"]).all()
    assert "between 0 and 1" in refusal("predict", out, data, "--quantiles", "5,95")
    assert "takes numbers" in refusal("predict", out, data, "--quantiles", "low")
    assert "no quantiles" in refusal("predict", classification[1], data, "--quantiles", "0.5")


def assert_same_outcome(found, out):
    board = pd.read_csv(out / "leaderboard.csv")
    assert list(found.leaderboard.method) == list(board.method)
    numbers = found.leaderboard.select_dtypes("number")
    np.testing.assert_allclose(numbers, board[[*numbers]], rtol=1e-4)
    for name, reason in json.loads((out / "ranking.json").read_text())["skipped"].items():
        assert f"Left out {name}: {reason}" in str(found)


def test_python_gives_the_commands_leaderboard_over_seeds_and_slices(regression):
    folder, out, _ = regression
    asked = {"methods": "mcd,dpn", "steps": 200, "folds": 2, "seeds": 2, "coverage_by": "site"}
    with pytest.warns(FitWarning, match="Left out dpn"):
        assert_same_outcome(uqflow.compare(folder / "my data.csv", "y", **asked), out)


def test_python_blends_and_leaves_out_a_failing_method_as_the_command_does(
    classification, monkeypatch
):
    folder, out, _ = classification
    for place in (folder, ROOT / "examples"):
        monkeypatch.syspath_prepend(place)
    asked = {"ood": folder / "far.csv", "methods": OWN_METHODS, "steps": 60, "folds": 2}
    with pytest.warns(FitWarning, match="Left out Broken"):
        assert_same_outcome(uqflow.compare(folder / "data.csv", TARGET, **asked), out)


@pytest.mark.parametrize("by_command", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_comparison_outlives_its_blend(by_command, tmp_path, monkeypatch):
    (tmp_path / "spoiler.py").write_text(SPOILER)
    measurements(60).to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(Blend, "combine", Blend.combine)
    methods = "linear,spoiler:Spoiler,blend"
    with pytest.warns(FitWarning, match="Left out blend: It failed. ZeroDivisionError"):
        found = uqflow.compare(tmp_path / "data.csv", "y", methods=methods, folds=2)
    del sys.modules["spoiler"]
    assert found.models.keys() == {"linear", "Spoiler"}
    if by_command:
        compare(tmp_path, "data.csv", "--target", "y", "--methods", methods, "--folds", "2")
        assert_same_outcome(found, tmp_path / "results/data")


def test_coverage_by_gives_each_label_intervals_that_are_sized_on_its_own_rows(regression):
    folder, out, output = regression
    rows = predict(out, folder / "my data.csv").join(pd.read_csv(folder / "my data.csv"))
    widths = (rows.upper - rows.lower).groupby(rows.site).mean()
    assert widths["n"] > 2 * widths["s"]
    assert (rows.y.between(rows.lower, rows.upper).groupby(rows.site).mean() > 0.85).all()
    assert uqflow.load(out).coverage_by == "site" and "site" in output
    assert "Did you mean 'site'" in refusal(
        "compare", folder / "my data.csv", "--target", "y", "--coverage-by", "sight", "--out", out
    )


@pytest.mark.slow
def test_a_second_run_trains_nothing_and_an_interrupted_one_resumes(regression, tmp_path):
    folder = shutil.copytree(regression[0], tmp_path / "moved")
    logs = folder / "results/my data/work/logs/mcd"
    before = {log.name: log.read_text() for log in logs.iterdir()}
    process = start(folder, *REGRESSION, "--seeds", "3")
    while not any(logs.glob("2.0.*.log")):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.02)
    assert "Another comparison is running" in refusal(
        "compare", folder / "my data.csv", "--target", "y", "--out", folder / "results/my data"
    )
    process.send_signal(signal.SIGTERM)
    assert "Traceback" not in process.communicate()[0]
    for model in (folder / "results/my data", folder / "results/my data/models/mcd"):
        assert "may come from earlier data" in refusal("predict", model, folder / "my data.csv")
        with pytest.raises(ValueError, match="has not finished"):
            uqflow.load(model)
    assert "3 seeds" in compare(folder, *REGRESSION, "--seeds", "3")
    assert {name: (logs / name).read_text() for name in before} == before


@pytest.mark.slow
def test_a_folder_copied_without_snakemakes_records_follows_new_data(regression, tmp_path):
    skipped = shutil.ignore_patterns(".snakemake")
    folder = shutil.copytree(regression[0], tmp_path / "copy", ignore=skipped)
    measurements(400).eval("y = (y - 1e9) * 100").to_csv(folder / "my data.csv", index=False)
    compare(folder, *REGRESSION[:3], "--methods", "linear", "--folds", "2")
    out = folder / "results/my data"
    assert pd.read_csv(out / "leaderboard.csv").rmse.min() > 300
    assert predict(out, folder / "my data.csv").prediction.abs().max() < 1e6


def test_a_plugins_record_says_what_is_tuned(classification):
    settings = json.loads((classification[1] / "ranking.json").read_text())["settings"]["NOISY"]
    assert settings["jitter"] in (0.1, 0.03)
    log = log_of(classification[1], "NOISY/0.0")
    assert "Settings 2 of 2" in log


def test_a_users_method_runs_and_a_failing_one_is_listed(classification):
    _, out, output = classification
    board = pd.read_csv(out / "leaderboard.csv", index_col="method")
    assert set(board.index) == {"NOISY", "KNeighborsClassifier", "blend", "no_skill"}
    assert board.accuracy.drop("no_skill").min() > 0.9
    assert "Left out Broken: It failed. RuntimeError: <b>no luck</b>" in output
    assert "Traceback" not in output


def test_users_text_stays_text(classification, monkeypatch):
    folder, out, _ = classification
    page = (out / "report.html").read_text()
    assert "&lt;script&gt;$x_{$" in page
    assert "<script" not in page
    assert "<b>" not in page
    monkeypatch.syspath_prepend(ROOT / "examples")
    rows = predict(out, folder / "data.csv")
    assert set(rows.prediction) == {"'=1+1", "-1", "a; b"}
    assert {label for labels in rows.set for label in json.loads(labels)} == set(CLASSES)
    np.testing.assert_allclose(rows[[f"p_{name}" for name in CLASSES]].sum(axis=1), 1)
    assert predict(out, folder / "far.csv").unfamiliar.all()


@pytest.mark.slow
def test_a_folder_of_images_is_compared_and_each_prediction_names_its_file(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(60):
        kind = ("dark", "light")[index % 2]
        (tmp_path / "images" / kind).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(100, size=(9, 9), dtype=np.uint8) + 150 * (index % 2)
        Image.fromarray(pixels).save(tmp_path / "images" / kind / f"{index}.png")
    compare(tmp_path, "images", "--methods", "linear", "--folds", "2")
    rows = predict(tmp_path / "results/images", tmp_path / "images")
    assert len(rows) == 60
    assert list(rows.prediction) == [name.split("/")[0] for name in rows.image]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda f: f, ["--target", "sight"], "Did you mean 'site'"),
        (lambda f: f, [], "Name the column to predict"),
        (lambda f: f, ["--target", "y", "--methods", "mdc"], "Did you mean 'mcd'"),
        (lambda f: f, ["--target", "y", "--methods", "dpn"], "No method is left"),
        (lambda f: f, ["--target", "y", "--group", "site"], "Too few groups"),
        (lambda f: f, ["--target", "y", "--profile", "slrum"], "Did you mean 'slurm'"),
        (lambda f: f, ["--target", "y", "--ood", "absent.csv"], "--ood absent.csv: Cannot read"),
        (lambda f: f.assign(site="n"), ["--target", "site"], "only one class"),
        (lambda f: f.head(10), ["--target", "y"], "Too few rows"),
        (lambda f: f.assign(x=f.x.mask(f.x > 1, np.inf)), ["--target", "y"], "infinite"),
        (lambda f: f.assign(y=f.y * 1e20), ["--target", "y"], "other units"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(tmp_path, change, arguments, message):
    change(measurements(50)).to_csv(tmp_path / "data.csv", index=False)
    assert message in refusal(
        "compare", tmp_path / "data.csv", *arguments, "--out", tmp_path / "out"
    )
    assert not (tmp_path / "out").exists()


def test_nuts_runs_on_a_large_table_only_when_asked_for():
    def schedule(rows, *methods):
        request = Request(target="y", methods=methods)
        return schedule_for(check_data(measurements(rows), None, request))

    large = schedule(60_000)
    assert "It is slow" in large.skipped["hybrid"] and "It is slow" in large.skipped["gp"]
    assert large.folds == 3
    assert "hybrid" in schedule(60_000, "hybrid").entries
    assert "hybrid" in schedule(100).racers


@pytest.mark.parametrize(("columns", "on_gpu"), [(0, []), (100, ["cdn"])])
def test_only_a_network_that_gains_from_a_gpu_asks_for_one(columns, on_gpu, monkeypatch):
    monkeypatch.setattr("uqflow.learning.catalog.CdnOptions.gpu_work", 15_000_000)
    request = Request(target="y", methods=("cdn", "mcd", "linear"), gpus=1)
    more = pd.DataFrame(np.random.default_rng(0).normal(size=(200, columns))).add_prefix("more")
    schedule = schedule_for(check_data(measurements(200).join(more), None, request))
    assert JobSpecs(schedule.model_dump(), {}, None).on_gpu(True) == on_gpu


def test_a_default_comparison_races_the_networks_and_keeps_the_callers_labels(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("uqflow.comparison.request.known_networks", lambda: ["map", "mcd"])
    frame = measurements(300).assign(y=lambda f: np.where(f.y > 1e9, 7, 3))
    found = uqflow.compare(frame, "y", task="classification", folds=2, steps=1, out=tmp_path / "o")
    board = found.leaderboard.set_index("method")
    assert set(board.index[board.dropped]) == {"map", "mcd"}
    assert board.folds["map"] == 1 and board.folds["blend"] == 2
    assert found.best.score(frame, frame.y) > 0.9
    assert "Dropped. Clearly behind" in (tmp_path / "o/report.html").read_text()
    assert len(uqflow.load(tmp_path / "o/models/mcd").predict(frame)) == 300


@pytest.mark.parametrize("role", ["group", "time"])
def test_groups_and_times_are_respected_and_the_model_learns_from_every_training_row(
    role, tmp_path
):
    frame = measurements(120).assign(unit=np.arange(120) // 6)
    out = tmp_path / "out"
    found = uqflow.compare(
        frame, "y", methods=["linear", "boosting", "blend"], out=out, **{role: "unit"}
    )
    splits = pd.read_csv(out / "splits.csv").join(frame)
    assert splits.groupby("unit")[["split", "fold"]].nunique().max(axis=None) == 1
    assert found.models["linear"].predictor_.members["linear"][0].rows == 108
    if role == "time":
        assert set(splits.unit[splits.split == "test"]) == {18, 19}
        assert [each.rows for each in found.models["boosting"].predictor_.members["boosting"]] == [
            108
        ]


def test_noise_draws_a_warning_and_a_wild_cell_is_named():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "y"])
    frame.loc[4, "y"] = 99999
    with pytest.warns(UserWarning) as caught:
        found = uqflow.compare(frame, "y", methods=["linear"])
    said = " ".join(str(each.message) for each in caught)
    assert "'y' has 99999 in data row 5" in said and "better than guessing" in said
    assert "Do not rely" in str(found)
    assert found.leaderboard.rmse.max() < 2


@pytest.mark.slow
def test_the_command_with_no_methods_races_all_and_a_rerun_with_fewer_keeps_their_models(tmp_path):
    measurements(120).to_csv(tmp_path / "data.csv", index=False)
    output = compare(tmp_path, "data.csv", "--target", "y", "--folds", "2", "--steps", "20")
    out = tmp_path / "results/data"
    board = pd.read_csv(out / "leaderboard.csv", index_col="method")
    assert set(board.index) == {n for n, each in BUILT_IN.items() if each.races} - {"dpn", *RULES}
    assert board.rmse.iloc[0] < 8 and f"Use {board.index[0]}." in output
    (out / "models/notes.txt").write_text("mine")
    compare(tmp_path, "data.csv", "--target", "y", "--folds", "2", "--methods", "linear")
    assert {path.name for path in (out / "models").iterdir()} == {*board.index[:-1], "notes.txt"}


def test_a_folder_that_holds_something_else_is_left_alone(regression):
    folder, out, _ = regression
    data = folder / "my data.csv"
    assert "something other than" in refusal("compare", data, "--target", "y", "--out", folder)
    assert "for the target 'y'" in refusal("compare", data, "--target", "x", "--out", out)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("weights.safetensors", lambda content: content[:-9], "corrupt"),
        ("predictor.json", lambda content: content[:-9], "corrupt"),
        (
            "predictor.json",
            lambda content: content.replace(b'"mcd": 2', b'"mcd": 1'),
            "corrupt",
        ),
        ("model.json", lambda content: content.replace(b"relu", b"tanh"), "corrupt"),
        (
            "predictor.json",
            lambda content: content.replace(b'"format": 3', b'"format": 4'),
            "Upgrade",
        ),
    ],
)
def test_a_damaged_or_newer_model_is_refused(regression, tmp_path, file, damage, message):
    folder, out, _ = regression
    model = shutil.copytree(out / "models/mcd", tmp_path / "model")
    (model / file).write_bytes(damage((model / file).read_bytes()))
    assert message in refusal("predict", model, folder / "my data.csv")


def test_predict_refuses_a_missing_column_and_its_own_input_as_output(regression, tmp_path):
    _, out, _ = regression
    data = tmp_path / "new.csv"
    measurements(5).drop(columns="x").to_csv(data, index=False)
    assert "missing 1 column used in training: 'x'" in refusal("predict", out, data)
    assert "would replace" in refusal("predict", out, data, "-o", data)
    assert "is not a saved model" in refusal("predict", tmp_path, data)
