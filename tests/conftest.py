import os

import pytest

# Tests run side by side, and on tensors too small to gain from threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("UQFLOW_TEST_SLOW"):
        pytest.skip("slow: set UQFLOW_TEST_SLOW=1")
