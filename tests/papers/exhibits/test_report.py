import html
import re
from pathlib import Path

from papers.exhibits.made_up import MadeUpRun
from uqflow.jobs.reports import write_report
from uqflow.pipeline import summaries, targets

LABEL = "<script>alert(1)</script> | $x_{$"


def test_the_page_is_labelled_escaped_and_self_contained():
    methods = {"hybrid": {"label": LABEL, "training": {"steps": 20}}}
    run = MadeUpRun(1, hybrid_regression={"methods": methods}).write_report_inputs()
    declared = set(map(Path, targets.report_inputs(run.plan)))
    for file in {path for path in Path().rglob("*") if path.is_file()} - declared:
        file.unlink()
    pages = []
    for report in Path("first.html"), Path("second.html"):
        write_report(summaries.report(run.plan), report)
        pages.append(report.read_text(encoding="utf-8"))
    page, again = pages

    assert page == again
    assert "<script" not in page
    assert f"<td>{html.escape(LABEL)}</td>" in page
    assert "Reduced run" in page.partition("<main>")[0]
    assert "judges none of the papers' 36 claims" in page.partition("<main>")[0]
    assert 'id="verdicts"' not in page
    assert "Stand-in data" not in page
    assert page.count("data:image/png") == 3
    assert ">60.000<" in page
    assert "<td>train</td>" in page.partition("Compute used")[2]
    for link in re.findall(r'(?:src|href)="([^"]*)"', page):
        is_kept = link.startswith("data:") or link == "../reference/report.html"
        assert is_kept or f'id="{link.removeprefix("#")}"' in page


def test_a_claim_that_depends_on_the_seed_is_a_finding():
    run = MadeUpRun(8, hybrid_regression={"methods": {"mcd": {}}}).write_report_inputs()
    run.set_scores("hybrid_regression/mcd", "ood", "auroc_std", [0.5, 1] * 4)
    run.judge()
    write_report(summaries.report(run.plan), Path("report.html"))
    header, _, main = Path("report.html").read_text(encoding="utf-8").partition("<main>")
    assert re.findall(r'depends on the seed</strong>\s*<a href="#(\S+)"', header) == ["hybrid-3"]
    assert "it holds for 4 of 8." in main
