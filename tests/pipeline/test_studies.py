"""The tutorial of docs/studies.md, followed from a wheel outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml

import uqflow
from checkout import ROOT
from docs.pages import follow

pytestmark = pytest.mark.xdist_group("studies")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", place]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = place.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(place / "site")
    return shutil.copytree(ROOT / "examples", place / "my study/examples")


@pytest.fixture(scope="module")
def results(folder):
    site = folder.parents[1] / "site"
    followed = follow("docs/studies.md", folder.parent, package=site)
    assert followed.checks == 2
    assert str(site / "uqflow/project") in followed.printed
    return folder / "results/study"


def test_one_command_makes_the_figures_and_a_latex_table_and_nothing_of_the_papers(results):
    kinds = {"attacks", "cll", "entropy", "reliability", "risk", "shift"}
    assert {path.stem for path in results.glob("figures/*.pdf")} == {f"pumps_{k}" for k in kinds}
    assert "Noisy inputs &" in (results / "tables/pumps_table.tex").read_text()
    assert "Noisy inputs" in (results / "studies/pumps/report.html").read_text()
    assert [path.name for path in results.glob("models/*")] == ["pumps"]


def test_attacks_lower_every_methods_accuracy(results):
    rows = pd.read_csv(results / "studies/pumps/metrics.csv").query("metric == 'accuracy'")
    curves = rows.query("attack == 'pgd'").pivot(index="method", columns="eps", values="value")
    assert len(curves) == 3
    assert (curves[0.5] < curves[0] - 0.1).all()
    assert list(curves.columns) == [0, 0.0625, 0.125, 0.1875, 0.25, 0.5]


def test_the_grids_table_marks_the_candidate_with_the_lowest_validation_nll(results):
    grid = pd.read_csv(results / "tables/pumps_grid.csv").sort_values("validation_nll")
    assert grid["chosen"].tolist() == [True, False]


def test_a_trained_model_opens_and_its_draws_average_to_its_prediction(folder, results, tmp_path):
    rows = pd.read_csv(folder / "pumps.csv")
    model, y = uqflow.load(results / "models/pumps/mcd/0"), rows.pop("state")
    draws, probs = model.draws(rows), model.predict_proba(rows)
    assert draws.shape == (100, 1000, 3)
    assert draws.std(0).mean() > 0.001
    np.testing.assert_allclose(draws.mean(0), probs, atol=1e-5)
    assert np.mean(model.predict(rows) == y) > 0.75
    model.save(tmp_path / "alone")
    np.testing.assert_array_equal(uqflow.load(tmp_path / "alone").predict_proba(rows), probs)


def test_the_wheel_carries_the_reference_results(folder):
    assert (folder.parents[1] / "site/uqflow/project/results/reference/provenance.json").is_file()


@pytest.mark.slow
def test_the_deep_ensembles_example_runs_reduced_on_made_up_tables(folder, results):
    rng = np.random.default_rng(0)
    for name in ("concrete", "wine", "yacht"):
        (place := folder / "uci" / name).mkdir(parents=True)
        x = rng.normal(size=(60, 3))
        np.savetxt(place / "data.csv", np.c_[x[:, :2], x @ [1, 1, 0.1]], fmt="%.5f")
        np.savetxt(place / "test_rows.txt", rng.permutation(60).reshape(6, 10), fmt="%d")
    config = yaml.safe_load((folder / "deep_ensembles.yaml").read_bytes()) | {"seeds": 2}
    methods = config["experiments"]["concrete"]["methods"]
    methods["hybrid"]["training"]["steps"] = 40
    methods["blend"] = {"options": {"members": ["linear", "gp"], "folds": 2}}
    (folder / "reduced.yaml").write_text(yaml.safe_dump(config))
    command = [
        sys.executable,
        "-m",
        "uqflow.cli",
        "reproduce",
        "uci",
        "--configfile",
        "reduced.yaml",
    ]
    site = {"PYTHONPATH": str(folder.parents[1] / "site")}
    subprocess.run(command, cwd=folder, env=os.environ | site, check=True, capture_output=True)

    run = folder / "results/deep_ensembles"
    table = pd.read_csv(run / "tables/uci_table.csv").query("metric == 'rmse' and not published")
    assert set(table["method"]) == set(methods)
    assert table["mean_rank"].sum() == pytest.approx(15)
    assert table.query("method == 'gp'")["yacht"].item() < 0.3
    claims = pd.read_csv(run / "studies/uci/claims.csv", index_col=["id", "reading"])
    assert claims.loc[("rmse", "concrete"), "verdict"] == "not reproduced"
    assert "published one" in (run / "studies/uci/report.html").read_text()
