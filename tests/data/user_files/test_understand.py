import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from uqflow.core.errors import UqflowError
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.understand import understand
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import RawTable

NOISE = np.random.default_rng(0).normal(size=(2, 60)).round(4)


def csv(**columns):
    return pd.DataFrame({"x": NOISE[0], **columns}).to_csv(index=False)


@pytest.mark.parametrize("target", ["Body_Mass", " body mass ", "1", "-1"])
def test_target_by_name_or_position(learn, target):
    found = learn(csv(Body_Mass=NOISE[1]), target)
    assert (found.schema.target, found.schema.task) == ("Body_Mass", "regression")
    assert np.array_equal(found.targets, NOISE[1])


@pytest.mark.parametrize(
    ("labels", "task", "classes", "first_codes"),
    [
        (["Yes", "no", " yes.", "Yes"], None, ["no", "Yes"], [1, 0, 1, 1]),
        (["0.5", "1.5"], None, ["0.5", "1.5"], [0, 1, 0, 1]),
        (["10", "2", "2.0", "-1"], None, ["-1", "2", "10"], [2, 1, 1, 0]),
        (["+", "-"], None, ["+", "-"], [0, 1, 0, 1]),
        (["1st", "2nd", "3rd"], None, ["1st", "2nd", "3rd"], [0, 1, 2, 0]),
        (["1", "2", "3+"], "classification", ["1", "2", "3+"], [0, 1, 2, 0]),
        (["=1+1", "<script>", "a; b"], None, ["<script>", "=1+1", "a; b"], [1, 0, 2, 1]),
    ],
)
def test_classes(learn, labels, task, classes, first_codes):
    found = learn(csv(y=np.resize(labels, 60)), "y", task=task)
    assert found.schema.classes == classes
    assert found.targets.dtype == np.int64
    assert found.targets[:4].tolist() == first_codes


@pytest.mark.parametrize(("values", "task"), [(5, "classification"), (30, "regression")])
def test_the_task_of_whole_numbers_is_a_stated_assumption(learn, values, task):
    content = csv(y=np.arange(60) % values)
    found = learn(content, "y")
    assert found.schema.task == task
    assert f"{task} was assumed. --task" in found.notes[-1]
    assert learn(content, "y", task="regression").targets.dtype == np.float64


@pytest.mark.parametrize("amounts", [range(1, 14), [*range(50, 700, 50)] * 4])
def test_amounts_that_are_nearly_all_zero_are_not_classes(learn, amounts):
    paid = [*amounts, *[0] * 1000]
    assert learn(csv(x=np.resize(NOISE[0], len(paid)), y=paid), "y").schema.task == "regression"


def test_a_declared_category_is_used_however_many_its_labels():
    frame = pd.DataFrame({"code": pd.Categorical(range(100, 160)), "x": NOISE[0]})
    found = understand(RawTable.from_frame(frame), None)
    assert found.features["code"].tolist() == [str(code) for code in range(100, 160)]


def test_rows_without_a_target_are_dropped_and_counted(learn):
    found = learn(csv(y=["a", "NA", "b"] * 20), "y")
    assert np.array_equal(found.features["x"], np.delete(NOISE[0], slice(1, None, 3)))
    assert "Dropped 20 rows" in found.warnings[0]


def test_a_time_is_a_feature_and_a_group_is_not(learn):
    days = pd.date_range("1970-01-02", periods=60)
    content = csv(site=["b", "A", "a"] * 20, day=days, y=NOISE[1])
    found = learn(content, "y", group="site", time="day")
    assert list(found.features) == ["x", "day"]
    assert found.groups[:3].tolist() == [1, 0, 0]
    assert found.times[:2].tolist() == [86_400, 172_800]
    assert Schema.model_validate_json(found.schema.model_dump_json()) == found.schema


@pytest.mark.parametrize(
    ("y", "leak"),
    [
        (NOISE[1], 3 * NOISE[1] + 1),
        (NOISE[1], np.exp(3 * NOISE[1])),
        (NOISE[1] > 0, NOISE[1]),
        (["a", "b", "c"] * 20, ["p", "r", "q"] * 20),
    ],
)
def test_a_leak_is_warned_of(learn, y, leak):
    (warning,) = learn(csv(leak=leak, y=y), "y").warnings
    assert "'leak'" in warning


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"price": NOISE[1]}, {"target": "prise"}, "Did you mean 'price'"),
        ({"y": NOISE[1]}, {"target": "2"}, "from 0 to 1"),
        ({"y": "a"}, {}, "only one class"),
        ({"y": 1.5}, {}, "only one class or value"),
        ({"y": "NA"}, {}, "is empty"),
        ({"y": ["a", "b", "", "", ""] * 12}, {"min_rows": 30}, "24 rows with a target"),
        ({"y": [np.inf, *NOISE[1, 1:]]}, {}, "infinite"),
        ({"y": [*NOISE[1, 1:], "high"]}, {}, "'high' at line 61"),
        ({"y": ["a", "b"] * 30}, {"task": "regression"}, "'a' at line 2"),
        ({"y": NOISE[1]}, {"task": "classification"}, "too many"),
        ({"y": NOISE[1]}, {"task": "regresion"}, "Did you mean 'regression'"),
        ({"y": pd.date_range("2024", periods=60)}, {}, "holds dates"),
        ({"x": 1, "y": NOISE[1]}, {}, "'x': it is constant"),
        ({"y": NOISE[1]}, {"group": "y"}, "two parts"),
        ({"y": NOISE[1], "g": ["a", "b", ""] * 20}, {"group": "g"}, "needs a group"),
        ({"y": NOISE[1], "t": ["a", "b"] * 30}, {"time": "t"}, "holds text"),
    ],
)
def test_refusals(learn, columns, options, cause):
    with pytest.raises(UqflowError, match=cause):
        learn(csv(**columns), **{"target": "y", **options})


@pytest.mark.parametrize(
    ("name", "target", "task", "shape", "last_feature_mean"),
    [
        ("concrete.txt", "-1", "regression", (1030, 8), 45.6621),
        ("yacht_hydrodynamics.data", "-1", "regression", (308, 6), 0.2875),
        ("winequality-red.csv", "quality", "classification", (1599, 11), 10.4230),
        ("penguins.csv", "species", "classification", (344, 7), 2008.0291),
    ],
)
def test_real_tables(name, target, task, shape, last_feature_mean):
    if not (folder := os.environ.get("UQFLOW_DATA_DIR")):
        pytest.skip("set UQFLOW_DATA_DIR to a folder with the real tables in tabular/")
    found = understand(read_table(Path(folder, "tabular", name)), target)
    assert (found.schema.task, found.features.shape) == (task, shape)
    copies = found.features.assign(target=found.targets).duplicated().sum()
    assert [each.partition(",")[0] for each in found.warnings] == (
        [f"The table has {copies} duplicate rows"] if copies else []
    )
    assert found.schema.features[-1].mean == pytest.approx(last_feature_mean, abs=1e-4)
