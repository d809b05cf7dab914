"""The workflow outside its checkout: as a module, and through its profiles."""

import pytest

from checkout import Checkout, only

CONFIG = only(cdn_hetero={"training": {"steps": 5}, "methods": {"cdn": {}, "mcd": {}}})
METRICS = "results/tiny/metrics.csv"


def importing(folder, config, directive=""):
    library = Checkout.create(folder / "library", config)
    user = Checkout(folder / "user")
    user.folder.mkdir()
    (library.folder / "tiny.yaml").rename(user.folder / "tiny.yaml")
    (user.folder / "Snakefile").write_text(
        "module uqflow:\n"
        "    snakefile: '../library/workflow/Snakefile'\n"
        "    config: config\n"
        f"    {directive}\n"
        "use rule * from uqflow as uq_*\n"
    )
    return user


def test_another_workflow_imports_this_one_as_a_module(tmp_path):
    assert "train/cdn_hetero/mcd/0" in importing(tmp_path, CONFIG).pending("uq_all")
    (tmp_path / "prefixed").mkdir()
    user = importing(tmp_path / "prefixed", CONFIG, "prefix: 'uq'")
    user.run("uq_cdn_fig2", "--cores", "1")
    assert (user.folder / "uq/results/tiny/figures/cdn_fig2.png").is_file()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("directive", "results"),
    [
        ("prefix: os.getcwd() + '/my work'", "my work/results"),
        ("replace_prefix: {'results/': 'out/'}", "out"),
    ],
)
def test_a_modules_prefix_holds_all_that_its_jobs_read_and_write(tmp_path, directive, results):
    tuned = {"training": {"steps": 2}, "grid": {"options": {"dropout": [0.1, 0.2]}}}
    config = only(cdn_hetero={"methods": {"mcd": tuned}}) | {"seeds": 2}
    user = importing(tmp_path, config, directive)
    user.run("uq_collect_metrics", "--cores", "1")
    assert "cdn_hetero,mcd,1," in (user.folder / results / "tiny/metrics.csv").read_text()
    assert not (user.folder / "results").exists()
    assert "Nothing to be done" in user.run("uq_collect_metrics", "--dry-run")


def test_the_gpu_profile_gives_a_large_cdn_a_gpu_and_dropout_none(tmp_path):
    config = only(cdn_mnist={"methods": {"cdn": {}, "mcd": {}}, "lambda_sweep": None})
    output = Checkout.create(tmp_path, config).run(METRICS, "-n", "--profile", "profiles/gpu")
    jobs = [job for job in output.split("\nrule ") if job.startswith("train_model")]
    assert {("cdn_mnist/cdn," in job, "gpu=1" in job) for job in jobs} == {
        (True, True),
        (False, False),
    }


def test_a_bad_setting_is_refused_before_any_job_without_a_traceback(tmp_path):
    checkout = Checkout.create(tmp_path, CONFIG)
    output = checkout.run("--cores", "1", "--config", "sedes=3", succeeds=False)
    assert "Unknown key sedes. Did you mean 'seeds'?" in output
    assert "Traceback" not in output
    assert not checkout.results.exists()
