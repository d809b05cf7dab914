"""Windows, as far as Linux can imitate it. None of this has run on Windows itself."""

import ast
import errno
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import uqflow
from checkout import ROOT
from uqflow.cli import main

POSIX_ONLY = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios"}
FRAME = pd.DataFrame({"x": np.arange(40) % 7 / 2, "town": ["Łódź", "Plzeň"] * 20})


@pytest.fixture
def windows_files(monkeypatch):
    """There a handle must be writable to be synced, and an open file cannot be moved."""
    fcntl, fsync = pytest.importorskip("fcntl"), os.fsync

    def sync(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        fsync(descriptor)

    def if_closed(move):
        def checked(source, target):
            if any(file.path.startswith(str(source)) for file in psutil.Process().open_files()):
                raise PermissionError(errno.EACCES, "The file is in use")
            move(source, target)

        return checked

    monkeypatch.setattr(os, "fsync", sync)
    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, if_closed(getattr(os, name)))


def test_only_the_workflows_jobs_import_what_windows_lacks():
    importers = {
        path.relative_to(ROOT / "src/uqflow").as_posix()
        for path in (ROOT / "src/uqflow").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        and POSIX_ONLY & {getattr(node, "module", None), *(alias.name for alias in node.names)}
    }
    assert importers == {"jobs/outcome.py", "pipeline/forks.py"}


def test_a_model_is_saved_over_another_and_loaded(windows_files, tmp_path):
    model = uqflow.UQClassifier("linear", options={"folds": 2}).fit(FRAME[["x"]], FRAME.town)
    model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    loaded = uqflow.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path, monkeypatch):
    FRAME.to_csv(tmp_path / "towns.csv", index=False)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    main(["inspect", str(tmp_path / "towns.csv"), "--target", "town"], standalone_mode=False)
    assert "Łódź" in written.getvalue().decode()


@pytest.mark.parametrize("command", [["compare", "absent.csv"], ["reproduce", "--dry-run"]])
def test_commands_that_run_the_workflow_ask_for_wsl_at_once(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platform.system", lambda: "Windows")
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 1
    assert "WSL" in result.output


def test_snakemake_asks_for_wsl_at_once(tmp_path):
    script = "import platform, snakemake.cli as s; platform.system = lambda: 'Windows'; s.main()"
    command = [sys.executable, "-c", script, "--dry-run", "-s", ROOT / "workflow/Snakefile"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "WSL" in result.stderr
    assert "Traceback" not in result.stderr
