"""Recording and verifying a made-up run, through the real jobs."""

import json
from pathlib import Path

from summaries.made_up import CLAIMS, EXPERIMENTS, MadeUpRun
from uqflow.files import write_text
from uqflow.jobs import record_reference, verify
from uqflow.workflow.reference_plan import ReferencePlan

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


def made_up_run(seeds=None, **changes):
    """`changes` gives the keys to replace in some experiments."""
    return MadeUpRun(seeds, SMALL, **{name: {} for name in SMALL} | changes)


def plan_of(run):
    return ReferencePlan(run.summaries, CLAIMS)


def record(run, name=None):
    spec = json.loads(json.dumps(plan_of(run).record(name)))
    for file in spec["experiment"]["copied"] if name else ():
        write_text(Path(file), f"{file} of the run")
    record_reference.run(spec, REFERENCE)


def run_verify(run):
    verify.run(plan_of(run).verify(), REFERENCE)


def content():
    files = (path for path in REFERENCE.rglob("*") if path.is_file())
    return {str(path.relative_to(REFERENCE)): path.read_bytes() for path in files}
