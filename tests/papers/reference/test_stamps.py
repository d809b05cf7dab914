"""The committed snapshot's stamps, and what a stamp does and does not go by."""

import re
from dataclasses import replace

import pytest

from checkout import ROOT, default_config, merged, papers_plan
from uqflow.core.layout import Layout
from uqflow.learning.catalog import BUILT_IN, McdOptions
from uqflow.pipeline import plan as planning
from uqflow.pipeline import selections
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.reference import recording, reuse
from uqflow.pipeline.reference.snapshot import Snapshot
from uqflow.pipeline.reference.stamps import stamp_of

REFERENCE = ROOT / "results/reference"
RENEW = "Run `snakemake --cores 1 stamp`, and commit results/reference/provenance.json by itself."


@pytest.fixture(scope="module")
def stamps():
    recordings = Snapshot.load(REFERENCE).recordings.items()
    return {(n, key): e["stamp"] for n, each in recordings for key, e in each.entries.items()}


def test_every_stamp_is_up_to_date(stamps):
    now = recording.stamp(papers_plan(default_config()))["stamps"]
    outdated = [
        f"{name}/{key}"
        for (name, key), stamp in stamps.items()
        if stamp["source"] != now[name][key]["source"]
    ]
    assert not outdated, RENEW


def test_the_stamped_libraries_are_those_that_make_install_brings(stamps):
    pins = set(re.findall(r"^\S+==(\S+)", (ROOT / "envs/requirements.txt").read_text(), re.M))
    libraries = {each for stamp in stamps.values() for each in stamp["libraries"].split(", ")}
    assert not [each for each in libraries if each.split()[1].split("+")[0] not in pins], RENEW


def test_an_unedited_clone_reuses_every_entry_without_a_probe(stamps, monkeypatch):
    # Whichever versions this machine has.
    def as_stamped(plan, variant):
        recorded = stamps[variant.experiment, variant.name]
        return stamp_of(plan, variant) | {"libraries": recorded["libraries"]}

    monkeypatch.setattr(reuse, "stamp_of", as_stamped)
    monkeypatch.setattr(reuse.ReusedRuns, "_probe", lambda *_: pytest.fail("It ran a probe."))
    plan = papers_plan(default_config())
    plan.recorded = reuse.ReusedRuns(REFERENCE, plan, {})
    assert not any(
        shown.run_seeds for shown in selections.whole(plan, *plan.experiments).entries
    ), RENEW


def stamp(layout=None, **changes):
    plan = Plan(merged(default_config(), changes), layout)
    return stamp_of(plan, plan.variants["beyond_lenet/mcd"])


def test_seeds_paths_and_hardware_leave_a_stamp_alone(tmp_path):
    (tmp_path / "mnist").mkdir()
    (tmp_path / "mnist/t10k-labels-idx1-ubyte.gz").touch()
    hardware = {"gpus": 1, "gpu_jobs": ["mcd", "predictions"]}
    assert stamp() == stamp(Layout("elsewhere"), seeds=[7], data_dir=str(tmp_path), **hardware)


@pytest.mark.parametrize(
    "edit",
    [
        lambda patch: patch.setattr(planning, "derive_seed", lambda *parts: 0),
        lambda patch: patch.setattr(McdOptions, "takes_module", False),
        lambda patch: patch.setitem(
            BUILT_IN, "mcd", replace(BUILT_IN["mcd"], model="uqflow.methods.mcd:Other")
        ),
    ],
    ids=["seeding", "a method's trait", "a method's class"],
)
def test_planning_code_that_no_job_imports_counts_by_its_effect(monkeypatch, edit):
    before = stamp()
    edit(monkeypatch)
    assert stamp()["source"] != before["source"]
