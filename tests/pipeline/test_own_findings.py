"""A study's own claims, set-ups, suites and snapshot."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import rankdata, ttest_rel

from checkout import Checkout, default_config, merged, papers_plan
from papers.exhibits.made_up import MadeUpRun
from uqflow.core.errors import UqflowError
from uqflow.jobs.claims import judge_claims, judge_setups
from uqflow.jobs.records import collect_metrics
from uqflow.pipeline import selections, summaries
from uqflow.pipeline.claims import scope
from uqflow.pipeline.idle_settings import check_effects

STUDY = yaml.safe_load("""
experiments:
  wave: &wave
    seeds: 4
    dataset: {source: sine, train_size: 20}
    methods: {map: {}, mcd: {}, vi: {}}
    setups:
      heavy: {methods: {mcd: {options: {dropout: 0.5}}}}
      more: {choice: twice the rows, dataset: {train_size: 40}}
  cube: {<<: *wave, dataset: {source: cubic, train_size: 20}, setups: {}}
suites:
  toys: {experiments: [wave, cube], published: {Theirs: {cube: {rmse: 0.25}}}}
claims:
  dropout:
    claim: Dropout fits the wave.
    test: {experiment: wave, method: mcd, metric: rmse, at_most: 0.5}
  plain:
    claim: So does a plain network.
    test: {experiment: wave, method: map, metric: rmse, at_most: 0.5}
""")
LOW, HIGH = [0.30, 0.31, 0.33, 0.32], [0.90, 0.94, 0.91, 0.97]


def plan_of(*changes):
    given = merged(yaml.safe_load(yaml.safe_dump(STUDY)), *changes)
    plan = papers_plan(merged(default_config(), given))
    check_effects(plan, default_config(), given)
    scope.check_own_claims(plan)
    return plan


def test_claims_need_only_the_runs_that_they_read_and_a_set_up_only_what_it_changes():
    files = selections.of_claims(plan_of()).score_files()
    assert {str(Path(file).parent.relative_to("results/paper/scores")) for file in files} == {
        *("wave/map", "wave/mcd", "wave.setups.heavy/mcd"),
        *("wave.setups.more/map", "wave.setups.more/mcd"),
    }


def test_a_set_up_differs_from_its_experiment_by_its_change_alone():
    plan = plan_of()
    usual, heavy = (plan.train(f"{name}/mcd", "1") for name in ("wave", "wave.setups.heavy"))
    assert {key for key in usual if usual[key] != heavy[key]} == {"recipes", "title", "work"}
    assert plan.dataset_path("wave.setups.heavy", 1) == plan.dataset_path("wave", 1)
    assert plan.dataset_path("wave.setups.more", 1) != plan.dataset_path("wave", 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "experiments: {wave: {setups: {a: {trainig: {}}}}}",
            "wave.setups.a.trainig. Did you mean",
        ),
        (
            "experiments: {wave: {setups: {a: {attacks: {}}}}}",
            "wave.setups.a.attacks has no effect",
        ),
        ("experiments: {wave: {setups: {default: {}}}}", "Rename it"),
        ("claims: {plain: {test: {method: mpa}}}", "Did you mean 'map'"),
        ("claims: {plain: {test: {metric: rsme}}}", "Did you mean 'rmse'"),
        ("suites: {toys: {experiments: [wave, cub]}}", "Did you mean 'cube'"),
        ("suites: {toys: {metrics: [accuracy]}}", "wave is a regression"),
        ("suites: {toys: {published: {A: {wave: {crps: 1}}}}}", "does not show"),
    ],
)
def test_a_mistake_stops_the_plan(change, message):
    with pytest.raises(UqflowError, match=message):
        plan_of(yaml.safe_load(change))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = MadeUpRun(None, STUDY["experiments"], more={k: STUDY[k] for k in ("suites", "claims")})
    run.write_inputs()
    for name in ("wave/map", "wave/mcd", "wave.setups.more/map", "wave.setups.more/mcd", "cube/vi"):
        run.set_scores(name, "test", "rmse", np.array(LOW) + 0.01 * ("mcd" in name) * np.arange(4))
    for name in ("wave.setups.heavy/mcd", "wave/vi", "cube/map"):
        run.set_scores(name, "test", "rmse", HIGH)
    for name in ("wave.setups.heavy/mcd", "wave.setups.more/map", "wave.setups.more/mcd"):
        run.set_scores(name, "test", "skill", LOW)
    return run


@pytest.mark.parametrize(
    ("skills", "verdict"),
    [([0.01, -0.2, 0.3, 0.4], "at chance"), ([0.01, 0.2, 0.3, 0.4], "not reproduced")],
)
def test_a_set_up_that_leaves_a_model_at_chance_refutes_nothing(run, skills, verdict):
    run.set_scores("wave.setups.heavy/mcd", "test", "skill", skills)
    layout, metrics = run.layout, Path(run.layout.claim_metrics)
    collect_metrics(summaries.claim_metrics(run.plan), metrics)
    judge_claims(summaries.claims(run.plan, "judge_claims"), metrics, Path(layout.claims))
    judge_setups(summaries.claims(run.plan, "judge_setups"), metrics, Path(layout.sensitivity))
    rows = pd.read_csv(layout.sensitivity, index_col=["id", "setup"])
    assert rows.loc[("dropout", "heavy"), "verdict"] == verdict
    claims = pd.read_csv(layout.claims, index_col="id")
    assert claims.loc["dropout", "setup_dependent"] == (verdict != "at chance")


def test_a_verdict_that_a_set_up_turns_is_marked_with_the_choice(run):
    layout, metrics = run.layout, Path(run.layout.claim_metrics)
    collect_metrics(summaries.claim_metrics(run.plan), metrics)
    judge_claims(summaries.claims(run.plan, "judge_claims"), metrics, Path(layout.claims))
    judge_setups(summaries.claims(run.plan, "judge_setups"), metrics, Path(layout.sensitivity))
    claims = pd.read_csv(layout.claims, index_col="id")
    assert claims["setup_dependent"].to_dict() == {"dropout": True, "plain": False}
    turned_by = "heavy (methods.mcd.options.dropout = 0.5): not reproduced."
    assert claims.loc["dropout", "turned_by"] == turned_by
    rows = pd.read_csv(layout.sensitivity, index_col=["id", "setup"])
    assert rows.loc[("dropout", "heavy"), "estimate"] == pytest.approx(np.mean(HIGH))
    assert rows.loc["plain"].index.tolist() == ["default", "more"]
    drawn = pd.read_csv(run.make("sensitivity")["csv"], index_col=["id", "setup"])
    assert drawn["verdict"].equals(rows["verdict"])
    by_setup = pd.read_csv(run.make("wave_setups")["csv"])
    assert by_setup["setup"].tolist() == ["default"] * 3 + ["heavy"] + ["more"] * 3


@pytest.mark.parametrize(
    ("usual", "heavy", "turns"),
    [
        # The same first seeds leave the default undecided too.
        ([0.3, 0.36, 0.31, 0.32, 0.3, 0.33], [0.3, 0.36], False),
        ([0.3, 0.31, 0.31, 0.32, 0.3, 0.33], [0.3, 0.36], True),
        ([0.3, 0.36], [0.3, 0.36, 0.31, 0.32, 0.3, 0.33], False),
        ([0.3, 0.36], [0.3, 0.31, 0.31, 0.32, 0.3, 0.33], True),
        # Opposite verdicts stand, however little the common seeds show.
        ([0.3, 0.36, 0.31, 0.32, 0.3, 0.33], [0.6, 0.8, 0.9, 0.91, 0.9], True),
    ],
)
def test_a_set_up_does_not_turn_a_verdict_by_its_number_of_seeds(tmp_path, usual, heavy, turns):
    rows = [
        (experiment, "mcd", seed, "test", "rmse", value, "", "", "")
        for experiment, values in {"wave": usual, "wave.setups.heavy": heavy}.items()
        for seed, value in enumerate(values)
    ]
    columns = ["experiment", "method", "seed", "split", "metric", "value", "attack", "eps", "step"]
    pd.DataFrame(rows, columns=columns).to_csv(metrics := tmp_path / "metrics.csv")
    plan, out = plan_of(), tmp_path / "out.csv"
    judge_setups(summaries.claims(plan, "judge_setups"), metrics, out)
    judged = pd.read_csv(out, index_col=["id", "setup"]).loc["dropout"]
    assert judged.loc["heavy", "verdict"] != judged.loc["default", "verdict"]
    assert judged.loc["heavy", "turns"] == turns
    judge_claims(summaries.claims(plan, "judge_claims"), metrics, out)
    assert pd.read_csv(out, index_col="id").loc["dropout", "setup_dependent"] == turns


def test_a_suite_ranks_and_tests_as_scipy_does(run):
    table = pd.read_csv(run.make("toys_table")["csv"]).query("metric == 'rmse'")
    ours, theirs = table.query("not published").set_index("method"), table.query("published")
    ranks = rankdata(ours[["wave", "cube"]], axis=0).mean(1)
    assert ours["mean_rank"].tolist() == ranks.tolist()
    assert ours["wave_behind"].to_dict() == {"map": False, "mcd": False, "vi": True}
    assert theirs[["label", "cube"]].values.tolist() == [["Theirs (published)", 0.25]]
    tests = pd.read_csv(run.make("toys_tests")["csv"]).query("metric == 'rmse'")
    pair = tests.query("data == 'wave' and method == 'map' and other == 'vi'")
    assert pair["p"].item() == pytest.approx(ttest_rel(LOW, HIGH).pvalue, rel=1e-4)
    assert tests["adjusted_p"].min() == pytest.approx(len(tests) * tests["p"].min(), rel=1e-4)
    drawn = pd.read_csv(run.make("toys_ranks")["csv"]).query("series == 'rmse'")
    assert drawn.groupby("method")["x"].mean().to_dict() == ours["mean_rank"].to_dict()


@pytest.mark.slow
def test_a_studys_readers_reuse_and_verify_its_own_snapshot(tmp_path):
    own = yaml.safe_load("""
        run: tiny
        reference: recorded
        experiments:
          mine:
            seeds: 2
            dataset: {source: data.csv, target: y, resplit: true}
            methods: {linear: {options: {folds: 2}}, map: {training: {steps: 20}}}
            setups: {longer: {methods: {map: {training: {steps: 40}}}}}
        claims:
          fits: {claim: It fits., test: {experiment: mine, method: map, metric: rmse, at_most: 9}}
    """)
    author = Checkout.create(tmp_path / "author", own)
    x = np.random.default_rng(0).normal(size=(80, 2))
    pd.DataFrame({"x": x[:, 0], "y": x.sum(1)}).to_csv(author.folder / "data.csv", index=False)
    author.run("reference", "claims", "mine_table", "--cores", "2")
    assert "All that was compared agrees" in author.run("verify", "--cores", "1")

    reader = Checkout.create(tmp_path / "reader", own)
    shutil.copy(author.folder / "data.csv", reader.folder)
    shutil.copytree(author.folder / "recorded", reader.folder / "recorded")
    reuse = "--config", "reuse=reference", "--cores", "2"
    reader.run("all", *reuse)
    assert not (reader.results / "models").exists()
    assert (reader.results / "claims.csv").read_text() == (
        author.results / "claims.csv"
    ).read_text()
    assert "Reused from recorded results" in (reader.results / "tables/mine_table.md").read_text()

    with (reader.folder / "data.csv").open("a") as file:
        file.write("0.5,0.5\n")
    assert "train/mine/linear/0" in reader.pending("mine", *reuse)

    author.configure({"reference": "config"})
    assert "other than a snapshot" in author.run("reference", "--cores", "1", succeeds=False)
