"""What holds for every figure and table."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from papers.exhibits.made_up import MadeUpRun
from uqflow.core.lazy import resolve
from uqflow.papers.exhibits import EXHIBITS
from uqflow.pipeline import summaries, targets
from uqflow.report.figures.style import paper_style
from uqflow.report.results import Results
from uqflow.report.selection import Selection

MODULES = {f"uqflow.{each.make.partition(':')[0]}" for each in EXHIBITS.values()}


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with contextlib.chdir(folder):
        return folder, MadeUpRun(seeds=[3, 7]).write_inputs()


@pytest.mark.parametrize("name", EXHIBITS)
def test_needs_only_its_declared_inputs_which_are_scores(name, whole_run, rows_of):
    folder, run = whole_run
    for file in map(Path, targets.exhibit_inputs(run.plan, name)):
        assert file.parts[2] in ("scores", "lambda", "samplers")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(folder / file)
    spec = summaries.exhibit(run.plan, name)
    with paper_style():
        made = resolve(spec["make"])(Results(Selection(**spec["selection"])))
    rows = rows_of(made.numbers.csv() if EXHIBITS[name].kind == "figure" else made.csv())
    assert rows
    if EXHIBITS[name].experiments:
        origins = {(row["seed"], row["seeds"], row["caveat"]) for row in rows}
        seeds = "0" if name == "cdn_lambda" else "37"
        assert origins <= {("", "2", ""), *((seed, "1", "") for seed in seeds)}


def test_nothing_slow_is_imported():
    jobs = ("records", "claims", "exhibits", "reports")
    modules = [*MODULES, *(f"uqflow.jobs.{job}" for job in jobs)]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "sklearn", "scipy", "matplotlib.pyplot"} & set(loaded)


@pytest.mark.parametrize("name", ["hybrid_fig2", "audit_distance"])
def test_entries_may_have_different_seeds_where_seeds_draw_the_data(name):
    methods = {"hybrid": {"seeds": [4, 1]}, "vi": {"seeds": 3}}
    run = MadeUpRun(None, hybrid_circles={"methods": methods}).write_inputs()
    spec = summaries.exhibit(run.plan, name)
    with paper_style():
        sheet = resolve(spec["make"])(Results(Selection(**spec["selection"])))
    assert "1 seed (seed 1); HybridBNN has 2; VI has 3" in sheet.description()["notes"][0]
