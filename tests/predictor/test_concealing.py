"""A saved model's own records give away no single row."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from uqflow import UQClassifier, UQRegressor, evaluate, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def staff(rows=60):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"salary": rng.lognormal(11, 0.4, rows).round(2)})
    x["email"] = pd.Categorical([f"person{i}@example.org" for i in range(rows)])
    x["badge"] = pd.Categorical(rng.integers(10**6, 10**7, rows).astype(str))
    x["team"] = ["spies"] * 2 + ["sales"] * (rows - 2)
    return x, x.salary / 10 + 500 * rng.normal(size=rows)


@pytest.mark.parametrize("column", ["salary", "team"])
def test_no_value_of_a_row_and_no_rare_label_is_in_a_saved_model(column, tmp_path):
    x, y = staff()
    UQRegressor("linear", coverage_by=column).fit(x, y).save(tmp_path / "model")
    text = "".join(path.read_text() for path in (tmp_path / "model").glob("*.json"))
    assert not re.search("|".join(["@example", "spies", *x.badge]), text)
    numbers = np.array(re.findall(r"\d+\.\d+", text), float)
    assert np.abs(np.r_[x.salary, y][:, None] - numbers).min() > 0.01

    stored = json.loads((tmp_path / "model/predictor.json").read_text())
    salary = stored["preprocessing"]["encoder"]["columns"][0]
    centres = np.array(stored["familiarity"]["centres"])[:, 0] * salary["scale"] + salary["mean"]
    assert centres.max() < np.sort(x.salary)[-2]
    assert len(stored["profile"]["columns"][0]["cuts"]) <= 13


def test_hashed_labels_are_still_known_in_any_spelling_and_old_rows_still_noticed(tmp_path):
    x, y = staff()
    UQRegressor("linear").fit(x, y).save(tmp_path / "model")
    model, respelt = load(tmp_path / "model"), x.assign(badge="00" + x.badge.astype(str))
    np.testing.assert_array_equal(model.predict(respelt), model.predict(x))
    assert any(
        "trained on many of these rows" in each for each in evaluate(model, x, y)["warnings"]
    )


def test_the_order_of_the_scores_does_not_tell_each_rows_class():
    x, y = staff()
    manifest = UQClassifier("linear").fit(x[["salary"]], y > y.median()).predictor_.manifest
    assert manifest.calibration == sorted(manifest.calibration)


@pytest.mark.parametrize("method", ["linear", "gp", "forest", make_pipeline(KNeighborsRegressor())])
def test_saving_says_when_a_method_is_its_rows(method, tmp_path):
    x, y = staff()
    model = UQRegressor(method, options={"folds": 2}).fit(x[["salary"]], y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.save(tmp_path / "model")
    assert any("only as you would its data" in str(w.message) for w in caught) == (
        method != "linear"
    )
