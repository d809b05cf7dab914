"""numba's cache, in an install that is read-only or that different processors share."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_name

from checkout import ROOT
from uqflow.core.lazy import resolve

KERNEL = """
from uqflow.learning.kernels.loops import compiled

@compiled(1)
def double(values):
    values[0] *= 2
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    (tmp_path / "toy_kernel.py").write_text(KERNEL)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("toy_kernel", None)


def test_a_kernel_runs_where_nothing_can_be_written(install, monkeypatch, caplog):
    # Permissions do not stop root, but a file where a folder should be does.
    (install / "__pycache__").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(install / "__pycache__"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    resolve("toy_kernel:double")(values := np.ones(1, np.float32))
    assert values == 2
    assert "NUMBA_CACHE_DIR" in caplog.text


@pytest.mark.skipif(get_host_cpu_name() == "generic", reason="this LLVM does not know the CPU")
def test_two_processors_that_compile_at_once_write_different_files(install):
    def files_written(processor):
        # Each starts from an empty cache, as both do if neither has finished.
        cache = install / processor
        settings = {"NUMBA_CACHE_DIR": str(cache), "NUMBA_CPU_NAME": processor}
        command = [sys.executable, "-c", "import toy_kernel"]
        environment = os.environ | settings | {"PYTHONPATH": str(ROOT / "src")}
        subprocess.run(command, cwd=install, env=environment, check=True)
        return {path.name for path in cache.rglob("*.nbc")}

    first, second = files_written(get_host_cpu_name()), files_written("generic")
    assert len(first) == len(second) == 1
    assert first != second
