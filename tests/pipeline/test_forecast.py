"""The CPU time that a dry run expects."""

import pytest

from checkout import ROOT, default_config, merged
from uqflow.core.files import read_json, write_json, write_text
from uqflow.learning.catalog import OOD_BASELINES
from uqflow.pipeline.forecast import Pending, forecast, wall_seconds
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.reference.recorded_costs import RecordedCosts

REFERENCE = ROOT / "results/reference"
MINE = {
    "dataset": {"source": "sine", "train_size": 20},
    "methods": {"mcd": {"grid": {"options": {"dropout": [0.1, 0.2, 0.3]}}}, "vi": {}},
}


def training(plan, variant, seed):
    return Pending(plan.train(variant, str(seed)), f"train/{variant}/{seed}.log")


def ran(logs, job, seconds, error=None):
    outcome = {"work": job.spec["work"], "fits": job.spec["fits"], "error": error}
    write_json(logs / f"{job.log}.json", outcome | {"cpu_seconds": seconds})


def test_an_experiments_recorded_runs_average_to_its_recorded_time():
    plan, name = Plan(default_config()), "hybrid_regression"
    recording = read_json(REFERENCE / "provenance.json")["experiments"][name]
    recorded = RecordedCosts(plan, REFERENCE)
    seconds = [
        recorded(training(plan, f"{name}/{entry}", seed)).seconds
        for entry, runs in recording["entries"].items()
        if entry not in OOD_BASELINES
        for seed in runs["seeds"]
    ]
    # Seeds that were added in parts are not in the recorded total.
    total = recording["compute"]["train"]
    assert sum(seconds) / len(seconds) == pytest.approx(total["cpu_seconds"] / total["jobs"])


def test_the_reference_cannot_tell_for_other_settings_or_where_it_is_missing(tmp_path):
    longer = {"hybrid_regression": {"methods": {"vi": {"training": {"steps": 10**6}}}}}
    plan = Plan(merged(default_config(), {"experiments": longer}))
    vi, mcd = (training(plan, f"hybrid_regression/{name}", 0) for name in ("vi", "mcd"))
    printed = forecast([vi, mcd], tmp_path, RecordedCosts(plan, REFERENCE))
    assert printed.startswith("Expected CPU time: more than ")
    assert (
        "Cannot tell for 1 job whose settings have not been run: hybrid_regression/vi." in printed
    )
    assert forecast([mcd], tmp_path, RecordedCosts(plan, tmp_path)).startswith(
        "Expected CPU time: unknown."
    )


def test_one_seeds_logs_tell_for_the_others_which_fit_one_candidate_each(tmp_path):
    plan = Plan({"experiments": {"mine": MINE}})
    ran(tmp_path, training(plan, "mine/mcd", 0), 2700)
    ran(tmp_path, training(plan, "mine/vi", 0), 60)
    ran(tmp_path, training(plan, "mine/vi", 1), 1, error="It diverged.")
    write_text(tmp_path / "train/mine/vi/2.log.json", '{"work": ')
    jobs = [training(plan, f"mine/{name}", seed) for name in ("mcd", "vi") for seed in (1, 2)]
    printed = forecast(jobs, tmp_path, RecordedCosts(plan, REFERENCE))
    assert printed.startswith("Expected CPU time: 12 minutes.\n")


@pytest.mark.parametrize(
    ("cores", "chain_first", "seconds"),
    [(1, True, 20), (2, True, 10), (2, False, 15), (9, False, 10)],
)
def test_wall_time_follows_the_chains_the_cores_and_the_priorities(cores, chain_first, seconds):
    def job(inputs, outputs, priority):
        return Pending({}, "", inputs, outputs, priority)

    chain = [(job([], ["a"], 2 * chain_first), 4), (job(["a"], [], 2 * chain_first), 6)]
    assert wall_seconds([*chain, (job([], [], 1), 5), (job([], [], 1), 5)], cores) == seconds
