"""A user's scikit-learn estimator, and frames other than pandas's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import uqflow
from uqflow import UQClassifier, UQRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("labels", [(1, 2), ("B", "a"), (False, True), (10, 9)])
@pytest.mark.parametrize("through", ["estimator", "file"])
def test_a_class_weight_goes_to_the_class_that_it_names(labels, through, tmp_path):
    x = pd.DataFrame({"a": np.random.default_rng(0).normal(size=200)})
    y, own = np.tile(labels, 100), LogisticRegression(class_weight={labels[0]: 20})
    if through == "file":
        x.assign(y=y).to_csv(tmp_path / "table.csv", index=False)
        uqflow.compare(tmp_path / "table.csv", "y", methods=[own], folds=2).best.save(
            tmp_path / "m"
        )
    else:
        UQClassifier(own).fit(x, y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    probs = dict(zip(map(str, model.classes_), model.predict_proba(x).mean(0), strict=True))
    assert probs[str(labels[0])] == pytest.approx(20 / 21, abs=0.02)


def test_a_poisson_regressor_gets_the_counts_themselves():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 1))
    y = rng.poisson(np.exp(2 + x[:, 0] / 2))
    model = UQRegressor(PoissonRegressor(alpha=0)).fit(x, y)
    assert model.predict([[-1], [0], [1]]) == pytest.approx(np.exp([1.5, 2, 2.5]), rel=0.07)


@pytest.mark.parametrize("classes", [3, 4])
def test_scores_of_pairs_are_not_taken_for_those_of_classes(classes):
    x, y = make_blobs(120, centers=classes, cluster_std=0.3, random_state=0)
    assert UQClassifier(SVC(decision_function_shape="ovo")).fit(x, y).score(x, y) == 1


@pytest.mark.parametrize("column", ["review", 0])
def test_a_pipeline_gets_the_free_text_that_it_names(column, tmp_path):
    rng = np.random.default_rng(0)
    is_good = rng.random(100) < 0.5
    reviews = [f"Order {i} was {'good' if good else 'bad'}" for i, good in enumerate(is_good)]
    x, y = pd.DataFrame({"review": reviews}), 10 * is_good + rng.normal(size=100)
    own = make_pipeline(make_column_transformer((TfidfVectorizer(min_df=2), column)), Ridge(0.01))
    UQRegressor(own).fit(x, y).save(tmp_path / "model")
    found = uqflow.compare(x.assign(a=rng.random(100), y=y), "y", methods=[own, "linear"], folds=2)
    new = pd.DataFrame({"review": ["Very good", "So bad"], "a": 0.5})
    for model in (load(tmp_path / "model"), found.best):
        assert np.diff(model.predict(new)) < -8


def test_a_polars_frame_keeps_its_names_and_its_text(tmp_path):
    rng = np.random.default_rng(0)
    x = pl.DataFrame(
        {"a": rng.normal(size=100), "b": rng.normal(size=100), "kind": ["u", "v"] * 50}
    )
    y = 5 * x["a"] + (x["kind"] == "u").cast(float)
    UQRegressor("linear").fit(x, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(x.select("kind", "b", "a")), y, atol=0.05)
    with pytest.raises(ValueError, match="missing 1 column"):
        model.predict(x.rename({"a": "c"}))


def test_a_target_far_from_zero_keeps_its_precision():
    x = np.random.default_rng(0).normal(size=(80, 2))
    y = 1e9 + x @ [3, 1]
    predicted = UQRegressor(LinearRegression()).fit(x, y).predict(x)
    np.testing.assert_allclose(predicted, y, rtol=0, atol=0.01)
