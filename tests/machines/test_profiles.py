"""Finding a profile, and the PBS profile against scripts that stand in for the scheduler."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from checkout import ROOT, Checkout, on_path, only
from uqflow.pipeline.launch import scheduling

DATASET = "results/tiny/datasets/cdn_hetero/0.npz"
NO_HISTORY = '[ "$1" = -x ] && echo "qstat: PBS is not configured to maintain job history" >&2'
FORGOTTEN = f'{NO_HISTORY} || echo "qstat: Unknown Job Id 7.pbs" >&2; exit 153'
# The first job is killed before it can write anything.
QSUB = """
echo "$@" >> calls
export PBS_JOBID=$(wc -l < calls).pbs PBS_O_WORKDIR=$PWD
while [ $# -gt 1 ]; do [ "$1" = -o ] && folder=$2; shift; done
if [ $PBS_JOBID = 1.pbs ]; then echo "PBS: job killed: walltime"; else (cd / && sh "$1"); fi \\
    > "$folder/$PBS_JOBID.OU" 2>&1
echo $PBS_JOBID
"""


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "site"))
    return tmp_path


def test_a_profile_is_looked_for_in_snakemakes_order_and_ours_comes_last(places, capsys):
    assert Path(scheduling(1, "slurm")[1]) == ROOT / "workflow/profiles/slurm"
    for place in ("site/snakemake", "home/.config/snakemake", "user/snakemake", ""):
        (folder := places / place / "slurm").mkdir(parents=True)
        (folder / "config.v8+.yaml").touch()
        assert Path(scheduling(1, "slurm")[1]) == folder
        assert str(folder) in capsys.readouterr().err


def test_a_folder_of_logs_is_no_profile_but_a_file_is(places):
    (places / "slurm").mkdir()
    assert Path(scheduling(1, "slurm")[1]) == ROOT / "workflow/profiles/slurm"
    (places / "mine.yaml").touch()
    assert Path(scheduling(1, "mine.yaml")[1]) == places / "mine.yaml"


@pytest.mark.parametrize(
    ("qstat", "answer"),
    [
        ("echo '    job_state = Q'", "running"),
        ("echo '    job_state = E'; echo '    Exit_status = 0'", "running"),
        ("echo '    job_state = F'; echo '    Exit_status = 0'", "success"),
        ("echo '    job_state = F'; echo '    Exit_status = -29'", "failed"),
        ("echo '    job_state = F'", "failed"),
        (f"{NO_HISTORY} || echo '    job_state = R'", "running"),
        (FORGOTTEN, "failed"),
        ("echo 'qstat: cannot connect to server' >&2; exit 2", "running"),
        ("exit 127", ""),
    ],
)
def test_pbs_status(tmp_path, qstat, answer):
    command = [ROOT / "workflow/profiles/cluster-generic/status.sh", "7.pbs"]
    environment = on_path(tmp_path, qstat=qstat)
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.stdout.strip(), result.returncode == 0) == (answer, bool(answer))


@pytest.mark.parametrize(("gpus", "chunk"), [(0, "mem=9mb"), (1, "mem=9mb:ngpus=1")])
def test_pbs_is_asked_for_ngpus_only_by_a_job_that_needs_one(tmp_path, gpus, chunk):
    profile = yaml.safe_load((ROOT / "workflow/profiles/cluster-generic/config.yaml").read_bytes())
    resources = SimpleNamespace(mem_mb=9, gpu=gpus, runtime=5)
    command = profile["cluster-generic-submit-cmd"].format(threads=1, resources=resources)
    environment = on_path(tmp_path, qsub='echo "$@"')
    asked = subprocess.check_output(command, shell=True, cwd=tmp_path, env=environment, text=True)
    assert f"select=1:ncpus=1:{chunk}" in asked.split()


def test_a_job_that_pbs_kills_is_tried_again_with_more_and_its_output_is_kept(tmp_path):
    checkout = Checkout.create(tmp_path / "project", only(cdn_hetero={"methods": {"mcd": {}}}))
    checkout.environment |= on_path(tmp_path, qsub=QSUB, qstat=FORGOTTEN)
    options = "--profile", "profiles/cluster-generic", "--seconds-between-status-checks", "1"
    process = checkout.start(DATASET, *options)
    try:
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output
    first, second = (checkout.folder / "calls").read_text().splitlines()
    assert "select=1:ncpus=1:mem=800mb -l walltime=5:00" in first
    assert "select=1:ncpus=1:mem=1600mb -l walltime=10:00" in second
    assert (checkout.folder / DATASET).is_file()
    assert ".snakemake/pbs" in output
    assert "walltime" in (checkout.folder / ".snakemake/pbs/1.pbs.OU").read_text()
