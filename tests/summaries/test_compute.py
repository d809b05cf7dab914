from pathlib import Path

import pytest

from uqflow.files import write_text
from uqflow.inventory import Job
from uqflow.layout import Layout
from uqflow.report import compute

LAYOUT = Layout("run")


def finished(name, times="0m0.000s 0m0.000s\n0m1.000s 0m0.000s\n", seconds=44, mebibytes=100):
    write_text(Path(name), "12345")
    write_text(Path(LAYOUT.times(name)), times)
    # The benchmark's own CPU time stops at its last sample.
    benchmark = f"s\tmax_rss\tcpu_time\n{seconds}\t{mebibytes}\t15.0\n"
    write_text(Path(LAYOUT.benchmark(name)), benchmark)
    return Job("", (), name, (name,))


def test_times_and_sizes_add_up_and_memory_is_the_largest():
    jobs = [
        finished("train/a", "0m0.001s 0m0.002s\n1m2.500s 0m0.250s\n", mebibytes=300),
        finished("train/b", "0m0,000s 0m0,000s\n0m7,250s 0m0,000s\n"),
        finished("score/a"),
    ]
    costs = compute.measure(jobs, LAYOUT)
    assert costs == {"train": (2, 70.003, 300 * 2**20, 10), "score": (1, 1, 100 * 2**20, 5)}
    assert compute.table(costs).rows[-1] == ["Total", "3", "1.2", "315", "0.0"]


def test_one_unmeasured_job_leaves_the_sum_empty():
    jobs = [finished("train/a"), finished("train/b")]
    Path(LAYOUT.times("train/b")).unlink()
    assert compute.table(compute.measure(jobs, LAYOUT)).rows[-1][:3] == ["Total", "2", ""]


@pytest.mark.parametrize("benchmark", [{"seconds": 0.3}, {"mebibytes": "NA"}], ids=str)
def test_memory_that_no_sample_caught_is_not_given(benchmark):
    assert compute.measure([finished("score/a", **benchmark)], LAYOUT)["score"].memory_bytes is None
