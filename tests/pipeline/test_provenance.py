import subprocess

import pytest

from checkout import ROOT
from uqflow.pipeline.provenance import circumstances


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="This is no git checkout.")
def test_a_checkout_records_its_commit():
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    assert circumstances([])["commit"] in (head, f"{head}-dirty")
