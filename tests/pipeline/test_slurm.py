"""The shipped Slurm profile, on a throwaway cluster with partitions `cpu` and `gpu`."""

import os
import subprocess
import time

import pytest

from checkout import Checkout, only

pytestmark = pytest.mark.skipif(
    not os.environ.get("UQFLOW_TEST_SLURM"),
    reason="needs a Slurm cluster to submit to: set UQFLOW_TEST_SLURM=1",
)

CONFIG = only(
    cdn_hetero={
        "training": {"steps": 200},
        "draws": 10,
        # So many samples give a step enough work for a GPU.
        "methods": {"cdn": {"options": {"samples": 100}}, "mcd": {"training": {"steps": 20}}},
    }
)
METRICS = "results/tiny/metrics.csv"
# The test cluster has no accounting database, and its jobs take seconds.
SMALL_CLUSTER = [
    *("--slurm-status-command", "squeue"),
    *("--seconds-between-status-checks", "4"),
    *("--slurm-init-seconds-before-status-checks", "4"),
]


def submitted_from(folder):
    """Each job's id, partition, state and rule."""
    listing = ["squeue", "--noheader", "--states=all", "--format=%Z|%A|%P|%T|%k"]
    rows = [line.split("|") for line in subprocess.check_output(listing, text=True).splitlines()]
    return [row[1:] for row in rows if row[0] == str(folder)]


def gpus_of(job):
    description = subprocess.check_output(["scontrol", "show", "job", job], text=True)
    return [word for word in description.split() if "gpu:" in word]


def test_gpu_jobs_are_placed_and_a_cancelled_one_resumes(tmp_path):
    local = Checkout.create(tmp_path / "local", CONFIG)
    local.run(METRICS, "--cores", "2")

    cluster = Checkout.create(tmp_path / "cluster", CONFIG)
    cluster.environment["UQFLOW_CHECKPOINT_SECONDS"] = "0.05"
    log = tmp_path / "snakemake.log"
    arguments = [METRICS, "--profile", "profiles/slurm", *SMALL_CLUSTER, "--config", "gpus=1"]
    with log.open("w") as output:
        run = cluster.start(*arguments, stdout=output)
    try:
        while not (cluster.results / "models/cdn_hetero/cdn/0/checkpoint").exists():
            assert run.poll() is None, log.read_text()
            time.sleep(0.05)
        (training,) = (job for job, *_, rule in submitted_from(cluster.folder) if "on_gpu" in rule)
        subprocess.run(["scancel", training], check=True)
        assert run.wait(timeout=480) == 0, log.read_text()
    finally:
        run.kill()

    jobs = submitted_from(cluster.folder)
    on_gpu = [job for job in jobs if "train_model_on_gpu" in job[-1]]
    assert sorted(state for _, _, state, *_ in on_gpu) == ["CANCELLED", "COMPLETED"]
    assert len(jobs) > len(on_gpu)
    for job in jobs:
        expected = ("gpu", ["TresPerJob=gres:gpu:1"]) if job in on_gpu else ("cpu", [])
        assert (job[1], gpus_of(job[0])) == expected
        assert job in on_gpu or job[2] == "COMPLETED"
    training_log = (cluster.results / "logs/train/cdn_hetero/cdn/0.log").read_text()
    assert "Resuming from the checkpoint" in training_log
    assert "No GPU found; using the CPU" in training_log
    assert cluster.products() == local.products()


@pytest.mark.slow
def test_a_small_job_has_room_beside_a_snakemake_that_has_imported_a_users_method(tmp_path):
    if "OverMemoryKill" not in subprocess.check_output(["scontrol", "show", "config"], text=True):
        pytest.skip("the cluster must enforce memory, as .ci/run makes it")
    methods = {"mine": {"method": "uqflow.methods.map:MaximumAPosteriori"}}
    cluster = Checkout.create(tmp_path, only(cdn_hetero={"methods": methods}))
    dataset = "results/tiny/datasets/cdn_hetero/0.npz"
    cluster.run(dataset, "--profile", "profiles/slurm", *SMALL_CLUSTER, "--retries", "0")
    assert [state for _, _, state, *_ in submitted_from(tmp_path)] == ["COMPLETED"]
