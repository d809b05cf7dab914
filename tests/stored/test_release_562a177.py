"""Both compatibility promises, held against release 562a177. It uses public names alone.

That release wrote all of the folder 562a177/. Never write those files anew.
"""

import inspect
import io
import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import uqflow
from checkout import ROOT, Checkout
from uqflow import UQClassifier, UQRegressor, load, metrics, plugin
from uqflow.cli import main

STORED = Path(__file__).parent / "562a177"
INTERFACE = json.loads((STORED / "interface.json").read_bytes())
MODELS = ("comparison", "comparison/models/map", "classifier", "plugin", "array")
ARGUMENTS = {
    "hidden": (8,),
    "steps": 20,
    "batch_size": 32,
    "learning_rate": 0.01,
    "validation_fraction": 0.1,
    "calibration_fraction": 0.2,
    "random_state": 1,
}
EVERY_CONFIG_KEY = """
run: tiny
seeds: [0, 2]
data_dir: data
mirrors: {mnist: ["http://127.0.0.1:9/"], fashion: [], notmnist: []}
gpus: 1
device: auto
gpu_jobs: [cdn, attacks]
use_best_lambda: true
experiments:
  mine:
    enabled: true
    beyond: false
    seeds: 2
    draws: 5
    dataset:
      source: demo_digits
      ood: [demo_letters, demo_patches, mnist, fashion, notmnist, noise, flipped_horizontally,
            flipped_vertically]
      auxiliary: demo_patches
      validation_size: 50
      train_size: 100
      test_size: 50
      rotations: [0, 90]
      rotated_size: 10
    network: {hidden: [8], activation: tanh}
    training: {steps: 5, batch_size: 10, learning_rate: 0.01, tolerance: 0.1, patience: 2}
    observation: {variance: learned, standardize: true}
    attacks: {images: 5, eps: [0, 0.1], pgd_steps: 2, pgd_draws: 2}
    lambda_sweep: {values: [0.1, 0.01], method: cdn, followers: [other]}
    methods:
      cdn: {}
      dpn: {}
      other: {method: cdn}
      lenet: {method: hybrid, options: {module: "uqflow.networks:LeNet5"}}
      by_class: {method: "uqflow.methods.map:MaximumAPosteriori"}
      everything:
        enabled: true
        method: mcd
        label: Mine
        options: {dropout: 0.2}
        training: {steps: 3}
        alternatives: [{options: {dropout: 0.1}, training: {steps: 4}, observation: {variance: 1}}]
        draws: 3
        groups: [comparison, table, attacks, audit]
  toy:
    dataset: {source: heteroscedastic, train_size: 20}
    methods: {vi: {}, map: {observation: {variance: input}}}
"""


@pytest.fixture(autouse=True)
def example_plugin(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def rows_for(model):
    return STORED / ("new_array.csv" if model == "array" else "new.csv")


def expected_of(model):
    return pd.read_csv(STORED / f"expected/{Path(model).name}.csv")


@pytest.mark.parametrize("model", MODELS)
def test_a_stored_folder_gives_the_rows_that_it_gave(model):
    printed = run("predict", STORED / model, rows_for(model), "--level", "0.8")
    expected = expected_of(model)
    predicted = pd.read_csv(io.StringIO(printed))[expected.columns]
    pd.testing.assert_frame_equal(predicted, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_a_stored_folder_loads_and_can_be_saved_again(model, tmp_path):
    load(STORED / model).save(tmp_path / "again")
    estimator, expected = load(tmp_path / "again"), expected_of(model)
    rows = np.loadtxt(rows_for(model), delimiter=",") if model == "array" else None
    rows = pd.read_csv(rows_for(model)) if rows is None else rows
    np.testing.assert_allclose(estimator.predict(rows), expected.prediction, rtol=1e-6)
    if isinstance(estimator, UQRegressor):
        intervals = estimator.predict_interval(rows, 0.8)
        np.testing.assert_allclose(intervals, expected[["lower", "upper"]], rtol=1e-6)
    else:
        sets = [estimator.classes_[row].astype(str) for row in estimator.predict_set(rows, 0.8)]
        assert [list(members) for members in sets] == list(map(json.loads, expected.set))


@pytest.mark.slow
def test_a_stored_comparison_is_run_again_with_the_same_flags_files_and_columns(tmp_path):
    out = shutil.copytree(STORED / "comparison", tmp_path / "out")
    flags = {
        "--target": "price",
        "--task": "regression",
        "--time": "day",
        "--ood": STORED / "new.csv",
        "--methods": "mcd",
        "--seeds": "1",
        "--steps": "20",
        "--split-seed": "1",
        "--out": out,
        "--cores": "2",
        "--gpus": "0",
    }
    command = [sys.executable, "-m", "uqflow.cli", "compare", STORED / "table.csv"]
    done = subprocess.run([*command, *sum(flags.items(), ())], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in ("leaderboard.csv", "splits.csv", "metrics.csv"):
        assert {*pd.read_csv(STORED / "comparison" / name)} <= {*pd.read_csv(out / name)}
    assert set(pd.read_csv(out / "leaderboard.csv").method) == {"mcd", "last_value", "no_skill"}
    for name in ("report.html", "provenance.json", "figures/comparison.png", "models/mcd"):
        assert (out / name).exists()
    assert len(run("predict", out, STORED / "new.csv").splitlines()) == 7


def test_the_estimators_take_every_argument_and_have_every_method():
    table = pd.read_csv(STORED / "table.csv")
    x, y = table.drop(columns="price"), table.price
    regressor = UQRegressor(method="mcd", options={"dropout": 0.2}, **ARGUMENTS).fit(X=x, y=y)
    mean, std = regressor.predict(x, return_std=True)
    lower, upper = regressor.predict_interval(x, level=0.8).T
    assert np.all((lower < mean) & (mean < upper) & (std > 0))
    classifier = UQClassifier("noisy_inputs:NoisyInputs", **ARGUMENTS).fit(x, y > 10)
    likeliest = classifier.predict_proba(x).argmax(1)
    assert np.array_equal(classifier.predict(x), classifier.classes_[likeliest])
    assert classifier.predict_set(x, level=0.8)[np.arange(len(x)), likeliest].all()
    for model in (regressor, classifier):
        assert list(model.uncertainty(x)) == ["total", "aleatoric", "epistemic"]
    assert UQRegressor().method == UQClassifier().method == "blend"


def test_the_metrics_keep_their_arguments():
    given = {"probs": [[0.75, 0.25]] * 4, "labels": [0, 0, 0, 1]}
    assert metrics.ece(**given, bins=10) == metrics.mce(**given, bins=10) == 0
    assert metrics.fit_temperature(**given) == pytest.approx(1)
    assert metrics.calibrated_log_likelihood(**given, repeats=2, seed=1) < 0
    assert metrics.ood_auroc(in_confidence=[2, 3], out_confidence=[1, 2]) == 0.875
    assert uqflow.metrics is metrics


def test_a_plugin_finds_all_that_it_was_promised():
    class Options(plugin.MethodOptions):
        tasks = ("regression",)

    assert Options.tasks == ("regression",)
    noise = plugin.Noise(0)
    assert noise.normal(2, 3).shape == noise.uniform(2, 3).shape == noise.mask(0.5, 2, 3).shape
    assert noise.rows(7) == 7
    assert callable(plugin.Session.batch)
    assert list(inspect.signature(plugin.minimize).parameters)[:3] == [
        "model",
        "session",
        "loss_at",
    ]
    assert plugin.Model.__abstractmethods__ == {"build", "fit", "draw"}


@pytest.mark.parametrize("method", INTERFACE["methods"])
def test_a_method_keeps_its_class_and_its_options(method):
    released = INTERFACE["methods"][method]
    options = pkgutil.resolve_name(released["class"]).Options(**released["options"])
    assert released["options"].items() <= options.model_dump(mode="json").items()


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_a_command_keeps_its_flags(command):
    flags = {flag for parameter in main.commands[command].params for flag in parameter.opts}
    assert set(INTERFACE["flags"][command]) <= flags


def test_inspect_keeps_its_json_keys():
    printed = run("inspect", STORED / "table.csv", "--target", "-1", "--json")
    assert set(INTERFACE["inspect"]) <= json.loads(printed).keys()


@pytest.mark.parametrize("file", INTERFACE["columns"])
def test_an_output_keeps_its_columns(file):
    columns = pd.read_csv(ROOT / "results/reference" / file, nrows=0)
    assert set(INTERFACE["columns"][file]) <= set(columns)


def test_every_config_key_is_taken_and_every_target_remains(tmp_path):
    checkout = Checkout.create(tmp_path, yaml.safe_load(EVERY_CONFIG_KEY))
    rules = {line.split()[0] for line in checkout.run("--list-rules").splitlines() if line}
    # That one served `uqflow compare` alone, and could not be asked for.
    assert set(INTERFACE["rules"]) - {"build_table_dataset"} <= rules


@pytest.mark.parametrize(
    "name", ["config", *(pytest.param(n, marks=pytest.mark.slow) for n in ("demo", "tuning"))]
)
def test_a_released_config_is_planned(name, tmp_path):
    config = yaml.safe_load((STORED / f"{name}.yaml").read_bytes()) | {"run": "tiny", "seeds": 1}
    pending = Checkout.create(tmp_path, config).pending("results/tiny/metrics.csv")
    assert any(job.startswith("train/hybrid_regression/") for job in pending)


def test_a_run_is_verified_against_a_released_snapshot(tmp_path):
    checkout = Checkout.create(tmp_path, {"run": "tiny"})
    shutil.copytree(STORED / "snapshot", tmp_path / "results/reference")
    checkout.results.mkdir()
    shutil.copy(STORED / "snapshot/metrics.csv", checkout.results)
    assert "hybrid_regression: " in checkout.run("verify", "--cores", "1").partition("Compared")[2]
