"""Recording and verifying a made-up run, through the real jobs."""

import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from papers.exhibits.made_up import EXPERIMENTS, MadeUpRun
from uqflow.jobs import probe, record_reference, verify
from uqflow.pipeline.reference import recording

REFERENCE = Path("results/reference")
SMALL = {
    "hybrid_regression": EXPERIMENTS["hybrid_regression"],
    "hybrid_mnist": EXPERIMENTS["hybrid_mnist"],
    "cdn_mnist": EXPERIMENTS["cdn_mnist"]
    | {
        "methods": {
            "cdn": {"options": {"kl_weight": 1e-5}, "groups": ["comparison"]},
            "dpn": {"groups": ["table"]},
        }
    },
    "cdn_fashion": EXPERIMENTS["cdn_fashion"] | {"methods": {"cdn": {"groups": ["audit"]}}},
    "extra": EXPERIMENTS["cdn_cubic"] | {"beyond": True},
}


def made_up_run(seeds=None, only=(), **changes):
    """`changes` gives the keys to replace in some experiments."""
    return MadeUpRun(seeds, SMALL, only, **{name: {} for name in SMALL} | changes)


def made_up_probes(plan, experiment, names):
    """test_probes.py runs real ones."""
    return {name: {"loss": 1.0} for name in names}


def record(run, name="", thorough=None):
    run.plan.published = replace(run.plan.published, thorough=thorough)
    spec = json.loads(json.dumps(recording.record(run.plan, name)))
    with patch.object(record_reference, "run_probes", made_up_probes):
        record_reference.run(spec, REFERENCE)


def run_verify(run):
    with patch.object(probe, "run_probes", made_up_probes):
        verify.run(recording.verify(run.plan), REFERENCE)


def content():
    files = (path for path in REFERENCE.rglob("*") if path.is_file())
    return {str(path.relative_to(REFERENCE)): path.read_bytes() for path in files}
