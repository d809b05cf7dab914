"""Sweeping an entry's settings, and choosing among them on validation data."""

from pathlib import Path

import numpy as np
import pytest
import torch

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.data.dataset import Dataset
from uqflow.jobs import build_synthetic, learners, train
from uqflow.learning.stored_networks import load_model
from uqflow.learning.training import fit
from uqflow.learning.training.session import labelled
from uqflow.learning.training.stopping import validation_nll
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.reference import probes

MCD = "mine/mcd"
RATES = [0.001, 0.03]
TUNED = {"grid": {"training": {"learning_rate": RATES}}}


def plan_of(entry, root="results", top=None, **more):
    experiment = {
        "dataset": {"source": "sine", "train_size": 32},
        "network": {"hidden": [8]},
        "training": {"steps": 20},
        "methods": {"mcd": entry},
    }
    return Plan({"experiments": {"mine": experiment | more}} | (top or {}), Layout(str(root)))


def recipes_of(entry):
    return plan_of(entry).train(MCD, "0")["recipes"]


def trained(plan, seed, name=MCD):
    for each in (seed, *plan.other_tuners(name, seed)):
        build_synthetic.run(plan.dataset("mine", each), Path(plan.dataset_path("mine", each)))
    dataset, model = Path(plan.dataset_path("mine", seed)), Path(plan.layout.model(name, seed))
    job = train.run if plan.variants[name].is_network else learners.train
    job(plan.train(name, seed), dataset, model)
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


def nll_alone(plan, seed):
    """That of a seed's own job, for an entry with one setting."""
    trained(plan, seed)
    model = load_model(Path(plan.layout.model(MCD, seed)).parent).model
    data = Dataset.load(Path(plan.dataset_path("mine", seed)))
    rows = labelled(data, "validation", torch.device("cpu"))
    return validation_nll(model, rows, plan.train(MCD, seed)["seed"])


@pytest.mark.parametrize(("count", "start"), [(1, {}), (3, {}), (2, {"from": "map"})], ids=str)
def test_a_score_is_the_mean_over_the_seeds_own_runs(tmp_path, count, start):
    def plan_with(entry):
        methods = {"map": {}, "mcd": entry | start}
        return plan_of({}, tmp_path, methods=methods, tuning_seeds=count)

    seeds = [str(seed) for seed in range(count)]
    for seed in seeds if start else ():
        trained(plan_with({}), seed, "mine/map")
    alone = [plan_with({"training": {"steps": 20, "learning_rate": rate}}) for rate in RATES]
    expected = [np.mean([nll_alone(plan, seed) for seed in seeds]) for plan in alone]
    found = trained(plan_with(TUNED | {"training": {"steps": 20}}), "0")["candidates"]
    assert [each["validation_nll"] for each in found] == pytest.approx(expected, rel=1e-12)
    assert {each.get("seeds", 1) for each in found} == {count}


@pytest.mark.parametrize(
    ("by_seed", "winner"),
    [([(1, 2), (3, 1), (1, 1)], 1), ([(9, 1), (9, 1), (9, np.inf)], 0)],
    ids=["outvoted", "diverged once"],
)
def test_seed_0s_favourite_can_lose(tmp_path, monkeypatch, by_seed, winner):
    plan = plan_of(TUNED, tmp_path)
    left = {plan.train(MCD, str(seed))["seed"]: iter(nlls) for seed, nlls in enumerate(by_seed)}
    monkeypatch.setattr(fit, "validation_nll", lambda model, rows, seed: next(left[seed]))
    for seed in "04":
        assert trained(plan, seed)["recipe"]["training"]["learning_rate"] == RATES[winner]


def test_an_estimator_is_tuned_on_several_seeds_too(tmp_path):
    entry = {"method": "sklearn.linear_model:Ridge", "grid": {"options": {"alpha": [0.1, 1000]}}}
    found = trained(plan := plan_of(entry, tmp_path, seeds=2), "0")["candidates"]
    alone = plan_of(entry, tmp_path, tuning_seeds=1)
    scores = []
    for seed in "01":
        spec, model = alone.train(MCD, seed) | {"tuned": []}, tmp_path / seed / "model.json"
        learners.train(spec, Path(plan.dataset_path("mine", seed)), model)
        scores.append([each["validation_nll"] for each in read_json(model)["candidates"]])
    assert scores[0] != scores[1]
    assert [each["validation_nll"] for each in found] == pytest.approx(np.mean(scores, 0))


@pytest.mark.parametrize(
    ("experiment", "count"),
    [({}, 3), ({"seeds": 20}, 3), ({"seeds": [5, 7]}, 2), ({"seeds": 1, "tuning_seeds": 4}, 4)],
)
@pytest.mark.parametrize("top", [None, {"seeds": [3]}], ids=str)
def test_the_experiment_alone_says_how_many_seeds_tune(experiment, count, top):
    plan = plan_of(TUNED, top=top, **experiment)
    assert [plan.train(MCD, seed)["fits"] for seed in "03"] == [2 * count, 1]


def test_a_set_up_tunes_anew_only_if_it_says_so():
    plan = plan_of(TUNED, seeds=1, setups={"more": {"seeds": 9}, "wider": {"tuning_seeds": 2}})
    assert plan.entries["mine.setups.more"]["mcd"].id == MCD
    assert plan.train(plan.entries["mine.setups.wider"]["mcd"].id, "0")["fits"] == 4


@pytest.mark.parametrize(("then", "now"), [(1, 1), (1, 3), (3, 1), (3, 2), (3, 3)])
@pytest.mark.parametrize("entry", [TUNED, {}], ids=["tuned", "plain"])
def test_the_count_is_a_recorded_setting_of_tuned_entries(entry, then, now):
    earlier, plan = (plan_of(entry, tuning_seeds=count) for count in (then, now))
    recorded = probes.settings_of(earlier, earlier.variants[MCD])
    assert ("tuning_seeds" in recorded) == (bool(entry) and then > 1)
    changed = probes.changed_settings(recorded, plan, plan.variants[MCD])
    assert changed == (["tuning_seeds"] if entry and then != now else [])
