"""The manual's code does what the manual says. pipeline/test_studies.py follows docs/studies.md."""

import re
import shutil
import tomllib
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

import uqflow
from checkout import ROOT, Checkout, default_config, merged
from docs.pages import blocks_of, follow
from uqflow.cli import main
from uqflow.pipeline import launch
from uqflow.pipeline.claims.schema import parse_claims
from uqflow.pipeline.plan import Plan


@pytest.mark.slow
def test_a_figure_is_rebuilt_verified_and_redrawn(tmp_path):
    Checkout.create(tmp_path, {})
    shutil.copytree(ROOT / "results/reference", tmp_path / "results/reference")
    assert follow("docs/reproduce.md", tmp_path, tmp_path / "src").checks == 4
    assert not (tmp_path / "results/recorded/models").exists()


def test_a_table_becomes_a_checked_model(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert follow("docs/example.md", tmp_path).checks == 5


def test_any_model_is_scored(tmp_path):
    assert follow("docs/api.md", tmp_path).checks == 2


@pytest.mark.slow
def test_a_contributors_method_keeps_the_contract(tmp_path):
    Checkout.create(tmp_path, {})
    shutil.copytree(ROOT / "tests", tmp_path / "tests", ignore=shutil.ignore_patterns("stored"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    assert " passed" in follow("CONTRIBUTING.md", tmp_path, tmp_path / "src").printed


def test_the_python_page_saves_a_model(tmp_path):
    follow("docs/python.md", tmp_path)
    assert uqflow.load(tmp_path / "diabetes_model").n_features_in_ == 10


def test_ones_own_network_serves_an_estimator_and_a_study(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    follow("docs/networks.md", tmp_path)
    plan = Plan(merged(default_config(), yaml_of("docs/networks.md")))
    assert plan.config.experiments["mine"].network.module == "my_networks:Net"


def test_the_example_of_a_claim_has_its_two_readings():
    assert len(parse_claims(yaml_of("docs/claims.md"))) == 2


def test_reproduce_knows_every_target_that_the_manual_lists(monkeypatch):
    page = (ROOT / "docs/workflow.md").read_text(encoding="utf-8")
    table = page.partition("## Targets")[2].partition("\n## ")[0]
    targets = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.+?) \|", table, re.MULTILINE)))
    assert {"all", "stamp", "reference_sensitivity"} <= {*targets}
    monkeypatch.setattr(launch, "snakemake", lambda *_: nullcontext(SimpleNamespace(returncode=0)))
    result = CliRunner().invoke(main, ["reproduce", *targets])
    assert result.exit_code == 0, result.output


def test_every_place_that_gives_the_version_agrees():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert uqflow.__version__ == version, "Run `make install`."
    assert CliRunner().invoke(main, ["--version"]).output.split()[-1] == version
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == version
    assert (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1].split()[0] == version


def yaml_of(page):
    (code,) = [block.code for block in blocks_of(page) if block.language == "yaml"]
    return yaml.safe_load(code)


def test_reproduce_takes_several_settings_after_one_config_as_snakemake_does(monkeypatch):
    given = []

    def snakemake(_, arguments):
        given.extend(arguments)
        return nullcontext(SimpleNamespace(returncode=0))

    monkeypatch.setattr(launch, "snakemake", snakemake)
    words = ["hybrid_fig1", "--config", "seeds=1", "only=[mcd]", "--cores", "1"]
    assert CliRunner().invoke(main, ["reproduce", *words]).exit_code == 0
    assert given[0] == "hybrid_fig1"
    assert given[-3:] == ["--config", "seeds=1", "only=[mcd]"]
    assert given.count("only=[mcd]") == 1
