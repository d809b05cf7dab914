"""Killed jobs, a full disk and a failing method, under real Snakemake."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest

from checkout import Checkout, default_config, merged, only
from uqflow.pipeline.plan import Plan

CONFIG = only(
    hybrid_regression={
        "training": {"steps": 3000, "tolerance": None},
        "draws": 10,
        "methods": {
            "hybrid": {"training": {"steps": 1500}, "options": {"draws": 20, "warmup": 20}},
            "mcd": {},
        },
    }
)
METRICS = "results/tiny/metrics.csv"


@pytest.mark.slow
def test_killed_runs_resume_and_end_with_the_same_bytes(tmp_path, tmp_path_factory):
    unbroken = Checkout.create(tmp_path_factory.mktemp("unbroken"), CONFIG)
    unbroken.run(METRICS, "--cores", "2")
    checkout = Checkout.create(tmp_path, CONFIG)
    checkout.environment["UQFLOW_CHECKPOINT_SECONDS"] = "0.05"
    for method, stop in [("hybrid", signal.SIGKILL), ("mcd", signal.SIGTERM)]:
        model = f"results/tiny/models/hybrid_regression/{method}/0/model.json"
        checkpoint = (tmp_path / model).with_name("checkpoint")
        run = checkout.start(model, "--cores", "1", start_new_session=True)
        while not checkpoint.exists():
            assert run.poll() is None, run.stdout.read()
            time.sleep(0.01)
        os.killpg(run.pid, stop)
        run.communicate()
        assert not (tmp_path / model).exists()
        checkout.run("--unlock")

    checkout.run(METRICS, "--cores", "2")
    assert checkout.products() == unbroken.products()
    for method in ("hybrid", "mcd"):
        log = checkout.results / f"logs/train/hybrid_regression/{method}/0.log"
        assert "Resuming from the checkpoint" in log.read_text()


@pytest.mark.skipif("UQFLOW_TEST_KILLS" not in os.environ, reason="slow: set UQFLOW_TEST_KILLS=20")
def test_kills_at_random_moments_change_no_byte(tmp_path):
    whole = Checkout.create(tmp_path / "whole", CONFIG)
    started = time.monotonic()
    whole.run("hybrid_fig1", METRICS, "--cores", "2")
    duration = time.monotonic() - started

    rng, kills, runs = random.Random(0), 0, 0
    while kills < int(os.environ["UQFLOW_TEST_KILLS"]):
        checkout = Checkout.create(tmp_path / f"run{runs}", CONFIG)
        checkout.environment["UQFLOW_CHECKPOINT_SECONDS"] = "0.1"
        while True:
            run = checkout.start("hybrid_fig1", METRICS, "--cores", "2", start_new_session=True)
            try:
                output, _ = run.communicate(timeout=rng.uniform(0.05, 0.6) * duration)
                break
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
                run.communicate()
                kills += 1
                checkout.run("--unlock")
        assert run.returncode == 0, output
        assert checkout.products() == whole.products()
        runs += 1
    print(f"{kills} kills in {runs} runs")


def test_a_full_disk_leaves_no_file_behind(tmp_path):
    spec = Plan(merged(default_config(), CONFIG)).dataset("hybrid_regression", "0")
    job = subprocess.run(
        [sys.executable, "-Bm", "uqflow.jobs", json.dumps(spec), "log", "dataset=data/0.npz"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert job.returncode == 1
    assert "Cannot write data/0.npz" in job.stderr
    assert "Traceback" not in job.stderr
    assert not any((tmp_path / "data").iterdir())


def test_a_diverging_method_is_named_and_spares_a_plugin_whose_output_reaches_its_log(tmp_path):
    wild = {"method": "vi", "training": {"learning_rate": 1e30, "steps": 20}}
    methods = {"wild": wild, "chatty": {"method": "chatty:Chatty"}}
    checkout = Checkout.create(tmp_path, only(hybrid_regression={"methods": methods}))
    (tmp_path / "src/chatty.py").write_text(
        "from uqflow.methods.map import MaximumAPosteriori\n"
        "class Chatty(MaximumAPosteriori):\n"
        "    def fit(self, session):\n"
        "        print('no line end', end='')\n"
    )
    models = [f"results/tiny/models/hybrid_regression/{name}/0/model.json" for name in methods]
    output = checkout.run(*models, "--cores", "1", "--keep-going", succeeds=False)
    assert "hybrid_regression/wild, seed 0: Training diverged at step 2" in output
    assert [(tmp_path / model).exists() for model in models] == [False, True]
    log = checkout.results / "logs/train/hybrid_regression/chatty/0.log"
    assert "no line end" in log.read_text()
