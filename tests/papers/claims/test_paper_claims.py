"""config/claims.yaml against the default config, through the real scoring and judging jobs."""

import csv
from pathlib import Path

import pytest

from checkout import default_config
from papers.exhibits.made_up import CLAIMS, MadeUpRun
from uqflow.jobs.claims import judge_claims
from uqflow.papers.tables.cdn import PAPER
from uqflow.pipeline import summaries
from uqflow.pipeline.claims.schema import parse_claims

READINGS = parse_claims(CLAIMS)


@pytest.fixture(autouse=True)
def _work_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_in(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_default_config_produces_all_that_the_claims_refer_to():
    run = MadeUpRun(1, default_config()["experiments"]).write_inputs()
    rows = rows_in(run.judge())
    assert len(rows) == len(READINGS)
    assert {row["reason"] for row in rows} == {"A single seed gives no interval."}
    for comparison in (each for reading in READINGS for each in reading.comparisons):
        for quantity in (each for each in comparison.quantities if each.eps):
            assert {*quantity.eps} <= {*run.plan.experiments[quantity.experiment].attacks.eps}


def test_table_1_is_judged_by_the_values_that_it_is_printed_beside():
    (table_1,) = (r for r in READINGS if (r.claim_id, r.name) == ("cdn-1", "all six"))
    centres = {method: [] for method in PAPER}
    for each in table_1.comparisons:
        centres[each.quantity.method].append(round((each.bounds.low + each.bounds.high) / 2, 3))
    assert centres == {method: list(values) for method, values in PAPER.items()}


def test_the_job_needs_only_the_metrics():
    run = MadeUpRun(3, cdn_hetero={}).write_inputs()
    expected = rows_in(run.judge())
    metrics, claims = Path(run.layout.metrics), Path(run.layout.claims)
    for file in {path for path in Path().rglob("*") if path.is_file()} - {metrics}:
        file.unlink()
    judge_claims(summaries.paper_claims(run.plan), metrics, claims)
    assert rows_in(claims) == expected
