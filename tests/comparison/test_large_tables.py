"""Races on a sample, time limits, interrupts and workers."""

import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import uqflow
from checkout import ROOT
from uqflow import UQRegressor, load
from uqflow.core.errors import FitWarning, UqflowError
from uqflow.metrics import rmse
from uqflow.predictor.blending import Blend

pytestmark = pytest.mark.filterwarnings("ignore::uqflow.core.errors.PrivacyWarning")

ENDLESS = """
import time
from sklearn.linear_model import Ridge

class Endless(Ridge):
    def fit(self, X, y):
        time.sleep(600)
"""


def table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    return frame.assign(y=rng.normal(3 * frame.a))


def interrupt(*_):
    raise KeyboardInterrupt


class Interrupted(Ridge):
    fit = interrupt


@pytest.mark.parametrize("time", [None, pytest.param("day", marks=pytest.mark.slow)])
def test_a_hopeless_network_sees_only_a_sample_and_a_promising_one_goes_on(time, monkeypatch):
    from uqflow.learning.adapter import NetworkLearner

    def fit(self, sample, real=NetworkLearner.fit):
        (recipe,) = self.settings["recipes"]
        seen.append((recipe["method"], len(sample.y)))
        recipe["training"]["steps"] = 1 if recipe["method"] == "mcd" else 150
        real(self, sample)

    seen = []
    monkeypatch.setattr(NetworkLearner, "fit", fit)
    monkeypatch.setattr("uqflow.comparison.request.known_networks", lambda: ["map", "mcd"])
    monkeypatch.setattr("uqflow.predictor.fitting.entries.short_list", lambda rows: ["linear"])
    monkeypatch.setattr("uqflow.comparison.request.LARGE_TABLE", 500)
    monkeypatch.setattr("uqflow.predictor.fitting.training_rows.SAMPLED_ROWS", 300)
    frame = table(1000).assign(day=range(1000), y=lambda f: f.y + 2 * f.b.abs())
    found = uqflow.compare(frame, "y", time=time, folds=2)
    assert [rows for method, rows in seen if method == "mcd"] == [300]
    assert "Left out mcd: Clearly behind" in str(found)
    assert not found.leaderboard.set_index("method").dropped["map"]


def test_with_no_time_to_spare_the_linear_model_is_handed_over():
    frame = table(60)
    with pytest.warns(FitWarning, match="Left out forest, boosting, .*cdn.*: The time limit"):
        found = uqflow.compare(frame, "y", time_limit=1e-9)
    assert list(found.leaderboard.method) == ["linear", "no_skill"]
    with pytest.warns(
        FitWarning, match="Left out forest, boosting, gp, tabular_net: The time limit"
    ):
        model = UQRegressor(time_limit=1e-9).fit(frame[["a", "b"]], frame.y)
    assert model.score(frame[["a", "b"]], frame.y) > 0.8


@pytest.mark.parametrize("method", ["boosting", "tabular_net", "map"])
def test_a_time_limit_stops_a_fit_midway(method, monkeypatch):
    """The clock runs out at the tenth look, and there are only two fits to look before."""
    looks = itertools.count()
    clock = SimpleNamespace(time=lambda: np.inf if next(looks) >= 9 else 0)
    monkeypatch.setattr("uqflow.core.deadline.time", clock)
    with pytest.raises(UqflowError, match=r"No method had finished.*Raise time_limit="):
        uqflow.compare(table(60), "y", methods=method, folds=2, time_limit=1000)
    assert next(looks) == 10


@pytest.mark.slow
def test_the_command_stops_a_job_at_its_time_limit_and_blends_the_rest(tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS)
    table(60).to_csv(tmp_path / "data.csv", index=False)
    methods = "linear,forest,endless:Endless,blend"
    asked = ["--target", "y", "--methods", methods, "--folds", "2", "--time-limit", "60"]
    done = subprocess.run(
        [sys.executable, "-m", "uqflow.cli", "compare", "data.csv", *asked, "--cores", "1"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "src"), "."])},
        capture_output=True,
        text=True,
    )
    assert "Left out Endless: The time limit" in done.stdout, done.stderr
    models = {path.name for path in (tmp_path / "results/data/models").iterdir()}
    assert models == {"linear", "forest", "blend"}


def test_an_interrupt_leaves_a_ranking_of_what_had_finished(tmp_path, monkeypatch):
    def compare(*methods, **more):
        return uqflow.compare(table(60), "y", methods=methods, folds=2, **more)

    monkeypatch.setattr("uqflow.comparison.outputs.Outputs.write_report", lambda *given: None)
    with pytest.warns(FitWarning, match="Left out Interrupted, gp: .* was interrupted"):
        found = compare("linear", Ridge(), Interrupted(), "gp", "blend", out=tmp_path)
    assert found.models.keys() == {"linear", "Ridge", "blend"}
    assert load(tmp_path).score(table(60), table(60).y) > 0.8

    monkeypatch.setattr(Blend, "fit", interrupt)
    with pytest.warns(FitWarning, match="Left out blend: .* was interrupted"):
        assert compare("linear", Ridge(), "blend").models.keys() == {"linear", "Ridge"}
    with pytest.raises(KeyboardInterrupt):
        compare(Interrupted())
    # A grid search must stay easy to stop.
    with pytest.raises(KeyboardInterrupt):
        UQRegressor(options={"members": ["linear", Interrupted()]}).fit(table(60), table(60).y)


@pytest.mark.parametrize("other", ["boosting", pytest.param("map", marks=pytest.mark.slow)])
def test_workers_give_the_same_results_and_the_same_failures(other):
    frame = table(80)
    asked = {"methods": ["linear", other, Ridge(alpha=-1), "blend"], "steps": 10, "folds": 2}
    with pytest.warns(FitWarning, match="Left out Ridge: It failed. InvalidParameterError"):
        alone, shared = (uqflow.compare(frame, "y", n_jobs=n, **asked) for n in (None, 2))
    pd.testing.assert_frame_equal(alone.leaderboard, shared.leaderboard, check_exact=True)
    assert str(alone) == str(shared)
    x, options = frame[["a", "b"]], {"members": ["linear", other], "folds": 2}
    models = (UQRegressor("blend", steps=10, options=options, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(*(each.fit(x, frame.y).predict_interval(x) for each in models))


@pytest.mark.parametrize("given", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"time_limit": float("nan")}])
def test_an_impossible_count_or_limit_is_refused(given):
    with pytest.raises(UqflowError, match=f"{next(iter(given))}=? takes"):
        UQRegressor(**given).fit(table(40), table(40).y)


@pytest.mark.parametrize("effect", [lambda a: a, np.log], ids=["straight", "levelling off"])
@pytest.mark.filterwarnings("ignore:.*may leak the answer")
def test_boosting_on_a_large_table_follows_a_long_tailed_input(effect, tmp_path, monkeypatch):
    monkeypatch.setattr("uqflow.methods.boosting.LARGE_TABLE", 1000)
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.2, (6000, 2))
    y = rng.normal(effect(x[:, 0]), 0.2)
    model = UQRegressor("boosting", options={"folds": 2}).fit(x[:4000], y[:4000])
    model.save(tmp_path / "model")
    is_inside = x[4000:, 0] < np.sort(x[:4000, 0])[-10]
    x, y = x[4000:][is_inside], y[4000:][is_inside]
    assert rmse(y, load(tmp_path / "model").predict(x)) < 0.25
