import shutil
from pathlib import Path

import pytest

from checkout import ROOT, default_config, merged
from reference.made_up_snapshot import REFERENCE, SMALL, content, made_up_run, plan_of, record
from summaries.made_up import CLAIMS
from uqflow.errors import UqflowError
from uqflow.files import read_json, write_json
from uqflow.jobs import choose_lambda, collect_metrics
from uqflow.reference.contents import needs_scores_alone
from uqflow.reference.snapshot import Snapshot
from uqflow.workflow.plan import Plan
from uqflow.workflow.reference_plan import ReferencePlan
from uqflow.workflow.summary_plan import SummaryPlan


def shipped_plan(**changes):
    config = default_config()
    return ReferencePlan(SummaryPlan(Plan(merged(config, changes)), config), CLAIMS)


def test_experiments_recorded_apart_give_the_summaries_of_one_whole_run(run):
    choice = Path(run.layout.lambda_choice("cdn_mnist"))
    choose_lambda.run(run.plan.choose_lambda("cdn_mnist"), choice)
    expected = {"claims.csv": run.judge(), "metrics.csv": Path(run.layout.metrics)}
    for name in filter(needs_scores_alone, run.summaries.available):
        for path in run.make(name).values():
            if path.parent.name == "tables" or path.suffix == ".png":
                expected[f"{path.parent.name}/{path.name}"] = path
    expected["beyond/metrics.csv"] = Path("beyond.csv")
    collect_metrics.run(run.summaries.metrics(beyond=True), Path("beyond.csv"))
    expected = {name: path.read_bytes() for name, path in expected.items()}
    assert {
        "figures/audit_attacks.png",
        "figures/cdn_fig2.png",
        "tables/cdn_lambda.md",
    } < expected.keys()

    for name in ("cdn_mnist", "extra"):
        shutil.rmtree(f"results/paper/scores/{name}")
    for name in ("hybrid_mnist", "hybrid_regression", "cdn_fashion"):
        record(run, name)
        shutil.rmtree(f"results/paper/scores/{name}")
    held = content()
    assert [name for name in expected if held[name] != expected[name]] == []
    assert held["figures/cdn_fig1.png"].endswith(b"cdn_fig1.png of the run")
    assert b"incomplete" not in held["README.md"]


def test_a_partial_snapshot_says_what_it_lacks(run):
    lacked = ["hybrid_regression", "hybrid_mnist", "cdn_fashion"]
    assert read_json(REFERENCE / "provenance.json")["missing"] == {"all": lacked, "beyond": []}
    assert f"It lacks {', '.join(lacked)}." in (REFERENCE / "README.md").read_text()
    assert "lacks the experiment cdn_fashion" in (REFERENCE / "claims.csv").read_text()


def test_summaries_are_made_anew_without_the_run(run):
    before = content()
    shutil.rmtree("results/paper")
    (REFERENCE / "claims.csv").unlink()
    (REFERENCE / "tables/cdn_table1.md").rename(REFERENCE / "tables/no_such_table.md")
    record(run)
    assert content() == before


def test_a_recording_that_fails_changes_nothing(run):
    before = content()
    scores = Path(run.layout.scores("cdn_mnist/dpn", 2))
    scores.write_text(scores.read_text().replace("test,accuracy", "test,renamed"))
    with pytest.raises(UqflowError, match="has no accuracy"):
        record(run, "cdn_mnist")
    assert content() == before


def test_edited_metrics_are_refused_until_they_are_recorded_again(run):
    metrics = REFERENCE / "metrics.csv"
    recorded = metrics.read_text()
    metrics.write_text(recorded.replace("test,mmc,0.", "test,mmc,0.9", 1))
    with pytest.raises(UqflowError, match="metrics of cdn_mnist are not those that were recorded"):
        record(run, "extra")
    record(run, "cdn_mnist")
    assert metrics.read_text() == recorded


def test_metrics_without_a_record_are_refused_and_not_dropped(run):
    provenance = read_json(REFERENCE / "provenance.json")
    del provenance["experiments"]["cdn_mnist"]
    write_json(REFERENCE / "provenance.json", provenance)
    with pytest.raises(UqflowError, match="metrics of cdn_mnist, but no record"):
        record(run, "extra")


@pytest.mark.parametrize(("provenance", "message"), [({"format": 2}, "format 2"), ([], "damaged")])
def test_a_snapshot_that_cannot_be_read_is_not_overwritten(run, provenance, message):
    write_json(REFERENCE / "provenance.json", provenance)
    with pytest.raises(UqflowError, match=message):
        record(run, "extra")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"seeds": 2}, "seeds are not the default"),
        ({"use_best_lambda": True}, "use_best_lambda"),
        ({"cdn_mnist": {"training": {"steps": 10}}}, "reduced run"),
        ({"cdn_mnist": {"dataset": {"source": "demo_digits"}}}, "stand-in data"),
        ({"cdn_mnist": {"methods": {"vi": {"enabled": False}}}}, "settings are not the default"),
        ({"cdn_mnist": {"enabled": False}}, "switched off"),
    ],
    ids=str,
)
def test_only_the_default_run_is_recorded(changes, reason):
    plan = shipped_plan(**({"experiments": changes} if "cdn_mnist" in changes else changes))
    with pytest.raises(UqflowError, match=f"Cannot record cdn_mnist: .*{reason}"):
        plan.inputs("cdn_mnist")


def test_a_reduced_experiment_cannot_enter_through_a_shared_figure():
    plan = shipped_plan(experiments={"cdn_hetero": {"training": {"steps": 10}}})
    with pytest.raises(UqflowError, match="shares figures with cdn_hetero: reduced run"):
        plan.inputs("cdn_cubic")


def test_an_image_experiment_needs_no_other():
    plan = shipped_plan()
    for file in map(Path, plan.inputs("cdn_fashion")):
        is_figure = file.parent.name == "figures"
        sources = plan.summaries.target_inputs(file.stem) if is_figure else [str(file)]
        assert all("/cdn_fashion/" in source for source in sources)


def test_a_fingerprint_follows_its_own_config_and_not_the_machine(monkeypatch):
    def fingerprints(run):
        return [plan_of(run).fingerprint(name) for name in ("cdn_mnist", "cdn_fashion")]

    mnist, fashion = fingerprints(made_up_run())
    monkeypatch.setattr(Plan, "raw_files", lambda *_: {"mnist/elsewhere": ROOT / "LICENSE"})
    monkeypatch.setitem(SMALL, "cdn_fashion", SMALL["cdn_fashion"] | {"attacks": {"images": 9}})
    mnist_after, fashion_after = fingerprints(made_up_run())
    assert mnist_after == mnist
    assert [part for part in fashion if fashion_after[part] != fashion[part]] == ["config"]


def test_the_committed_snapshot_is_whole_and_small():
    snapshot = Snapshot.load(ROOT / REFERENCE)
    assert snapshot.recordings or snapshot.missing
    assert sum(path.stat().st_size for path in (ROOT / REFERENCE).rglob("*")) < 10e6
