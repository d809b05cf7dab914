"""Code, config and data that are edited during a run, and then restored."""

import json
import os
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from checkout import ROOT, Checkout, only
from uqflow.core.errors import UqflowError
from uqflow.data import prepared
from uqflow.jobs import build_own_data
from uqflow.pipeline import file_facts
from uqflow.pipeline.plan import Plan

CHANGED = "changed after this run was planned"
PLUGIN = """
import pathlib
from uqflow.methods.map import MaximumAPosteriori

class Mine(MaximumAPosteriori):
    def fit(self, session):
        print("edition", 1)
        source = pathlib.Path(__file__)
        source.write_text(source.read_text().replace('"edition", 1', '"edition", 22', 1))
"""


@pytest.mark.slow
def test_a_plugin_edited_between_two_jobs_stops_the_second_and_spares_the_first(tmp_path):
    config = only(hybrid_regression={"methods": {"mine": {"method": "mine:Mine"}}})
    checkout = Checkout.create(tmp_path, config)
    (tmp_path / "mine.py").write_text(PLUGIN)
    models = [checkout.results / f"models/hybrid_regression/mine/{s}/model.json" for s in (0, 1)]
    targets = [str(model.relative_to(tmp_path)) for model in models]
    output = checkout.run(*targets, "--cores", "1", succeeds=False)
    assert f"mine.py {CHANGED}" in output
    assert "Traceback" not in output
    assert sorted(model.exists() for model in models) == [False, True]
    assert not any("edition 22" in log.read_text() for log in checkout.results.rglob("*.log"))
    assert not any((tmp_path / ".snakemake/uqflow/ledgers").iterdir())


PLANNER = """
import json, pathlib, subprocess, sys
from uqflow.pipeline import ledger
from uqflow.pipeline.plan import job_spec
from uqflow.report.html import templates_digest

ledger.keep()
spec = job_spec("toy", "toy", templates=templates_digest())
ledger.noted(json.dumps(spec))

def edit(file, old, new):
    path = pathlib.Path("uqflow", file)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))

exec(sys.argv[1])
sys.exit(subprocess.call([sys.executable, "-m", "uqflow.jobs", json.dumps(spec), "log"]))
"""
TOY = """
import contextlib, pathlib

def run(spec):
    with contextlib.suppress(Exception):
        from uqflow.jobs.rate import RATE
        pathlib.Path("result").write_text(str(RATE))
"""


@pytest.fixture
def job_after(tmp_path):
    """Plans a small job in a copy of uqflow, runs some code, and then runs the job."""
    shutil.copytree(ROOT / "src/uqflow", tmp_path / "uqflow")
    (tmp_path / "uqflow/jobs/toy.py").write_text(TOY)
    (tmp_path / "uqflow/jobs/rate.py").write_text("RATE = 1  # Ours\n")

    def job_after(code):
        command = [sys.executable, "-c", PLANNER, code]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return job_after


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("edit('jobs/rate.py', '1', '2')", "rate.py"),
        ("edit('jobs/rate.py', '1', '(')", "rate.py"),
        ("edit('core/heap.py', 'import ', 'import os, ')", "heap.py"),
        ("edit('jobs/__main__.py', 'Done', 'Over')", "__main__.py"),
        ("edit('report/templates/page.html.j2', '<', '< ')", "page.html.j2"),
        pytest.param("spec['seed'] = 1", "a data file", id="a node plans anew"),
    ],
)
def test_a_job_never_runs_on_what_was_not_planned(job_after, tmp_path, code, named):
    job = job_after(code)
    assert job.returncode == 1
    assert f"{named} {CHANGED}" in job.stderr
    assert "Traceback" not in job.stderr
    assert not (tmp_path / "result").exists()


def test_a_comment_and_code_that_it_does_not_import_leave_a_job_alone(job_after, tmp_path):
    job = job_after("edit('jobs/rate.py', 'Ours', 'Mine'); edit('report/html.py', 'True', '0')")
    assert job.returncode == 0, job.stderr
    assert (tmp_path / "result").read_text() == "1"


def test_the_bytecode_of_an_edit_that_was_undone_at_once_is_not_run(job_after, tmp_path):
    rate = tmp_path / "uqflow/jobs/rate.py"
    for value in (2, 1):
        rate.write_text(f"RATE = {value}")
        os.utime(rate, (0, 0))
        if value == 2:
            py_compile.compile(rate)
    assert job_after("").returncode == 0
    assert (tmp_path / "result").read_text() == "1"


@pytest.fixture(params=["table.csv", "photos/ants/0.png"])
def data_file(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(40, 2)), columns=["x", "y"]).to_csv("table.csv", index=False)
    for label in ("ants", "bees"):
        Path("photos", label).mkdir(parents=True)
        for index in range(16):
            pixels = rng.integers(256, size=(4, 4), dtype=np.uint8)
            Image.fromarray(pixels).save(f"photos/{label}/{index}.png")
    return Path(request.param)


def plan_on(file):
    dataset = {"source": file.parts[0]} | ({"target": "y"} if file.suffix == ".csv" else {})
    return Plan({"experiments": {"mine": {"dataset": dataset, "methods": {"map": {}}}}})


def edit(file):
    if file.suffix == ".csv":
        file.write_text(file.read_text().replace("0.", "9."))
    else:
        shutil.copyfile("photos/bees/0.png", file)


def edit_while_it_is_read(file, monkeypatch):
    read = prepared.read_table

    def edit_read_and_restore(*arguments, **options):
        content, times = file.read_bytes(), file.stat()
        edit(file)
        table = read(*arguments, **options)
        file.write_bytes(content)
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
        return table

    monkeypatch.setattr(prepared, "read_table", edit_read_and_restore)


@pytest.mark.parametrize("restored_in_time", [False, True])
def test_edited_data_make_no_dataset(data_file, monkeypatch, restored_in_time):
    spec = json.loads(json.dumps(plan_on(data_file).dataset("mine", "0")))
    os.utime(data_file)
    build_own_data.run(spec, Path("touched.npz"), Path(), Path())
    if restored_in_time:
        edit_while_it_is_read(data_file, monkeypatch)
    else:
        edit(data_file)
    with pytest.raises(UqflowError, match=CHANGED):
        build_own_data.run(spec, Path("edited.npz"), Path(), Path())
    assert [path.name for path in Path().glob("*.npz")] == ["touched.npz"]


@pytest.mark.parametrize("data_file", ["table.csv"], indirect=True)
def test_a_table_edited_while_the_plan_reads_it_leaves_no_facts(data_file, monkeypatch):
    edit_while_it_is_read(data_file, monkeypatch)
    with pytest.raises(UqflowError, match=CHANGED):
        plan_on(data_file)
    assert not file_facts.KNOWN_FACTS.exists()
