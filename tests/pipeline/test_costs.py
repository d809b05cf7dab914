from pathlib import Path

import pytest

from uqflow.core.files import write_json, write_text
from uqflow.core.layout import Layout
from uqflow.pipeline import costs
from uqflow.pipeline.costs import Job

LAYOUT = Layout("run")


@pytest.fixture(autouse=True)
def _work_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def finished(name, cpu_seconds=1, mebibytes=100):
    write_text(Path(name), "12345")
    outcome = {"error": None, "cpu_seconds": cpu_seconds, "memory_bytes": mebibytes * 2**20}
    write_json(Path(LAYOUT.outcome(name)), outcome)
    return Job(name, (name,))


def test_times_and_sizes_add_up_and_memory_is_the_largest():
    jobs = [
        finished("train/a", 62.753, mebibytes=300),
        finished("train/b", 7.25),
        finished("score/a"),
    ]
    measured = costs.measure(jobs, LAYOUT)
    assert measured == {"train": (2, 70.003, 300 * 2**20, 10), "score": (1, 1, 100 * 2**20, 5)}
    assert costs.table(measured).rows[-1] == ["Total", "3", "1.2", "315", "0.0"]


def test_one_unmeasured_job_leaves_the_sum_empty():
    jobs = [finished("train/a"), finished("train/b")]
    Path(LAYOUT.outcome("train/b")).unlink()
    assert costs.table(costs.measure(jobs, LAYOUT)).rows[-1][:3] == ["Total", "2", ""]
