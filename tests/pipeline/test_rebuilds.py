"""What reruns after each kind of change, as real Snakemake decides it."""

import json
import os
import shutil

import pytest

from checkout import Checkout, only

pytestmark = pytest.mark.xdist_group("rebuilds")

CONFIG = only(
    cdn_mnist={
        "dataset": {"source": "demo_digits", "auxiliary": None, "validation_size": 50}
        | {"test_size": 50},
        "network": {"hidden": [8]},
        "training": {"steps": 20, "batch_size": 50},
        "draws": 4,
        "attacks": {"images": 10, "eps": [0, 0.2], "pgd_steps": 2, "pgd_draws": 2},
        "lambda_sweep": None,
        "methods": {
            "cdn": {"groups": ["comparison"]},
            "vmg": {"groups": ["objectives"]},
            "mcd": {"groups": ["table"]},
        },
    }
)
SUMMARIES = {"metrics", "claims", "provenance", "report"}
OF_TABLE_1 = {"tables/cdn_table1", "figures/cdn_seeds"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    checkout = Checkout.create(tmp_path_factory.mktemp("with space"), CONFIG)
    checkout.adopt_letters()
    checkout.run("--cores", "2")
    return checkout


@pytest.fixture
def checkout(built, tmp_path):
    return built.copy_to(tmp_path / "moved")


def jobs_of(method, seed=0):
    jobs = {f"{stage}/cdn_mnist/{method}/{seed}" for stage in ("train", "predict", "score")}
    attacks = {f"{stage}/cdn_mnist/vmg/{seed}.authors" for stage in ("attack", "score")}
    return jobs | attacks if method == "vmg" else jobs


def test_nothing_reruns_after_touching_every_file_and_editing_comments(checkout):
    checkout.edit("methods/cdn.py", "# x has no sample axis", "# The input has no sample axis")
    checkout.edit("learning/training/loop.py", "The one gradient loop.", "Every method's loop.")
    # Inputs last, so that each is newer than what was made from it.
    for pattern in ("**/*", "results/*/scores/**/*", "results/*/datasets/**/*", "resources/**/*"):
        for path in checkout.folder.glob(pattern):
            if ".snakemake" not in path.parts:
                os.utime(path)
    assert checkout.pending() == set()


@pytest.mark.slow
def test_a_deleted_figure_reruns_with_the_report(checkout):
    (checkout.results / "figures/cdn_fig1.png").unlink()
    assert checkout.pending() == {"figures/cdn_fig1", "report"}


def test_plotting_code_reruns_its_figures_and_the_report(checkout):
    checkout.change_code("papers/figures/cdn_images.py")
    assert checkout.pending() == {
        "figures/cdn_fig1",
        "figures/cdn_fig3",
        "figures/cdn_seeds",
        "report",
    }


def test_a_metric_reruns_scores_onward(checkout):
    checkout.change_code("metrics/calibration.py")
    pending = checkout.pending()
    assert {job for job in checkout.jobs() if job.startswith("score/")} | SUMMARIES <= pending
    stages = {job.partition("/")[0] for job in pending}
    assert stages == {"score", "figures", "tables"} | SUMMARIES


def test_a_methods_code_reruns_that_method(checkout):
    checkout.change_code("methods/mcd.py")
    assert checkout.pending() == jobs_of("mcd") | OF_TABLE_1 | SUMMARIES


@pytest.mark.slow
def test_a_methods_setting_reruns_that_method(checkout):
    mcd = {"options": {"dropout": 0.3}}
    checkout.configure({"experiments": {"cdn_mnist": {"methods": {"mcd": mcd}}}})
    assert checkout.pending() == jobs_of("mcd") | OF_TABLE_1 | SUMMARIES


@pytest.mark.parametrize(
    ("module", "importers"),
    [
        ("methods/matrix_normal.py", ["cdn", "vmg"]),
        pytest.param("learning/training/adam.py", ["cdn", "vmg", "mcd"], marks=pytest.mark.slow),
    ],
)
def test_shared_code_reruns_every_method_that_imports_it(checkout, module, importers):
    checkout.change_code(module)
    trained = {job for job in checkout.pending() if job.startswith("train/")}
    assert trained == {f"train/cdn_mnist/{method}/0" for method in importers}


@pytest.mark.slow
def test_one_more_seed_runs_the_new_jobs_and_the_summaries(checkout):
    new = jobs_of("cdn", 1) | jobs_of("vmg", 1) | jobs_of("mcd", 1)
    shown = {"figures/cdn_fig1", "figures/cdn_fig3", *OF_TABLE_1}
    assert checkout.pending("--config", "seeds=[0,1]") == new | shown | SUMMARIES


def test_one_more_method_runs_the_new_jobs_and_the_summaries(checkout):
    vi = {"enabled": True, "groups": ["table"]}
    checkout.configure({"experiments": {"cdn_mnist": {"methods": {"vi": vi}}}})
    checkout.edit("learning/catalog.py", "BUILT_IN = {", 'BUILT_IN = {"new": Method("new:New"),')
    assert checkout.pending() == jobs_of("vi") | OF_TABLE_1 | SUMMARIES


def test_a_new_image_set_or_another_colour_trains_nothing(checkout):
    new = 'STAND_INS = {"demo_more": StandIn("More", "patches"),'
    checkout.edit("data/image_sets/sources.py", "STAND_INS = {", new)
    checkout.edit("learning/catalog.py", "#D55E00", "#D55E01")
    pending = checkout.pending()
    assert "figures/cdn_fig1" in pending
    assert {job.partition("/")[0] for job in pending} <= {"figures", "tables", *SUMMARIES}


@pytest.mark.slow
def test_a_default_in_the_catalog_reruns_the_method_that_uses_it(checkout):
    checkout.edit(
        "learning/catalog.py", "hyper_hidden: Count = Field(50", "hyper_hidden: Count = Field(9"
    )
    assert {job for job in checkout.pending() if job.startswith("train/")} == {
        "train/cdn_mnist/cdn/0"
    }


@pytest.mark.slow
def test_a_data_files_content_reruns_all_that_depends_on_it(checkout):
    checkout.write_letters(seed=1)
    assert checkout.pending() == checkout.jobs() - {"figures/cdn_fig2"}


@pytest.mark.parametrize(
    ("package", "spared"),
    [
        ("torch", {"dataset/cdn_mnist/shared"}),
        pytest.param("mlxtend", set(), marks=pytest.mark.slow),
    ],
)
def test_a_librarys_version_reruns_all_that_depends_on_it(checkout, tmp_path, package, spared):
    record = tmp_path / f"site/{package}-99.0.dist-info/METADATA"
    record.parent.mkdir(parents=True)
    record.write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 99.0\n")
    checkout.environment["PYTHONPATH"] = str(tmp_path / "site")
    assert checkout.pending() == checkout.jobs() - {"figures/cdn_fig2"} - spared


@pytest.mark.parametrize(
    "has_id", [True, pytest.param(False, id="562a177", marks=pytest.mark.slow)]
)
def test_results_without_snakemakes_records_are_refused_even_after_another_run(checkout, has_id):
    if not has_id:
        (checkout.results / ".run_id").unlink()
        assert checkout.pending() == set()
    shutil.rmtree(checkout.folder / ".snakemake")
    checkout.run("results/other/provenance.json", "--cores", "1", "--config", "run=other")
    assert "no record of the code" in checkout.run("--dry-run", succeeds=False)


@pytest.mark.slow
def test_bytes_do_not_depend_on_cores_on_the_order_of_jobs_or_on_forking(built, checkout):
    checkout.environment["UQFLOW_COLD_JOBS"] = "1"
    shutil.rmtree(checkout.results)
    backwards = ["results/tiny/scores/cdn_mnist/mcd/0.csv", "results/tiny/figures/cdn_fig3.pdf"]
    checkout.run("--cores", "1", "--prioritize", *backwards)
    assert checkout.products() == built.products()
    assert {"metrics.csv", "figures/cdn_fig1.pdf", "tables/cdn_table1.tex"} < {*built.products()}


def test_every_job_has_a_benchmark_and_the_run_has_its_provenance(built):
    assert all((built.results / f"benchmarks/{job}.tsv").is_file() for job in built.jobs())
    provenance = json.loads((built.results / "provenance.json").read_text())
    assert provenance["config"]["experiments"]["cdn_mnist"]["training"]["steps"] == 20
    assert "torch" in provenance["packages"]
    assert list(provenance["data_sha256"]) == ["notmnist/notMNIST_small.tar.gz"]
