"""The OOD scores that need no model, from their mathematics to the snapshot."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from checkout import Checkout, default_config, papers_plan
from papers.exhibits.made_up import EXPERIMENTS, MadeUpRun
from papers.reference.made_up_snapshot import REFERENCE, record
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import Dataset, Facts
from uqflow.jobs import ood_baseline
from uqflow.jobs.probe import run_probes
from uqflow.learning.catalog import OOD_BASELINES, record_of
from uqflow.methods.ood_baselines import mean_brightness, nearest_input
from uqflow.pipeline import selections, targets
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.reference.reuse import ReusedRuns

BOTH = list(OOD_BASELINES)
IMAGES, TABLE = Facts("classification", image_shape=(1, 4, 4)), Facts("regression")
DIGITS = {"source": "demo_digits", "ood": ["demo_letters"]}


@pytest.fixture(autouse=True)
def _work_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("facts", "first_unit"), [(IMAGES, 1), (TABLE, 1), (TABLE, 1e6)])
def test_the_distance_is_scipys_whatever_the_columns_units(facts, first_unit):
    rng = np.random.default_rng(0)
    rows = rng.random((900, 16), np.float32) + 100
    rows[:, 0] = first_unit * rng.integers(2, size=900)
    train, x = rows[:300], rows[290:]
    found = nearest_input(train, facts)(x)
    np.testing.assert_allclose(found, cdist(x, train).min(1), rtol=1e-5)
    assert not found[:10].any()


def test_brightness_counts_both_ways_and_ties_with_a_mirror_image():
    score = mean_brightness(np.float32([[0, 0.25], [0.25, 0.25], [1, 1]]), IMAGES)
    assert score(np.float32([[0, 0], [0.5, 0], [1, 0]])).tolist() == [0.25, 0, 0.25]
    x = np.random.default_rng(0).integers(256, size=(50, 784), dtype=np.uint8) / np.float32(255)
    assert score(x).tolist() == score(x[:, ::-1].copy()).tolist()


def plan_of(dataset=DIGITS, **changes):
    experiment = {"dataset": dataset, "methods": {"map": {}}} | changes
    return Plan({"experiments": {"mine": experiment}})


def test_a_large_training_set_is_sampled_down():
    x = np.arange(50.0)[:, None]
    Dataset(TABLE, {"x/train": x, "y/train": x[:, 0], "x/test": x}).save(path := Path("data.npz"))
    spec = plan_of().score("mine/nearest_input", "0") | {"max_rows": 20}
    (seen,) = np.nonzero(ood_baseline.row_scores(spec, path)["test"] == 0)
    assert len(seen) == 20
    assert seen.max() > 40


@pytest.mark.parametrize(
    ("changes", "seeds"),
    [
        ({"seeds": [4, 2]}, dict.fromkeys(BOTH, (0,))),
        ({"dataset": DIGITS | {"train_size": 50}}, dict.fromkeys(BOTH, (0, 1, 2))),
        ({"dataset": DIGITS | {"ood": ["noise"]}}, dict.fromkeys(BOTH, (0, 1, 2))),
        ({"dataset": DIGITS | {"train_size": 55_000}}, dict.fromkeys(BOTH, (0,))),
        (
            {"dataset": {"source": "sine", "train_size": 9}, "methods": {"map": {"seeds": [7]}}},
            {"nearest_input": (7,)},
        ),
        ({"methods": {"map": {}, "nearest_input": {"enabled": False}}}, {"mean_brightness": (0,)}),
        ({"methods": {"map": {"enabled": False}}}, {}),
        ({"ood_baselines": False}, {}),
    ],
    ids=str,
)
def test_they_come_by_default_and_run_once_for_each_draw_of_the_data(changes, seeds):
    entries = plan_of(**changes).entries["mine"]
    assert {name: each.seeds for name, each in entries.items() if name != "map"} == seeds


def test_only_tables_of_ood_detection_have_them_and_no_set_up_or_comparison():
    plan = papers_plan(default_config())
    showing = {
        name.replace(exhibit.owner, "X") if exhibit.owner else name
        for name, exhibit in plan.exhibits.items()
        for experiment in exhibit.experiments
        if exhibit.study != "claims"
        and "nearest_input" in selections.entries_in(plan, exhibit, experiment)
    }
    assert showing == {
        *("X_table", "hybrid_metrics", "cdn_table1", "cdn_fashion_ood", "beyond_methods"),
        *("beyond_near_ood", "beyond_layers", "beyond_convolutions"),
    }
    plan = plan_of(methods={"map": {}, "nearest_input": {}}, setups={"few": {"draws": 2}})
    assert list(plan.entries["mine.setups.few"]) == ["map"]
    with pytest.raises(UqflowError, match="Unknown method"):
        record_of("nearest_input")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"mean_brightness": {}}, "is for images"),
        ({"nearest_input": {"options": {"k": 3}}}, "options has no effect"),
        ({"nearest_input": {"groups": ["attacks"]}}, "groups has no effect"),
    ],
)
def test_what_cannot_work_is_refused(entry, message):
    with pytest.raises(UqflowError, match=message):
        plan_of({"source": "sine", "train_size": 9}, methods={"map": {}} | entry)


@pytest.mark.parametrize(
    ("experiment", "table"),
    [
        ("cdn_fashion", "cdn_fashion_ood"),
        ("hybrid_mnist", "hybrid_metrics"),
        ("beyond_lenet", "beyond_convolutions"),
        ("beyond_near", "beyond_near_ood"),
    ],
)
def test_their_rows_have_aurocs_and_no_other_score(experiment, table):
    run = MadeUpRun([1, 2], **{experiment: {"ood_baselines": True}}).write_inputs()
    files = run.make(table)
    rows = pd.read_csv(files["csv"], index_col="method").loc[BOTH].dropna(axis=1)
    scores = rows.select_dtypes(float).drop(columns="seed", errors="ignore")
    assert {key.partition("_")[0] for key in scores} == {"auroc"}
    assert (scores == 0.5).all(axis=None)
    text = files["md"].read_text()
    assert "2 seeds (seeds 1, 2)." in text
    assert ("computed once" in text) == (experiment != "hybrid_mnist")


def test_they_join_a_snapshot_without_its_models_and_are_then_reused():
    given = {"ood_baselines": True, "lambda_sweep": None, "methods": {"vi": {"groups": ["table"]}}}
    config = {"cdn_mnist": EXPERIMENTS["cdn_mnist"] | given}

    def reused_table():
        run = MadeUpRun(None, config)
        run.plan.recorded = ReusedRuns(REFERENCE, run.plan, {})
        assert all(str(REFERENCE) in f for f in targets.exhibit_inputs(run.plan, "cdn_table1"))
        return list(pd.read_csv(run.make("cdn_table1")["csv"])["method"])

    record(MadeUpRun(None, config, ["vi"]).write_inputs(), "cdn_mnist")
    before = (REFERENCE / "metrics.csv").read_text()
    shutil.rmtree("results/paper")
    assert reused_table() == ["vi"]

    record(MadeUpRun(None, config, BOTH).write_inputs(), "cdn_mnist")
    assert (REFERENCE / "metrics.csv").read_text().startswith(before)
    assert list(pd.read_csv(REFERENCE / "tables/cdn_table1.csv")["method"]) == ["vi", *BOTH]
    assert "| all | 3 |" in (REFERENCE / "README.md").read_text()
    shutil.rmtree("results/paper")
    assert reused_table() == ["vi", *BOTH]


def test_a_probe_sees_a_changed_score(monkeypatch):
    plan = Plan(default_config())
    before = run_probes(plan, "beyond_near", dict.fromkeys(BOTH, ()))
    monkeypatch.setattr(np, "median", np.mean)
    after = run_probes(plan, "beyond_near", dict.fromkeys(BOTH, ()))
    assert [name for name in BOTH if before[name] != after[name]] == ["mean_brightness"]


@pytest.mark.slow
def test_a_users_table_has_the_distance_without_being_asked(tmp_path):
    rng = np.random.default_rng(0)
    dataset = {"source": "rows.csv", "target": "y", "ood": ["wide.csv"]}
    own = {"seeds": 2, "dataset": dataset, "training": {"steps": 2}, "methods": {"map": {}}}
    checkout = Checkout.create(tmp_path, {"run": "tiny", "experiments": {"mine": own}})
    for name, scale in (("rows", 1), ("wide", 1.5)):
        frame = pd.DataFrame(scale * rng.normal(size=(200, 4)), columns=[*"abcy"])
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    checkout.run("mine_table", "--cores", "1")
    assert {job for job in checkout.jobs() if "nearest" in job} == {"score/mine/nearest_input/0"}
    data = Dataset.load(checkout.results / "datasets/mine/shared.npz")
    test, wide = (cdist(data.x(split), data.x("train")).min(1) for split in ("test", "wide"))
    expected = roc_auc_score([0] * len(test) + [1] * len(wide), [*test, *wide])
    table = pd.read_csv(checkout.results / "tables/mine_table.csv", index_col="method")
    assert table.loc["nearest_input", "auroc_wide"] == pytest.approx(expected, abs=1e-5)
