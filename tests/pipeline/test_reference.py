"""Recording and verifying, under real Snakemake."""

import json
import shutil

import pytest
import yaml
from PIL import Image

from checkout import ROOT, Checkout, default_config, merged, only
from papers.reference.mutations import UNSEEN_IN_EIGHT_STEPS

CONFIG = only(
    hybrid_regression={"seeds": 2, "training": {"steps": 20}, "methods": {"mcd": {}}},
    hybrid_circles={"methods": {"mcd": {}}},
) | {"seeds": None}
PROVENANCE, PROBING = "results/reference/provenance.json", "Checking that"


@pytest.mark.slow
def test_one_experiment_is_recorded_and_a_fresh_clone_is_verified_against_it(tmp_path):
    checkout = Checkout.create(tmp_path, CONFIG)
    refusal = checkout.run("reference_hybrid_regression", "--cores", "1", succeeds=False)
    assert "reduced run" in refusal
    assert "Traceback" not in refusal

    (tmp_path / "config/config.yaml").write_text(yaml.safe_dump(merged(default_config(), CONFIG)))
    checkout.run("reference_hybrid_regression", "--cores", "1")
    reference = tmp_path / "results/reference"
    assert (reference / "figures/hybrid_fig1.png").is_file()
    assert not any("hybrid_circles" in job for job in checkout.jobs())
    provenance = (reference / "provenance.json").read_text()
    assert str(tmp_path) not in provenance
    compute = json.loads(provenance)["experiments"]["hybrid_regression"]["compute"]
    assert list(compute) == ["dataset", "train", "predict", "score"]
    assert all(c["jobs"] == 2 and c["cpu_seconds"] and c["disk_bytes"] for c in compute.values())

    shutil.rmtree(tmp_path / ".snakemake")
    shutil.rmtree(checkout.results / "models")
    shutil.rmtree(checkout.results / "datasets")
    checkout.edit("methods/mcd.py", ".div_(keep)", "")
    passed = checkout.run("verify", "--cores", "1")
    assert "hybrid_regression/mcd: its probe moved" in passed
    assert not (checkout.results / "models").exists()

    scores = checkout.results / "scores/hybrid_regression/mcd/1.csv"
    scores.write_text(scores.read_text().replace("test,rmse,", "test,renamed,"))
    failed = checkout.run("verify", "--cores", "1", succeeds=False)
    assert "hybrid_regression/mcd: rmse on test is absent in seed 1" in failed
    assert "Traceback" not in failed


def reusing(folder, experiment):
    """A clone whose config/config.yaml has only that experiment."""
    checkout = Checkout.create(folder, {"run": "tiny", "reuse": "reference"})
    shutil.copytree(ROOT / "results/reference", folder / "results/reference")
    others = {name: {"enabled": name == experiment} for name in default_config()["experiments"]}
    config = merged(default_config(), {"experiments": others})
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    return checkout


def trained_for(checkout, target):
    return {job.split("/")[2] for job in checkout.pending(target) if "train/" in job}


def test_a_recorded_figure_is_redrawn_and_only_new_or_changed_entries_are_trained(tmp_path):
    checkout = reusing(tmp_path, "hybrid_regression")
    checkout.configure({"figures": {"width": 5, "notes": False}})
    checkout.run("hybrid_fig1", "--cores", "1")
    assert checkout.jobs() == {"figures/hybrid_fig1", "provenance"}
    with Image.open(checkout.results / "figures/hybrid_fig1.png") as picture:
        assert picture.width / picture.info["dpi"][0] == pytest.approx(5, abs=0.01)
    assert "eused" in (checkout.results / "figures/hybrid_fig1.caption.tex").read_text()

    methods = {"map": {}, "mcd": {"options": {"dropout": 0.3}}}
    checkout.configure({"experiments": {"hybrid_regression": {"methods": methods}}})
    for module in ("methods/vi.py", "learning/catalog.py", "methods/cdn.py", "report/results.py"):
        checkout.change_code(module)
    assert trained_for(checkout, "hybrid_fig1") == {"map", "mcd", "vi"}


@pytest.mark.slow
@pytest.mark.parametrize("mutation", UNSEEN_IN_EIGHT_STEPS.values(), ids=UNSEEN_IN_EIGHT_STEPS)
def test_a_change_that_eight_steps_hide_is_neither_reused_nor_stamped(tmp_path, mutation):
    experiment = "hybrid_regression" if "stopping" in mutation[0] else "cdn_fashion"
    checkout = reusing(tmp_path, experiment)
    checkout.edit(*mutation)
    assert f"train/{experiment}/mcd/0" in checkout.pending("results/tiny/metrics.csv")
    before = (tmp_path / PROVENANCE).read_bytes()
    refusal = checkout.run("stamp", "--cores", "1", succeeds=False)
    assert f"{experiment}/mcd: its probe moved" in refusal
    assert (tmp_path / PROVENANCE).read_bytes() == before


@pytest.mark.slow
def test_a_refactor_is_reused_once_it_is_stamped(tmp_path):
    checkout = reusing(tmp_path, "hybrid_regression")
    checkout.edit("methods/mcd.py", "self.activation(h) * mask", "mask * self.activation(h)")
    assert "The code of hybrid_regression/mcd has been edited" in checkout.run("hybrid_fig1", "-n")
    assert trained_for(checkout, "hybrid_fig1") == {"mcd"}
    checkout.run("stamp", "--cores", "1")
    assert trained_for(checkout, "hybrid_fig1") == set()


@pytest.mark.slow
def test_other_libraries_are_probed_and_only_what_they_move_is_trained(tmp_path):
    checkout = reusing(tmp_path, "hybrid_regression")
    provenance = json.loads((tmp_path / PROVENANCE).read_bytes())
    entries = provenance["experiments"]["hybrid_regression"]["entries"]
    entries["vi"]["probe"]["loss"] *= 2
    for name in ("vi", "mcd"):
        entries[name]["stamp"]["libraries"] = "torch 1.0"
    (tmp_path / PROVENANCE).write_text(json.dumps(provenance))
    assert PROBING in checkout.run("hybrid_fig1", "-n")
    assert PROBING not in checkout.run("hybrid_fig1", "-n")
    assert trained_for(checkout, "hybrid_fig1") == {"vi"}
