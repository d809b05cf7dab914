"""A table marks the rows that trained on another budget than the rest."""

from pathlib import Path

import pytest

from papers.exhibits.made_up import EXPERIMENTS, MadeUpRun
from uqflow.core.files import read_json, write_json
from uqflow.pipeline import summaries
from uqflow.report.budgets import mark_budgets
from uqflow.report.results import Results
from uqflow.report.selection import Selection

USUAL = "10,000 steps on batches of 200"


def marked(methods, target="cdn_cubic_table", **changes):
    run = MadeUpRun(1, cdn_cubic={"methods": methods} | changes)
    results = mark_budgets(Results(Selection(**summaries.exhibit(run.plan, target)["selection"])))
    return [e.name for e in results.entries if e.has_other_budget], " ".join(results.budget_notes)


@pytest.mark.parametrize(
    ("entry", "budget"),
    [
        ({"training": {"steps": 1}}, "1 step on batches of 200"),
        ({"training": {"batch_size": 8}}, "10,000 steps on batches of 8"),
        ({"training": {"patience": 3}}, f"at most {USUAL}"),
        ({"from": "map", "training": {"steps": 50}}, f"{USUAL}, then 50 steps on batches of 200"),
        ({"method": "swag"}, f"{USUAL} and 25% more by SGD"),
        (
            {"grid": {"training": {"steps": [10_000, 5]}}},
            f"the best of {USUAL} or 5 steps on batches of 200",
        ),
        ({"from": "map"}, None),
        ({"training": {"learning_rate": 0.1}}, None),
        ({"grid": {"training": {"learning_rate": [0.1, 0.2]}}}, None),
        ({"method": "forest"}, None),
    ],
)
def test_only_another_budget_is_marked(entry, budget):
    names, note = marked(
        {"odd": {"method": "laplace", "label": "Odd"} | entry, "map": {}, "vi": {}}
    )
    expected = f"§ Training budgets differ. Odd: {budget}. The other networks: {USUAL}."
    assert (names, note) == ((["odd"], expected) if budget else ([], ""))


def test_rows_that_all_depart_from_the_experiment_alike_are_not_marked():
    assert marked({name: {"training": {"steps": 7}} for name in ("map", "vi")}) == ([], "")


def test_an_entry_without_steps_has_the_budget_of_the_one_that_it_starts_from():
    methods = {"vi": {}, "vmg": {}, "mnf": {}, "map": {"training": {"steps": 7}}}
    assert marked(methods | {"laplace": {"from": "map"}})[0] == ["map", "laplace"]


def test_a_setup_is_held_to_its_experiments_budget():
    setups = {"few": {"dataset": {"train_size": 8}}, "quick": {"training": {"learning_rate": 0.1}}}
    names, note = marked({"map": {}}, "cdn_cubic_setups", setups=setups)
    assert names == ["map"]
    assert f"MAP in few: {USUAL}, from 8 rows in place of 20." in note


def test_every_format_has_the_mark_and_em_without_an_m_step_gets_it(rows_of):
    methods = EXPERIMENTS["beyond_mnist"]["methods"] | {"vi": {}}
    run = MadeUpRun(1, beyond_mnist={"methods": methods}).write_inputs()
    assert "§" not in run.make("beyond_methods")["md"].read_text(encoding="utf-8")
    path = Path(run.layout.model("beyond_mnist/hybrid", 0))
    model = read_json(path)
    write_json(path, model | {"history": [model["history"][-1] | {"round": 0}]})
    run.score("beyond_mnist/hybrid", 0)
    table = {k: file.read_text(encoding="utf-8") for k, file in run.make("beyond_methods").items()}
    assert "| HybridBNN§ |" in table["md"]
    assert "HybridBNN: sampling alone." in table["md"]
    assert r"HybridBNN\S{} &" in table["tex"]
    assert [row["method"] for row in rows_of(table["csv"]) if "budget" in row["caveat"]] == [
        "hybrid"
    ]
