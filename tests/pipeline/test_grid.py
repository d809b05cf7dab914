"""Sweeping an entry's settings, and choosing among them on validation data."""

from pathlib import Path

import pytest

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.jobs import build_synthetic, train
from uqflow.pipeline.plan import Plan

MCD = "mine/mcd"


def plan_of(entry, root="results"):
    experiment = {
        "dataset": {"source": "sine", "train_size": 32},
        "network": {"hidden": [8]},
        "training": {"steps": 20},
        "methods": {"mcd": entry},
    }
    return Plan({"experiments": {"mine": experiment}}, Layout(str(root)))


def recipes_of(entry):
    return plan_of(entry).train(MCD, "0")["recipes"]


def trained(plan, seed):
    dataset, model = Path(plan.dataset_path("mine", seed)), Path(plan.layout.model(MCD, seed))
    build_synthetic.run(plan.dataset("mine", seed), dataset)
    train.run(plan.train(MCD, seed), dataset, model)
    return read_json(model)


def test_every_combination_is_a_candidate_and_keeps_the_entrys_other_settings():
    grid = {"options": {"dropout": [0.1, 0.3]}, "network": {"hidden": [[4], [4, 4]]}}
    recipes = recipes_of({"options": {"dropout": 0.5, "samples": 2}, "grid": grid})
    tried = [(each["options"]["dropout"], each["network"]["hidden"]) for each in recipes]
    assert tried == [(0.1, [4]), (0.1, [4, 4]), (0.3, [4]), (0.3, [4, 4])]
    assert {each["options"]["samples"] for each in recipes} == {2}


def test_a_grid_of_one_setting_is_the_same_as_alternatives():
    by_grid = {"grid": {"training": {"steps": [20, 5]}}}
    assert recipes_of(by_grid) == recipes_of({"alternatives": [{"training": {"steps": 5}}]})


@pytest.mark.parametrize("grid", [None, {"options": {"dropout": None}}], ids=str)
def test_null_switches_a_sweep_off(grid):
    assert recipes_of({"grid": grid}) == recipes_of({})


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"option": {}}, "Did you mean 'options'"),
        ({"options": {"dropuot": [0.1]}}, "Did you mean 'dropout'"),
        ({"options": {"dropout": 0.1}}, "grid.options.dropout cannot be 0.1: expected a list"),
        ({"options": {"dropout": []}}, "at least 1 item"),
        ({"options": {"dropout": [0.1, 2]}}, "dropout cannot be 2"),
        ({"options": {"dropout": [0.1, "1e-1"]}}, "the same settings twice"),
        ({"training": dict.fromkeys(["steps", "batch_size"], range(1, 9999))}, "limit is 100"),
    ],
)
def test_a_grid_that_cannot_be_run_is_refused(grid, message):
    with pytest.raises(UqflowError, match=message):
        plan_of({"grid": grid})


def test_the_best_candidate_is_kept_and_every_score_is_stored(tmp_path):
    rates = [1e-6, 0.03, 1e30]
    plan = plan_of({"grid": {"training": {"learning_rate": rates}}}, tmp_path)
    first, second = trained(plan, "0"), trained(plan, "1")
    slow, good, diverged = candidates = first["candidates"]
    assert [each["settings"] for each in candidates] == [
        {"training.learning_rate": rate} for rate in rates
    ]
    assert good["validation_nll"] < slow["validation_nll"]
    assert diverged["validation_nll"] is None
    assert [each["chosen"] for each in candidates] == [False, True, False]

    alone = trained(plan_of({"training": {"learning_rate": 0.03}}, tmp_path / "alone"), "0")
    assert first["weights_sha256"] == alone["weights_sha256"]
    assert (second["recipe"], second["candidates"]) == (first["recipe"], candidates)
