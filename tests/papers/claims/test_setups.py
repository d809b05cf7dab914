"""The papers' set-ups: what they run, what they share, and what a snapshot keeps of them."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from checkout import ROOT, default_config, merged, papers_plan
from uqflow.core.errors import UqflowError
from uqflow.pipeline import selections, targets
from uqflow.pipeline.claims.table import read_claims, tally
from uqflow.pipeline.reference import recording
from uqflow.pipeline.reference.reuse import ReusedRuns

REFERENCE = ROOT / "results/reference"


def plan_with(text="{}"):
    given = yaml.safe_load(text)
    plan = papers_plan(merged(default_config(), given))
    plan.recorded = ReusedRuns(REFERENCE, plan, given) if plan.config.reuse else None
    return plan


@pytest.fixture(scope="module")
def plan():
    return plan_with()


def test_each_of_the_papers_experiments_has_the_stated_set_up(plan):
    assert [name for name in plan.part() if "stated" not in plan.setups_of(name)] == []


def test_only_a_target_about_set_ups_runs_them(plan):
    files = targets.scores(plan, *plan.part()) + selections.of_own_setups(plan).score_files()
    assert not [file for file in files if ".setups." in file]
    assert "hybrid_mnist_setups" not in targets.study_exhibits(plan, "hybrid_mnist")
    assert any(".setups." in file for file in targets.exhibit_inputs(plan, "sensitivity"))


def test_a_set_up_shares_the_runs_of_a_twin_by_any_name(plan):
    ids = {name: each.id for name, each in plan.entries["hybrid_mnist.setups.full_prior"].items()}
    assert (ids["vi"], ids["mcd"]) == ("hybrid_mnist/vi_elbo", "hybrid_mnist/mcd")
    twin = plan.entries["hybrid_mnist.setups.mcd_learning_rate"]["mcd"]
    assert twin.id == "hybrid_mnist.setups.stated/mcd"


def test_a_users_set_up_of_a_papers_experiment_is_judged_with_its_claims():
    plan = plan_with("experiments: {hybrid_mnist: {setups: {mine: {network: {hidden: [9]}}}}}")
    folders = {
        Path(file).parent.parent.name for file in selections.of_own_setups(plan).score_files()
    }
    assert folders == {"hybrid_mnist.setups.mine"}


def test_a_shipped_set_up_that_no_longer_fits_stops_nothing():
    changed = "experiments: {hybrid_circles: {methods: {mcd: {method: map}}%s}}"
    assert "more_dropout" not in plan_with(changed % "").setups_of("hybrid_circles")
    with pytest.raises(UqflowError, match=r"setups\.more_dropout"):
        plan_with(changed % ", setups: {more_dropout: {seeds: 2}}")


def test_an_attack_that_only_claims_read_runs_on_fewer_seeds(plan):
    files = recording.inputs(plan, "sensitivity")
    names = {Path(file).name for file in files if "cdn_mnist.setups.stated/cdn/" in file}
    assert {"4.fgsm.csv", "19.csv"} <= names
    assert "5.fgsm.csv" not in names


@pytest.mark.parametrize(
    ("told", "count"),
    [("", 20), (", seeds: 2", 2), (", experiments: {cdn_cubic: {seeds: 5}}", 5)],
)
def test_reuse_takes_every_recorded_seed_unless_told_otherwise(told, count):
    plan = plan_with(f"{{reuse: reference{told}}}")
    shown = selections.whole(plan, "cdn_cubic").experiments["cdn_cubic"].methods["mcd"]
    assert shown.seeds == shown.reused_seeds == tuple(range(count))


def test_the_snapshot_has_every_run_that_the_set_ups_need():
    selection = selections.of_claims(plan_with("reuse: reference"))
    assert [shown.id for shown in selection.entries if shown.run_seeds] == []


def test_the_recorded_claims_are_marked_where_a_recorded_set_up_turns_them():
    rows = pd.read_csv(REFERENCE / "sensitivity.csv", keep_default_na=False)
    turned = rows.groupby("id")["turns"].any()
    decisive = rows[rows["verdict"].isin(["reproduced", "not reproduced"])]
    is_reversed = decisive.groupby(["id", "reading"])["verdict"].nunique().gt(1).groupby("id").any()
    assert turned[is_reversed[is_reversed].index].all()
    claims = read_claims(REFERENCE / "claims.csv")
    assert {each.about["id"]: each.depends_on_setup for each in claims} == turned.to_dict()
    assert tally(claims)["dependent on the set-up"] == turned.sum()


def test_the_snapshot_stays_small_enough_to_clone():
    assert sum(file.stat().st_size for file in REFERENCE.rglob("*.*")) < 25e6
