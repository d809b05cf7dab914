"""config/claims.yaml against the default config, through the real scoring and judging jobs."""

import csv
from pathlib import Path

import numpy as np
import pytest

from checkout import default_config
from summaries.made_up import CLAIMS, MadeUpRun
from uqflow.claims.noise_sides import measure_sides
from uqflow.claims.schema import parse_claims
from uqflow.data.dataset import Dataset
from uqflow.data.predictions import FINAL, save_predictions
from uqflow.jobs import judge_claims
from uqflow.report.results import Results
from uqflow.selection import Selection
from uqflow.summaries.cdn_table1 import PAPER

READINGS = parse_claims(CLAIMS)


@pytest.fixture(autouse=True)
def _work_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_in(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_there_are_35_claims():
    expected = [f"hybrid-{n}" for n in range(1, 10)] + [f"cdn-{n}" for n in range(1, 27)]
    assert list(CLAIMS["claims"]) == expected
    assert all(reading.claim_id.startswith(reading.claim.paper) for reading in READINGS)


def test_the_default_config_produces_all_that_the_claims_refer_to():
    run = MadeUpRun(1, default_config()["experiments"]).write_inputs()
    rows = rows_in(run.judge())
    assert len(rows) == len(READINGS)
    assert {row["reason"] for row in rows} == {"A single seed gives no interval."}
    for comparison in (each for reading in READINGS for each in reading.comparisons):
        for quantity in (each for each in comparison.quantities if each.eps):
            assert {*quantity.eps} <= {*run.plan.experiments[quantity.experiment].attacks.eps}


def test_table_1_is_judged_by_the_values_that_it_is_printed_beside():
    (table_1,) = (reading for reading in READINGS if reading.claim_id == "cdn-1")
    centres = {method: [] for method in PAPER}
    for each in table_1.comparisons:
        centres[each.quantity.method].append(round((each.bounds.low + each.bounds.high) / 2, 3))
    assert centres == {method: list(values) for method, values in PAPER.items()}


def test_the_job_needs_only_its_declared_inputs():
    run = MadeUpRun(3, cdn_hetero={}).write_inputs()
    expected = rows_in(run.judge())
    metrics, claims = Path(run.layout.metrics), Path(run.layout.claims)
    declared = {metrics, *map(Path, run.summaries.claims_inputs())}
    for file in {path for path in Path().rglob("*") if path.is_file()} - declared:
        file.unlink()
    judge_claims.run(run.summaries.claims(CLAIMS), metrics, claims)
    assert rows_in(claims) == expected


def test_a_model_that_knows_the_true_noise_gets_it_on_each_side():
    run = MadeUpRun(1, cdn_hetero={"methods": {"mcd": {}}}).write_inputs()
    data = Dataset.load(Path(run.layout.dataset("cdn_hetero", 0)))
    x = data.x("test")[:, 0]
    residuals = data.y("test") - x**3
    summaries = {"std": np.zeros_like(x), "noise_std": np.abs(residuals) * np.sqrt(np.pi / 2)}
    path = Path(run.layout.predictions("cdn_hetero/mcd", 0))
    save_predictions(path, {FINAL: {"test": summaries}})
    sides = measure_sides(Results(Selection(**run.summaries.claims(CLAIMS)["heteroscedastic"])))
    stds = {
        each.quantity.split: each.value for each in sides if each.quantity.metric == "total_std"
    }
    assert stds == pytest.approx({"noisy_side": 15, "quiet_side": 3}, rel=0.15)
