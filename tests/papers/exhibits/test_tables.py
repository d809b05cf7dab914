from pathlib import Path

import pytest

from papers.exhibits.made_up import MadeUpRun
from uqflow.core.csv_files import csv_cell
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json
from uqflow.jobs.records import collect_metrics
from uqflow.pipeline import summaries
from uqflow.report.labels import seeds_name
from uqflow.report.latex import to_latex
from uqflow.report.table_formats import Printed, to_markdown

STAND_INS = {"source": "demo_digits", "ood": ["demo_letters"], "auxiliary": "demo_letters"}


def texts(outputs):
    return {suffix: path.read_text(encoding="utf-8") for suffix, path in outputs.items()}


def test_table1_gives_t_intervals_and_the_papers_values(rows_of):
    run = MadeUpRun(3, cdn_mnist={}).write_inputs()
    run.set_scores("cdn_mnist/cdn", "notmnist", "mmc", [0.4, 0.5, 0.6])
    table = texts(run.make("cdn_table1"))
    cdn, variant, dpn = rows_of(table["csv"])
    # The STD is 0.1, and t's 97.5% quantile with 2 degrees of freedom is 4.30265.
    assert [float(cdn[f"mmc_out{end}"]) for end in ("", "_low", "_high")] == pytest.approx(
        [0.5, 0.251586, 0.748414]
    )
    assert (cdn["paper_mmc_out"], cdn["comparable_to_paper"], cdn["seeds"]) == ("0.43", "true", "3")
    assert variant["paper_auroc"] == dpn["paper_auroc"] == cdn["caveat"] == ""
    assert "0.500 ± 0.248" in table["md"]
    assert r"0.500 $\pm$ 0.248" in table["tex"]
    assert "3 seeds" in table["md"]
    assert table == texts(run.make("cdn_table1"))


def test_one_seed_of_stand_ins_is_labelled_and_has_no_interval(rows_of):
    table = texts(MadeUpRun(1, cdn_mnist={"dataset": STAND_INS}).write_inputs().make("cdn_table1"))
    cdn, _, dpn = rows_of(table["csv"])
    assert cdn["auroc_low"] == cdn["auroc_high"] == ""
    assert (cdn["caveat"], cdn["comparable_to_paper"]) == ("stand-in data; reduced run", "false")
    assert (cdn["trained_on_ood"], dpn["trained_on_ood"]) == ("false", "true")
    for text in table["md"], table["tex"]:
        for words in "Stand-in data", "Reduced run", "1 seed", "not comparable", "was trained":
            assert words in text
    assert "DPN†" in table["md"]
    assert "±" not in table["md"]


def test_lambda_table_marks_the_best_and_the_configured_value(rows_of):
    rows = rows_of(texts(MadeUpRun(2, cdn_mnist={}).write_inputs().make("cdn_lambda"))["csv"])
    assert [(row["lambda"], row["best"], row["configured"], row["seed"]) for row in rows] == [
        ("0.0001", "true", "false", "0"),
        ("1e-05", "false", "true", "0"),
    ]


def test_hybrid_tables(rows_of):
    run = MadeUpRun(1, hybrid_regression={}, hybrid_circles={}).write_inputs()
    regression, circles, _ = rows_of(texts(run.make("hybrid_metrics"))["csv"])
    assert regression["accuracy"] == circles["rmse"] == ""
    resplits = rows_of(
        Path(run.layout.scores("hybrid_circles/hybrid", 0)).read_text(),
        split="test",
        metric="cll",
        step="",
    )
    mean = sum(float(row["value"]) for row in resplits) / 10
    assert float(circles["cll"]) == pytest.approx(mean, rel=1e-5)

    table = texts(run.make("hybrid_diagnostics"))["md"]
    assert "| 0 | 1 | 100 | -1.000 | 0 | 180 | 1.010 | 3 | 12 | 1.250 |" in table


def test_metrics_are_long_and_in_the_configs_order(rows_of):
    run = MadeUpRun(2, cdn_fashion={}).write_inputs()
    run.set_scores("cdn_fashion/dpn", "test", "accuracy", [0.25, 0.123456789], "pgd", 0.5)
    collect_metrics(summaries.metrics(run.plan, *run.plan.part()), Path("metrics.csv"))
    text = Path("metrics.csv").read_text()
    assert text.startswith("experiment,method,seed,split,metric,value,attack,eps,step,repeat\n")
    assert "\ncdn_fashion,dpn,1,test,accuracy,0.123456789,pgd,0.5,,\n" in text
    order = dict.fromkeys(row["method"] + row["seed"] for row in rows_of(text))
    assert list(order) == ["cdn0", "cdn1", "dpn0", "dpn1"]
    flagged = {(row["method"], row["split"]) for row in rows_of(text, metric="trained_on_split")}
    assert flagged == {("dpn", "mnist")}


@pytest.mark.parametrize("ending", ["test,nll,nan,,,,\n", "test,nll,high,,,,\n", "test,nll,0."])
def test_a_damaged_score_file_is_refused_by_name(ending):
    run = MadeUpRun(1, hybrid_mnist={}).write_inputs()
    with Path(run.layout.scores("hybrid_mnist/mcd", 0)).open("a") as file:
        file.write(ending)
    with pytest.raises(UqflowError, match=r"mcd/0\.csv"):
        collect_metrics(summaries.metrics(run.plan, *run.plan.part()), Path("metrics.csv"))
    assert not Path("metrics.csv").exists()


def test_csv_cells():
    cells = ["=1+1", " @x", "-a", "a=b", -1.5, 1234567, True, None]
    expected = ["'=1+1", "' @x", "'-a", "a=b", "-1.5", "1234567", "true", ""]
    assert [csv_cell(cell, "any") for cell in cells] == expected
    with pytest.raises(UqflowError, match="'auroc' is nan"):
        csv_cell(float("nan"), "auroc")


@pytest.mark.parametrize(
    ("text", "markdown", "latex"),
    [
        ("<b>&", "&lt;b&gt;&amp;", r"\textless{}b\textgreater{}\&"),
        ("$x_{$", r"\$x\_{\$", r"\$x\_\{\$"),
        ("[a](b)|*", r"\[a\](b)\|\*", r"{[}a{]}(b)\textbar{}{*}"),
        ("a_b 5%\\", "a_b 5%\\\\", r"a\_b 5\%\textbackslash{}"),
    ],
)
def test_text_stays_text(text, markdown, latex):
    table = Printed("Careful.", ["Name", "Value"], [False, True], [[text, ""]], [text])
    assert f"\n| {markdown} |  |\n" in to_markdown(table)
    assert f"\n{latex} &  \\\\\n" in to_latex(table)


def test_a_study_reports_mixing_and_epistemic_auroc_only_where_they_exist(rows_of):
    run = MadeUpRun(2, beyond_mnist={}).write_inputs()
    run.set_scores("beyond_mnist/map", "notmnist", "epistemic", [1e-17, 0.0])
    run.set_scores("beyond_mnist/hybrid", "notmnist", "auroc_epistemic", [0.7, 0.9])
    table = texts(run.make("beyond_methods"))
    hybrid, plain = rows_of(table["csv"])
    assert (hybrid["auroc_epistemic"], hybrid["max_r_hat"]) == ("0.8", "1.01")
    assert plain["auroc_epistemic"] == plain["max_r_hat"] == ""
    assert "20 training images of MNIST" in table["md"]
    assert "‡" not in table["md"]


def test_the_note_on_unconverged_chains_does_not_count_a_single_seed():
    run = MadeUpRun(1, beyond_mnist={}).write_inputs()
    path = Path(run.layout.model("beyond_mnist/hybrid", 0))
    model = read_json(path)
    model["history"][-1]["max_r_hat"] = 1.2
    write_json(path, model)
    run.score("beyond_mnist/hybrid", 0)
    assert "HybridBNN, on its one seed. The chains" in texts(run.make("beyond_methods"))["md"]


def test_one_unconverged_seed_marks_its_entry_in_tables_and_figures(rows_of):
    run = MadeUpRun(2, beyond_mnist={}).write_inputs()
    path = Path(run.layout.model("beyond_mnist/hybrid", 1))
    model = read_json(path)
    model["history"][-1]["max_r_hat"] = 1.2
    write_json(path, model)
    run.score("beyond_mnist/hybrid", 1)
    table = texts(run.make("beyond_methods"))
    assert [row["caveat"].endswith("unconverged chains") for row in rows_of(table["csv"])] == [
        True,
        False,
    ]
    assert "| HybridBNN‡ |" in table["md"]
    assert "on 1 of 2 seeds. The chains have not converged: R-hat is 1.200" in table["md"]
    assert "ddag" in table["tex"]
    figure = run.make("beyond_rotation")
    assert "HybridBNN‡" in figure["csv"].read_text(encoding="utf-8")
    assert "have not converged" in figure["json"].read_text(encoding="utf-8")


def test_an_entry_with_seeds_of_its_own_is_averaged_over_them_and_says_so(rows_of):
    methods = {"cdn": {"seeds": 4}, "mcd": {}}
    run = MadeUpRun(None, cdn_mnist={"seeds": 2, "methods": methods}).write_inputs()
    run.set_scores("cdn_mnist/cdn", "test", "mmc", [0.1, 0.1, 0.5, 0.5])
    table = texts(run.make("cdn_table1"))
    cdn, mcd = rows_of(table["csv"])
    assert (cdn["mmc_in"], cdn["seeds"], mcd["seeds"]) == ("0.3", "4", "2")
    assert "2 seeds (seeds 0, 1); CDN has 4." in table["md"]


def test_one_entry_with_fewer_seeds_is_named_as_the_exception():
    methods = {"cdn": {}, "mcd": {}, "vmg": {"seeds": 2}}
    run = MadeUpRun(None, cdn_mnist={"seeds": 3, "methods": methods}).write_inputs()
    assert "cover 3 seeds (seeds 0, 1, 2); VMG has 2." in texts(run.make("cdn_table1"))["md"]


def test_a_long_run_of_seeds_is_named_by_its_ends():
    assert seeds_name(range(3, 20)) == "17 seeds (seeds 3 to 19)"
    assert seeds_name([0, 1, 2, 4, 5, 6]) == "6 seeds (seeds 0, 1, 2, 4, 5, 6)"
