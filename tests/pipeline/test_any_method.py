"""A study whose entries are networks, methods for tables and scikit-learn estimators."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

import uqflow
from checkout import Checkout
from uqflow.core.errors import UqflowError
from uqflow.core.layout import Layout
from uqflow.data.dataset import Dataset
from uqflow.jobs import build_images, build_synthetic, learners, scoring
from uqflow.pipeline.plan import Plan

pytestmark = pytest.mark.xdist_group("any_method")

PIPELINES = """
from sklearn.compose import make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

columns = make_column_transformer((OneHotEncoder(), ["shop"]), ("passthrough", ["price"]))
COUNTS = make_pipeline(columns, PoissonRegressor())
"""
METHODS = {
    "mcd": {"training": {"steps": 100}},
    "gp": {},
    "blend": {"options": {"members": ["linear", "forest"], "folds": 2}},
    "poisson": {
        "method": "pipelines:COUNTS",
        "grid": {"options": {"poissonregressor__alpha": [1000, 0.001]}},
    },
}


def sales(rows=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"price": rng.normal(size=rows), "shop": rng.choice([*"abc"], rows)})
    table["sold"] = rng.poisson(np.exp(3 - table["price"] / 2 + (table["shop"] == "a") / 2))
    return table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    dataset = {"source": "sales.csv", "target": "sold", "ood": ["far.csv"]}
    dataset["shifts"] = ["later.csv"]
    experiments = {"sales": {"dataset": dataset, "methods": METHODS, "seeds": 1}}
    folder = tmp_path_factory.mktemp("study")
    checkout = Checkout.create(folder, {"run": "tiny", "experiments": experiments})
    sales().to_csv(folder / "sales.csv", index=False)
    sales(40).assign(price=np.linspace(8, 12, 40)).to_csv(folder / "far.csv", index=False)
    sales(60).to_csv(folder / "later.csv", index=False)
    (folder / "pipelines.py").write_text(PIPELINES)
    checkout.run("sales_table", "sales_grid", "sales_reliability", "sales_shifted", "--cores", "2")
    return checkout.results


def test_all_stand_in_one_table_with_the_scores_of_their_saved_models(study):
    table = pd.read_csv(study / "tables/sales_table.csv", index_col="method")
    test = sales().iloc[np.load(study / "datasets/sales/shared.npz")["rows/test"]]
    assert set(table.index) == {*METHODS, "nearest_input"}
    for name in list(METHODS)[1:]:
        predicted = uqflow.load(study / f"models/sales/{name}/0").predict(test[["price", "shop"]])
        assert table.loc[name, "rmse"] == pytest.approx(
            root_mean_squared_error(test["sold"], predicted), rel=1e-4
        )
        assert table.loc[name, "auroc_far"] > 0.95
    shifted = pd.read_csv(study / "tables/sales_shifted.csv", index_col=["shift", "method"])
    predicted = uqflow.load(study / "models/sales/gp/0").predict(sales(60)[["price", "shop"]])
    expected = root_mean_squared_error(sales(60)["sold"], predicted)
    assert shifted.loc[("later", "gp"), "rmse"] == pytest.approx(expected, rel=1e-4)
    drawn = pd.read_csv(study / "figures/sales_reliability.csv")
    assert set(drawn["method"]) == set(METHODS)


def test_an_estimator_is_tuned_by_its_parameters_on_the_users_own_columns_and_target(study):
    grid = pd.read_csv(study / "tables/sales_grid.csv")
    assert grid.query("chosen")["settings"].item() == "options.poissonregressor__alpha = 0.001"
    rows = np.load(study / "datasets/sales/shared.npz")
    x, y = pd.get_dummies(sales()[["price", "shop"]]), sales()["sold"]
    train, test = rows["rows/train"], rows["rows/test"]
    plain = PoissonRegressor(alpha=0.001).fit(x.iloc[train], y.iloc[train]).predict(x.iloc[test])
    table = pd.read_csv(study / "tables/sales_table.csv", index_col="method")
    expected = root_mean_squared_error(y.iloc[test], plain)
    assert table.loc["poisson", "rmse"] == pytest.approx(expected, rel=0.02)


def plan_of(dataset, entry, root="results", **more):
    experiment = {"dataset": dataset, "methods": {"mine": entry}, **more}
    return Plan({"experiments": {"own": experiment}}, Layout(str(root)))


CIRCLES = {"source": "circles", "train_size": 60, "test_size": 100}
DIGITS = {"source": "demo_digits", "ood": ["noise"], "train_size": 100, "validation_size": 20}


@pytest.mark.parametrize(
    ("dataset", "entry"),
    [
        (CIRCLES, {"method": "boosting", "options": {"folds": 2}}),
        (CIRCLES, {"method": "tabular_net", "options": {"folds": 2, "steps": 100}}),
        (CIRCLES, {"method": "sklearn.neighbors:KNeighborsClassifier"}),
        (DIGITS | {"test_size": 100}, {"method": "linear", "options": {"folds": 2}}),
    ],
)
@pytest.mark.slow
def test_built_in_data_serve_them_too(tmp_path, dataset, entry):
    plan, run = plan_of(dataset, entry, tmp_path), ("own/mine", "0")
    layout, data = plan.layout, Path(plan.dataset_path("own", 0))
    model, predicted, scores, curves = (
        Path(file(*run))
        for file in (layout.model, layout.predictions, layout.scores, layout.curves)
    )
    if "ood" in dataset:
        build_images.run(plan.dataset("own", "0"), data, Path(), Path())
    else:
        build_synthetic.run(plan.dataset("own", "0"), data)
    learners.train(plan.train(*run), data, model)
    learners.predict(plan.predict(*run), data, model, predicted)
    scoring.score({}, data, model, predicted, scores, curves)

    found = pd.read_csv(scores).query("split == 'test'").set_index("metric")["value"]
    stored = Dataset.load(data)
    probs = uqflow.load(model.parent).predict_proba(stored.x("test"))
    assert found["nll"] == pytest.approx(log_loss(stored.y("test"), probs), rel=1e-4)
    assert found["accuracy"] > 0.6


def test_only_a_network_is_attacked():
    with pytest.raises(UqflowError, match="own/mine is no network"):
        plan_of(CIRCLES, {"method": "forest"}, attacks={}).attack("own/mine", "0", "fgsm")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"method": "sklearn.linear_model:Ridge"}, "Ridge does not do classification"),
        ({"method": "sklearn.svm:SVC", "options": {"gama": 1}}, "Did you mean 'gamma'"),
        ({"method": "blend", "options": {"members": ["forrest"]}}, "Did you mean 'forest'"),
        ({"method": "forest", "options": {"fold": 2}}, "Did you mean 'folds'"),
        ({"method": "last_value"}, "forecasts numbers along time"),
    ],
)
def test_a_mistake_in_such_an_entry_stops_the_plan(entry, message):
    with pytest.raises(UqflowError, match=f"experiments.own.methods.mine.*{message}"):
        plan_of(CIRCLES, entry)
