"""Recording and verifying, under real Snakemake."""

import json
import shutil

import pytest
import yaml
from PIL import Image

from checkout import ROOT, Checkout, default_config, merged, only

CONFIG = only(
    hybrid_regression={"seeds": 2, "training": {"steps": 20}, "methods": {"mcd": {}}},
    hybrid_circles={"methods": {"mcd": {}}},
) | {"seeds": None}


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


def test_a_recorded_figure_is_redrawn_and_only_a_new_entry_is_trained(tmp_path):
    config = {"run": "tiny", "reuse": "reference", "figures": {"width": 5, "notes": False}}
    names = default_config()["experiments"]
    config["experiments"] = {name: {"enabled": name == "hybrid_regression"} for name in names}
    checkout = Checkout.create(tmp_path, config)
    shutil.copytree(ROOT / "results/reference", tmp_path / "results/reference")
    checkout.run("hybrid_fig1", "--cores", "1")
    assert checkout.jobs() == {"figures/hybrid_fig1", "provenance"}
    with Image.open(checkout.results / "figures/hybrid_fig1.png") as picture:
        assert picture.width / picture.info["dpi"][0] == pytest.approx(5, abs=0.01)
    assert "eused" in (checkout.results / "figures/hybrid_fig1.caption.tex").read_text()

    methods = {"map": {}, "mcd": {"options": {"dropout": 0.3}}}
    checkout.configure({"experiments": {"hybrid_regression": {"methods": methods}}})
    trained = {job.split("/")[2] for job in checkout.pending("hybrid_fig1") if "train/" in job}
    assert trained == {"map", "mcd"}
