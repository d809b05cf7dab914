"""The committed snapshot against today's code, and what does and does not outdate an entry."""

import json
import re
import shutil

import pytest

from checkout import ROOT, Checkout, default_config, merged
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.reference import probes
from uqflow.pipeline.reference.snapshot import Snapshot

TOYS = ("hybrid_regression", "cdn_cubic")
ANOTHER_PROCESSOR = {
    "ATEN_CPU_CAPABILITY": "default",
    "MKL_CBWR": "COMPATIBLE",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "NUMBA_CPU_NAME": "generic",
}


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout.create(tmp_path, {"run": "tiny"})
    shutil.copytree(ROOT / "results/reference", tmp_path / "results/reference")
    return checkout


def probe_only_the_toys(checkout, **changes):
    others = {name: {"enabled": name in TOYS} for name in default_config()["experiments"]}
    config = merged(default_config(), {"experiments": others}, {"experiments": changes})
    (checkout.folder / "config/config.yaml").write_text(json.dumps(config))


@pytest.mark.slow
def test_every_recorded_entry_still_comes_out_as_it_was_recorded(checkout):
    """If this fails, its message names the entries to record again. See docs/reference.md."""
    assert "Every recorded entry has" in checkout.run("probe", "--cores", "1")
    recordings = Snapshot.load(ROOT / "results/reference").recordings.values()
    assert all(entry["probe"] for each in recordings for entry in each.entries.values())


@pytest.mark.slow
def test_a_refactor_on_another_processor_outdates_nothing(checkout):
    probe_only_the_toys(checkout)
    checkout.edit("core/errors.py", "Did you mean", "Perhaps you meant")
    checkout.edit(
        "methods/mcd.py", "self.activation(h) * mask", "mask * self.activation(h) * 3 / 3"
    )
    checkout.environment |= ANOTHER_PROCESSOR
    checkout.run("probe", "--cores", "1")


@pytest.mark.slow
def test_a_changed_formula_or_setting_names_its_entries_and_no_others(checkout):
    probe_only_the_toys(
        checkout, cdn_cubic={"methods": {"cdn_long": {"training": {"steps": 9999}}}}
    )
    checkout.edit("methods/mcd.py", ".div_(keep)", "")
    checkout.edit("methods/vi.py", "kl_weight / session.size", "kl_weight / (session.size + 1)")
    output = checkout.run("probe", "--cores", "1", succeeds=False)
    assert dict(
        re.findall(r"^  (\w+/\w+): (its probe|these settings.*)", output, re.MULTILINE)
    ) == {
        "hybrid_regression/vi": "its probe",
        "hybrid_regression/vi_elbo": "its probe",
        "hybrid_regression/mcd": "its probe",
        "cdn_cubic/mcd": "its probe",
        "cdn_cubic/cdn_long": "these settings changed: training.steps",
    }


def test_a_setting_that_is_new_counts_only_once_it_is_set():
    plan = Plan(default_config())
    variant = plan.variants["cdn_mnist/cdn_ml10"]
    recorded = probes.settings_of(plan, variant)
    del recorded["options.hyper_hidden"], recorded["options.samples"]
    assert probes.changed_settings(recorded, plan, variant) == ["options.samples"]
