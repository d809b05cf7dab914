"""Who holds a comparison's folder, and what a kill of the command leaves behind."""

import errno
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from checkout import ROOT
from uqflow.comparison.folder import claimed
from uqflow.core.errors import UqflowError
from uqflow.data.columns.schema import Schema

SCHEMA = Schema(target="y", task=None, classes=[], columns=[])
ENDLESS = """
import pathlib, time
from sklearn.dummy import DummyRegressor

class Endless(DummyRegressor):
    def fit(self, X, y):
        pathlib.Path("training").touch()
        time.sleep(600)
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("has_flock", [True, False])
def test_a_second_comparison_is_told_which_process_to_wait_for(tmp_path, monkeypatch, has_flock):
    def absent(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    if not has_flock:
        monkeypatch.setattr("fcntl.flock", absent)
    with (
        claimed(tmp_path, SCHEMA, None, ""),
        pytest.raises(UqflowError, match=f"is running.*process {os.getpid()} on "),
        claimed(tmp_path, SCHEMA, None, ""),
    ):
        pass
    with claimed(tmp_path, SCHEMA, None, ""):
        pass


def test_jobs_end_with_a_killed_command_and_the_folder_is_free_again(tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS)
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{i % 7},{i / 3}\n" for i in range(40)))
    arguments = ["data.csv", "--target", "y", "--methods", "endless:Endless", "--out", "out"]
    command = subprocess.Popen(
        [sys.executable, "-m", "uqflow.cli", "compare", *arguments, "--cores", "1"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "src"), "."])},
    )
    while not (tmp_path / "out/training").exists():
        assert command.poll() is None
        time.sleep(0.05)
    started = psutil.Process(command.pid).children(recursive=True)
    command.kill()
    command.wait()
    try:
        columns = [{"name": name, "kind": "numeric"} for name in "xy"]
        schema = Schema(**dict(SCHEMA) | {"columns": columns})
        with claimed(tmp_path / "out", schema, tmp_path / "data.csv", ""):
            deadline = time.monotonic() + 60
            while any(map(is_alive, started)):
                assert time.monotonic() < deadline
                time.sleep(0.05)
    finally:
        for process in filter(is_alive, started):
            process.kill()
