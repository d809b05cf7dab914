from pathlib import Path

import pytest

from excerpts import Excerpts
from papers.reference.made_up_snapshot import REFERENCE, record
from regions import fill_regions
from uqflow.core.errors import UqflowError
from uqflow.core.files import write_json


def filled(request, before="See "):
    marker, excerpts = f"{before}<!-- reference {request} -->", Excerpts(REFERENCE)
    page = fill_regions(f"{marker}old<!-- end -->.", excerpts)
    assert fill_regions(page, excerpts) == page
    return page.removeprefix(marker).removesuffix("<!-- end -->.")


def test_values_and_tables_come_from_the_snapshot(run):
    run.set_scores("cdn_mnist/cdn", "notmnist", "mmc", [0.2, 0.3, 0.4])
    record(run, "cdn_mnist")
    value = "value cdn_mnist cdn mmc split=notmnist"
    assert filled(f"{value} format=.0%") == "30%"
    assert filled(f"{value} show=range") == "0.200 to 0.400"
    # Student's t with two degrees of freedom is 4.303, and the standard error 0.1 / sqrt(3).
    assert filled(f"{value} show=interval") == "0.300 ± 0.248"
    assert filled("cell cdn_table1 paper_auroc method=cdn") == "0.993"
    assert filled('table cdn_table1 method=cdn columns="MMC-out|Method" notes=no', before="") == (
        "\n\n| MMC-out | Method |\n| --: | :-- |\n| 0.300 ± 0.248 | CDN |\n\n"
    )
    assert "results lack cdn_fashion" in filled("table cdn_lambda")


def test_verdicts_come_from_the_snapshot(run):
    assert filled("tally paper=hybrid") == "10 not judged"
    assert filled("tally paper=hybrid of=turned") == "0 of 10"
    assert filled("verdict hybrid-5 reading=logits") == "not judged"
    assert filled("verdicts paper=cdn").count("\n| cdn-") == 26


def test_compute_comes_from_the_snapshot(run):
    for seed in range(3):
        for method in ("cdn", "ensemble"):
            outcome = Path(run.layout.outcome(f"train/extra/{method}/{seed}"))
            write_json(outcome, {"error": None, "cpu_seconds": 900})
    record(run, "extra")
    assert filled("total cpu_hours of=beyond job=train") == "1.5"
    assert filled("total jobs of=extra") == "21"
    assert "| train | 6 | 90.0 |" in filled("compute of=beyond by=job")
    assert "results lack hybrid_regression" in filled("compute")
    assert filled("provenance extra config.training.steps format=,") == "10,000"


def test_the_cost_of_all_leaves_out_the_set_ups():
    ours = Excerpts(Path(__file__).parents[3] / REFERENCE)
    papers = (
        "hybrid_regression,hybrid_circles,hybrid_mnist,cdn_mnist,cdn_fashion,cdn_cubic,cdn_hetero"
    )
    assert ours.total("cpu_minutes") == ours.total("cpu_minutes", of=papers)
    _, _, *rows, _ = ours.compute(of="sensitivity", notes="no").strip().splitlines()
    assert rows and all(".setups." in row for row in rows)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("valeu a b c", "Did you mean 'value'"),
        ("value cdn_mnist cdn", "missing a required argument: 'metric'"),
        ("value cdn_fashion cdn mmc", "lacks the experiment cdn_fashion"),
        ("value cdn_mnist cdn.lambda0.0001 mmc show=interval", "One seed gives no interval"),
        ("table cdn_table1 method=cdn,dnp", "Did you mean 'dpn'"),
        ("table hybrid_metrics", "lacks hybrid_metrics"),
        ("cell cdn_table1 accuracy", "2 rows match"),
        ("total jobs", "lack hybrid_regression"),
        ("total cpu_hours of=extra", "not measured"),
        ("tally --> <!-- reference tally", "needs an <!-- end --> of its own"),
    ],
)
def test_a_marker_that_cannot_be_filled_is_refused(recorded_once, monkeypatch, request_, message):
    monkeypatch.chdir(recorded_once)
    with pytest.raises(UqflowError, match=message):
        filled(request_)


@pytest.mark.parametrize("before", ["Text\n", "- "])
def test_an_inline_marker_cannot_start_a_line(before):
    with pytest.raises(UqflowError, match="Put a word first"):
        filled("tally", before)
