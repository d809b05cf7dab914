"""LightGBM as on macOS, where OpenMP may be absent, or crash beside torch's. Both are simulated."""

import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from checkout import ROOT
from uqflow import UQRegressor, load
from uqflow.cli import main
from uqflow.core.errors import UqflowError

STORED = ROOT / "tests/stored/b2247fc"
MODEL = STORED / "models/boosting_numbers"
DLOPEN = "dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib"
COUNT_THREADS = """
import os, sys
from safetensors.numpy import load_file
from uqflow.methods.lightgbm_library import booster_of

trees = load_file(sys.argv[1])["0/trees"].tobytes().decode()
before = len(os.listdir("/proc/self/task"))
assert booster_of(trees).num_trees() == trees.count("Tree=") > 1
print(len(os.listdir("/proc/self/task")) - before)
"""


@pytest.fixture
def no_libomp(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text(f"raise OSError({DLOPEN!r})")
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("lightgbm", "uqflow.methods.lightgbm_library", "uqflow.methods.boosting"):
        monkeypatch.delitem(sys.modules, module, raising=False)


@pytest.mark.parametrize("method", ["boosting", "lightgbm:LGBMRegressor"])
def test_without_libomp_fit_says_how_to_install_it(method, no_libomp):
    x = np.linspace(0, 1, 40)
    with pytest.raises(UqflowError, match="brew install libomp"):
        UQRegressor(method).fit(x[:, None], x)


def test_without_libomp_a_good_model_is_not_called_corrupt(no_libomp):
    with pytest.raises(UqflowError, match=r"^LightGBM needs .* brew install libomp$"):
        load(MODEL)
    result = CliRunner().invoke(main, ["predict", str(MODEL), str(STORED / "new.csv")])
    assert result.exit_code and "brew install libomp" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_reading_saved_trees_starts_no_thread():
    command = [sys.executable, "-c", COUNT_THREADS, MODEL / "weights.safetensors"]
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    assert subprocess.check_output(command, env=environment, text=True).split()[-1] == "0"
