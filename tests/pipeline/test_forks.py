"""Forked jobs, under real Snakemake. test_rebuilds.py compares their bytes with cold jobs'."""

import json
import os
import signal
import sys
import time
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from checkout import Checkout, only
from uqflow.pipeline import forks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Jobs are forked on Linux alone.")

SPY = """
"first"
import json, os, pathlib, time, psutil, torch
from uqflow.methods.map import MaximumAPosteriori

class Spy(MaximumAPosteriori):
    def fit(self, session):
        ballast = torch.ones(100 * 2**20)
        began = time.process_time()
        while time.process_time() < began + 0.5:
            pass
        seen = {"edition": __doc__, "threads": torch.get_num_threads(), "pid": os.getpid()}
        seen |= {"forked": "--serve" in psutil.Process().cmdline()}
        warm = psutil.Process().parent().parent().children()
        seen |= {"warm threads": max(p.num_threads() for p in warm if "--serve" in p.cmdline())}
        print(json.dumps(seen))
        source = pathlib.Path(__file__)
        source.write_text(source.read_text().replace('"first"', '"second"', 1))
        if "SPY_WAITS" in os.environ:
            time.sleep(100)
"""
CONFIG = only(hybrid_regression={"methods": {"spy": {"method": "spy:Spy"}}})
MODEL = "results/tiny/models/hybrid_regression/spy/{}/model.json"


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout.create(tmp_path, CONFIG)
    (tmp_path / "src/spy.py").write_text(SPY)
    checkout.environment |= {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}
    checkout.environment.pop(forks.OFF, None)
    return checkout


def seen_by(checkout, seed):
    log = checkout.results / f"logs/train/hybrid_regression/spy/{seed}.log"
    lines = log.read_text().splitlines() if log.exists() else []
    return next((json.loads(line) for line in lines if line.startswith("{")), None)


def processes_in(folder):
    everyone = psutil.process_iter(["cwd", "status"])
    return [p for p in everyone if p.info["cwd"] == str(folder) and p.info["status"] != "zombie"]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def test_a_fork_has_fresh_code_its_thread_limit_and_its_own_figures(checkout):
    checkout.run(MODEL.format(0), MODEL.format(1), "--cores", "1")
    jobs = [seen_by(checkout, seed) for seed in (0, 1)]
    assert {(job["forked"], job["threads"]) for job in jobs} == {(True, 1)}
    assert {job["warm threads"] for job in jobs} == {1}
    assert {job["edition"] for job in jobs} == {"first", "second"}
    assert processes_in(checkout.folder) == []

    benchmarks = checkout.results / "benchmarks"
    training, data = (
        pd.read_csv(benchmarks / f"{job}/0.tsv", sep="\t").iloc[0]
        for job in ("train/hybrid_regression/spy", "dataset/hybrid_regression")
    )
    assert training.cpu_time >= 0.5
    assert training.max_rss > 400 > data.max_rss


@pytest.mark.parametrize(
    "victim",
    ["snakemake", *(pytest.param(v, marks=pytest.mark.slow) for v in ("stand-in", "fork"))],
)
def test_a_kill_leaves_no_process_behind(checkout, victim):
    checkout.environment["SPY_WAITS"] = "1"
    run = checkout.start(MODEL.format(0), "--cores", "1", start_new_session=True)
    try:
        job = wait_until(lambda: seen_by(checkout, 0))
        (stand_in,) = (p for p in processes_in(checkout.folder) if "-S" in p.cmdline())
        if victim == "snakemake":
            assert_an_outsider_runs_cold(stand_in)
            run.kill()
            # Its running job goes on, as a cold one would, but the warm processes end.
            wait_until(lambda: sum(map(serves, processes_in(checkout.folder))) == 1)
        os.kill(job["pid"] if victim == "fork" else stand_in.pid, signal.SIGKILL)
        assert run.wait(90) != 0
        wait_until(lambda: not processes_in(checkout.folder))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        run.communicate()


def serves(process):
    """It may have ended since it was listed."""
    try:
        return "--serve" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


def assert_an_outsider_runs_cold(stand_in):
    """A cluster's job on the submitting machine has the same environment, but another parent."""
    command = stand_in.cmdline()
    outsider = psutil.Popen(command, cwd=stand_in.cwd(), env=stand_in.environ())
    try:
        wait_until(lambda: "uqflow.jobs" in outsider.cmdline())
    finally:
        outsider.kill()
        outsider.wait()
