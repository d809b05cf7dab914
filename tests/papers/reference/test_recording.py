import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from checkout import ROOT, default_config, merged, papers_plan
from papers.reference.made_up_snapshot import (
    REFERENCE,
    SMALL,
    content,
    made_up_run,
    record,
)
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json
from uqflow.jobs import stamp
from uqflow.jobs.record_reference import _shrink
from uqflow.jobs.records import choose_lambda, collect_metrics
from uqflow.pipeline import summaries, targets
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.reference import recording
from uqflow.pipeline.reference.reuse import ReusedRuns
from uqflow.pipeline.reference.snapshot import Snapshot

THOROUGH = yaml.safe_load((ROOT / "config/thorough.yaml").read_bytes())


def shipped_plan(**changes):
    return papers_plan(merged(default_config(), changes), merged(default_config(), THOROUGH))


@pytest.mark.slow
def test_experiments_recorded_apart_give_the_summaries_of_one_whole_run(run):
    choice = Path(run.layout.lambda_choice("cdn_mnist"))
    choose_lambda(summaries.choose_lambda(run.plan, "cdn_mnist"), choice)
    expected = {"claims.csv": run.judge(), "metrics.csv": Path(run.layout.metrics)}
    for name in targets.available(run.plan):
        for path in run.make(name).values():
            if path.parent.name == "tables" or path.suffix == ".png":
                expected[f"{path.parent.name}/{path.name}"] = path
    expected["beyond/metrics.csv"] = Path("beyond.csv")
    collect_metrics(summaries.metrics(run.plan, *run.plan.part(beyond=True)), Path("beyond.csv"))
    for picture in (path for path in expected.values() if path.suffix == ".png"):
        _shrink(picture)
    expected = {name: path.read_bytes() for name, path in expected.items()}
    assert {
        "figures/audit_attacks.png",
        "figures/cdn_fig1.png",
        "tables/cdn_lambda.md",
    } < expected.keys()

    for name in ("cdn_mnist", "extra"):
        shutil.rmtree(f"results/paper/scores/{name}")
    for name in ("hybrid_mnist", "hybrid_regression", "cdn_fashion"):
        record(run, name)
        shutil.rmtree(f"results/paper/scores/{name}")
    held = content()
    assert [name for name in expected if held[name] != expected[name]] == []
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


def test_a_new_claim_that_needs_unrecorded_scores_names_the_experiment_to_record(run):
    before = content()
    attacked = {"cdn_mnist": {"methods": {"dpn": {"groups": ["table", "claims"]}}}}
    config = merged(run.plan.published.config, {"experiments": attacked})
    test = {"experiment": "cdn_mnist", "method": "dpn", "metric": "accuracy", "at_least": 0.5}
    claim = {"claim": "It is robust.", "test": test | {"attack": "pgd", "eps": [0.1, 1]}}
    published = replace(run.plan.published, config=config, claims={"claims": {"new": claim}})
    run.plan = Plan(config, published=published)
    with pytest.raises(UqflowError, match=r"cdn_mnist/dpn .* `snakemake reference_cdn_mnist "):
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


@pytest.mark.parametrize(("provenance", "message"), [({"format": 4}, "format 4"), ([], "damaged")])
def test_a_snapshot_that_cannot_be_read_is_not_overwritten(run, provenance, message):
    write_json(REFERENCE / "provenance.json", provenance)
    with pytest.raises(UqflowError, match=message):
        record(run, "extra")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"seeds": [7]}, "seeds are not among the default"),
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
        recording.inputs(plan, "cdn_mnist")


def test_the_thorough_seeds_are_recorded_whole_or_one_by_one():
    files = recording.inputs(shipped_plan(**THOROUGH), "cdn_mnist")
    own = {Path(file) for file in files if ".setups." not in file}
    seeds = Counter(file.parent.name for file in own if file.stem.isdecimal())
    assert [seeds[entry] for entry in ("cdn", "cdn_ml10", "cdn_vib10", "mcd")] == [20, 20, 10, 5]
    assert "results/paper/scores/cdn_mnist/cdn/19.curves.json.gz" in files
    one = recording.inputs(shipped_plan(seeds=[19], only=["cdn"]), "cdn_mnist")
    assert {Path(file).name.partition(".")[0] for file in one} == {"19"}
    with pytest.raises(UqflowError, match="seeds are not among"):
        recording.inputs(shipped_plan(seeds=[19], only=["mcd"]), "cdn_mnist")


def test_an_experiment_needs_no_other():
    assert all("/cdn_cubic" in file for file in recording.inputs(shipped_plan(), "cdn_cubic"))


def test_curves_that_are_not_the_recorded_ones_are_refused(run):
    folder = REFERENCE / "scores/cdn_mnist/cdn"
    shutil.copy(folder / "1.curves.json.gz", folder / "0.curves.json.gz")
    with pytest.raises(UqflowError, match=r"0\.curves\.json\.gz is not the file that was"):
        record(run, "extra")


def rows_by_run():
    runs = defaultdict(list)
    for row in Snapshot.load(REFERENCE).recordings["cdn_mnist"].rows:
        runs[row["method"], int(row["seed"])].append(row)
    return runs


def test_one_seed_of_one_entry_is_added_without_the_others_scores(run, monkeypatch):
    before = rows_by_run()
    monkeypatch.setitem(SMALL, "cdn_mnist", SMALL["cdn_mnist"] | {"seeds": 4})
    shutil.rmtree("results/paper")
    for entry, seeds_in_table in (("dpn", "0, 1, 2); DPN has 4"), ("cdn", "0, 1, 2, 3).")):
        part = made_up_run(seeds=[3], only=[entry]).write_inputs()
        added = f"cdn_mnist/{entry}", 3
        assert recording.inputs(part.plan, "cdn_mnist") == [
            part.layout.scores(*added),
            part.layout.curves(*added),
        ]
        record(part, "cdn_mnist")
        assert seeds_in_table in (REFERENCE / "tables/cdn_table1.md").read_text()
    after = rows_by_run()
    assert after.keys() - before.keys() == {("cdn", 3), ("dpn", 3)}
    assert before.items() <= after.items()
    assert "4 seeds" in read_json(REFERENCE / "figures/cdn_fig1.json")["notes"][0]


@pytest.fixture
def thorough(run, monkeypatch):
    """A config with a fourth seed, which the snapshot holds too."""
    with monkeypatch.context() as patch:
        patch.setitem(SMALL, "cdn_mnist", SMALL["cdn_mnist"] | {"seeds": 4})
        record(made_up_run(seeds=[3]).write_inputs(), "cdn_mnist")
        return {"experiments": dict(SMALL)}


def test_recording_the_default_seeds_keeps_the_further_ones(run, thorough):
    before, provenance = rows_by_run(), read_json(REFERENCE / "provenance.json")
    provenance["experiments"]["cdn_mnist"]["compute"]["train"]["jobs"] = 999
    write_json(REFERENCE / "provenance.json", provenance)
    record(run, "cdn_mnist", thorough)
    after, recording = rows_by_run(), Snapshot.load(REFERENCE).recordings["cdn_mnist"]
    assert all(after[entry, 3] == before[entry, 3] != [] for entry in ("cdn", "dpn"))
    assert list(recording.entries["dpn"]["seeds"]) == list("0123")
    assert recording.record["compute"]["train"]["jobs"] != 999
    assert "4 seeds" in read_json(REFERENCE / "figures/cdn_fig1.json")["notes"][0]


@pytest.mark.slow
def test_further_seeds_go_with_a_changed_entry_or_when_no_config_has_them(
    run, thorough, monkeypatch
):
    mnist = SMALL["cdn_mnist"]
    methods = mnist["methods"] | {"dpn": {"groups": ["table"], "options": {"smoothing": 0.02}}}
    monkeypatch.setitem(SMALL, "cdn_mnist", mnist | {"methods": methods})
    record(made_up_run(), "cdn_mnist", thorough)
    assert [name for name, seed in rows_by_run() if seed == 3] == ["cdn"]
    record(made_up_run(), "cdn_mnist")
    assert [name for name, seed in rows_by_run() if seed == 3] == []
    assert not (REFERENCE / "scores/cdn_mnist/cdn/3.curves.json.gz").exists()


def test_a_changed_entry_never_mixes_its_old_seeds_with_new_ones(run, monkeypatch):
    before, mnist = rows_by_run(), SMALL["cdn_mnist"]
    methods = mnist["methods"] | {"dpn": {"groups": ["table"], "options": {"smoothing": 0.02}}}
    monkeypatch.setitem(SMALL, "cdn_mnist", mnist | {"methods": methods})
    record(made_up_run(seeds=[1, 2], only=["dpn"]), "cdn_mnist")
    assert before.keys() - rows_by_run().keys() == {("dpn", 0)}
    assert not (REFERENCE / "scores/cdn_mnist/dpn/0.curves.json.gz").exists()


def test_a_seed_whose_tuning_had_another_winner_is_refused(run, monkeypatch):
    mnist, faster = SMALL["cdn_mnist"], {"training": {"learning_rate": 0.5}}
    methods = mnist["methods"] | {"dpn": {"groups": ["table"], "alternatives": [faster]}}
    monkeypatch.setitem(SMALL, "cdn_mnist", mnist | {"methods": methods})
    record(made_up_run(seeds=[0, 1], only=["dpn"]).write_inputs(), "cdn_mnist")
    before, part = content(), made_up_run(seeds=[2], only=["dpn"]).write_inputs()
    model = Path(part.layout.model("cdn_mnist/dpn", 2))
    fitted = read_json(model)
    fitted["recipe"]["options"]["added_since"] = 0
    other_winner = merged(fitted, {"recipe": faster})
    write_json(model, other_winner)
    part.score("cdn_mnist/dpn", 2)
    with pytest.raises(UqflowError, match="chose other settings for cdn_mnist/dpn"):
        record(part, "cdn_mnist")
    assert content() == before

    write_json(model, fitted)
    part.score("cdn_mnist/dpn", 2)
    record(part, "cdn_mnist")
    assert ("dpn", 2) in rows_by_run()


def test_a_snapshot_of_format_1_is_carried_over_whole(run):
    released = ROOT / "tests/stored/562a177/snapshot"
    shutil.rmtree(REFERENCE)
    shutil.copytree(released, REFERENCE)
    record(run)
    assert (REFERENCE / "metrics.csv").read_bytes() == (released / "metrics.csv").read_bytes()
    then, now = (read_json(folder / "provenance.json") for folder in (released, REFERENCE))
    assert now["format"] == 3
    (old,), (new,) = then["experiments"].values(), now["experiments"].values()
    assert [key for key in old if new.get(key) != old[key]] == ["fingerprint"]
    assert list(new["entries"]["vi"]["seeds"]) == list("01234")


def test_a_snapshot_of_format_2_is_carried_over_whole_and_stays_without_stamps(run):
    released = ROOT / "tests/stored/b2247fc/snapshot"
    shutil.rmtree(REFERENCE)
    shutil.copytree(released, REFERENCE)
    then = content()
    record(run)
    assert [name for name in then if content()[name] != then[name]] == ["provenance.json"]
    upgraded = read_json(released / "provenance.json")["experiments"]
    assert read_json(REFERENCE / "provenance.json")["experiments"] == upgraded

    plan = Plan(default_config())
    reused = ReusedRuns(REFERENCE, plan, {})
    assert reused.take(plan.variants["hybrid_regression/mcd"], {0: []}) is None
    assert "An earlier release recorded" in reused.warnings()[0]
    with pytest.raises(UqflowError, match="hybrid_regression/mcd: an earlier release recorded"):
        stamp.run(recording.stamp(shipped_plan()), REFERENCE)
