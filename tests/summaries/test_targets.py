"""What holds for every figure and table."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from summaries.made_up import MadeUpRun
from uqflow.figures.style import paper_style
from uqflow.lazy import resolve
from uqflow.report.results import Results
from uqflow.selection import Selection
from uqflow.workflow.fingerprint import source_of
from uqflow.workflow.targets import TARGETS

MODULES = {
    name: f"uqflow.{'figures' if target.kind == 'figure' else 'summaries'}.{name}"
    for name, target in TARGETS.items()
}


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with contextlib.chdir(folder):
        return folder, MadeUpRun(seeds=[3, 7]).write_inputs()


@pytest.mark.parametrize("name", TARGETS)
def test_needs_only_its_declared_inputs(name, whole_run, rows_of):
    folder, run = whole_run
    for file in map(Path, run.summaries.target_inputs(name)):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(folder / file)
    spec = run.summaries.target(name)
    with paper_style():
        made = resolve(f"{spec['module']}:make")(Results(Selection(**spec["selection"])))
    rows = rows_of(made.numbers.csv() if TARGETS[name].kind == "figure" else made.csv())
    assert rows
    if TARGETS[name].experiments:
        origins = {(row["seed"], row["seeds"], row["caveat"]) for row in rows}
        assert origins <= {("", "2", ""), ("3", "1", ""), ("7", "1", "")}


def test_no_target_imports_another():
    for module in MODULES.values():
        for file in source_of(module).parent.glob("*.py"):
            assert module not in file.read_text()


def test_nothing_slow_is_imported():
    jobs = ("collect_metrics", "judge_claims", "make_figure", "make_table", "write_report")
    modules = [*MODULES.values(), *(f"uqflow.jobs.{job}" for job in jobs)]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "sklearn", "scipy", "matplotlib.pyplot"} & set(loaded)
