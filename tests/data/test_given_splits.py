"""Splits that a study is given, or draws anew for each seed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import uqflow
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import Dataset
from uqflow.data.split_columns import split_columns
from uqflow.jobs import build_own_data
from uqflow.pipeline.plan import Plan

ROWS = 60


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=ROWS).round(6), "y": rng.normal(size=ROWS)})
    frame.to_csv("data.csv", index=False)
    return frame


def plan_of(entry=None, seeds=2, **dataset):
    dataset = {"source": "data.csv", "target": "y"} | dataset
    own = {"dataset": dataset, "seeds": seeds, "methods": {"mcd": entry or {}}}
    return Plan({"experiments": {"own": own}})


def inputs(seed, **dataset):
    plan = plan_of(**dataset)
    path = Path(plan.dataset_path("own", seed))
    build_own_data.run(plan.dataset("own", path.stem), path, Path(), Path())
    data = Dataset.load(path)
    return {split: set(split_columns(data, split)["x"]) for split in data.splits}


@pytest.mark.parametrize(
    "text",
    [b"0 7 59\n3 4 5\n", b"\xef\xbb\xbf0,7,59\r\n3, 4, 5\r\n\r\n", b"0 7 59\n3e+00\t4.0 5"],
)
def test_a_line_gives_its_seeds_test_rows_even_after_a_row_without_a_target(table, text):
    table.loc[1, "y"] = np.nan
    table.to_csv("data.csv", index=False)
    Path("splits.txt").write_bytes(text)
    found = inputs(1, splits="splits.txt", validation_size=0)
    assert found == {"test": {*table["x"][3:6]}, "train": {*table["x"].drop([1, 3, 4, 5])}}


def test_listed_rows_that_part_copies_draw_a_warning(table, caplog):
    pd.concat([table, table[:20]]).assign(z=lambda t: t["x"] * t["y"]).to_csv(
        "data.csv", index=False
    )
    Path("splits.txt").write_text("0 1 2 30\n0 1 2 30\n")
    inputs(0, splits="splits.txt")
    assert "copies of 3 test rows outside the test set" in caplog.text
    assert "Copies stay" not in caplog.text


def test_each_seed_has_its_own_split_only_if_asked():
    assert inputs(0) == inputs(1)
    assert inputs(0, resplit=True)["test"] != inputs(1, resplit=True)["test"]


def test_with_its_own_split_a_seed_is_not_tuned_on_seed_0s_rows():
    entry = {"grid": {"options": {"dropout": [0.1, 0.2]}}}
    assert plan_of(entry).train("own/mcd", "1")["tuned"]
    for seed in "01":
        spec = plan_of(entry, resplit=True).train("own/mcd", seed)
        assert (spec["tuned"], spec["other_inputs"], spec["fits"]) == ([], [], 2)


@pytest.fixture
def folder(table):
    Path("given").mkdir()
    table.loc[2, "y"] = np.nan
    table[:45].to_csv("given/train.csv", index=False)
    table[45:][["y", "x"]].to_csv("given/test.csv", index=False)
    return Path("given")


def test_a_folder_gives_the_split_to_a_study_and_to_a_comparison(table, folder):
    assert inputs(0, source="given")["test"] == {*table["x"][45:]}
    with pytest.warns(uqflow.UqflowWarning):
        uqflow.compare(folder, "y", methods=["linear"], out="out")
    assert pd.read_csv("out/splits.csv")["split"].tolist() == ["train"] * 44 + ["test"] * 15


def test_an_edited_test_file_builds_the_dataset_again(table, folder):
    before = plan_of(source="given").dataset("own", "shared")
    table[46:].to_csv("given/test.csv", index=False)
    assert plan_of(source="given").dataset("own", "shared") != before


@pytest.mark.parametrize(
    ("text", "dataset", "message"),
    [
        ("0 1\n", {}, "seed 1 has no split"),
        ("0 1\n2 60\n", {}, "lists row 60, but the table has 60 rows"),
        ("0 1\n2 2\n", {}, "Line 2 .* twice"),
        ("0 1\n\n2 3\n", {}, "Line 2 .* no list"),
        ("test rows\n0 1\n", {}, "Line 1 .* no list"),
        ("0 1\n2 3\n", {"resplit": True}, "Leave out resplit"),
        ("0 1\n2 3\n", {"source": "given"}, "gives its own split"),
    ],
)
def test_splits_that_do_not_fit_are_refused(folder, text, dataset, message):
    Path("splits.txt").write_text(text)
    with pytest.raises(UqflowError, match=message):
        inputs(1, splits="splits.txt", **dataset)


def test_tables_of_other_columns_are_refused(table, folder):
    table[45:].rename(columns={"x": "z"}).to_csv("given/test.csv", index=False)
    with pytest.raises(UqflowError, match="has the column 'x'"):
        plan_of(source="given")
