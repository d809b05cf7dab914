"""What a saved scikit-learn estimator may hold, and what it says of its libraries."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
import sklearn
import skops.io
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import clear_data_home, fetch_openml
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Ridge, TweedieRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer
from sklearn.svm import SVC
from sklearn.utils import Bunch
from sklearn.utils.parallel import Parallel

from uqflow import UQRegressor, load
from uqflow.core.errors import UqflowError
from uqflow.learning.learner import as_bytes
from uqflow.methods import scikit_files

X = np.c_[np.linspace(0, 1, 40), np.arange(40) % 2]
Y = 1 + np.arange(40) // 20
FRAME = pd.DataFrame({"size": X[:, 0], "kind": ["a", "b"] * 20, "note": ["so so", "no no"] * 20})
COLUMNS = make_column_transformer(
    (OneHotEncoder(), ["kind"]),
    (TfidfVectorizer(), "note"),
    (FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": 1}), make_column_selector("size")),
)
ORDINARY = {
    "forest": VotingRegressor([("trees", RandomForestRegressor(2))]),
    "svm": CalibratedClassifierCV(SVC(), cv=2),
    "knn": KNeighborsRegressor(algorithm="kd_tree"),
    "gp": GaussianProcessRegressor(2 * RBF() + WhiteKernel(), optimizer=None),
    "glm": TweedieRegressor(power=1.5),
    "search": GridSearchCV(Ridge(), {"alpha": range(1, 3)}, scoring="r2", cv=KFold(2)),
    "splines": make_pipeline(SplineTransformer(), SelectKBest(f_regression, k=2), Ridge()),
    "lightgbm": LGBMRegressor(n_estimators=2, min_child_samples=2, n_jobs=1, verbose=-1),
    "columns": make_pipeline(COLUMNS, Ridge()),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_estimator_predicts_the_same_once_restored(name):
    x = FRAME if name == "columns" else X
    estimator = ORDINARY[name].fit(x, Y)
    twin = scikit_files.restored(scikit_files.stored(estimator))
    np.testing.assert_array_equal(twin.predict(x), estimator.predict(x))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_boosting_with_categories_is_saved(tmp_path):
    estimator = HistGradientBoostingRegressor(categorical_features=[1], max_iter=2)
    columns = make_column_transformer(("passthrough", [0, 1]))
    model = UQRegressor(make_pipeline(columns, estimator), options={"folds": 2}).fit(X, X.sum(1))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("part", [clear_data_home, fetch_openml, scipy.io.savemat, Parallel])
def test_what_no_estimator_needs_is_refused_though_it_is_of_the_same_libraries(part):
    content = skops.io.dumps(FunctionTransformer(kw_args=Bunch(part=part)))
    with pytest.raises(UqflowError, match=rf"It holds \S+{part.__name__}, which is neither"):
        scikit_files.restored({"estimator": as_bytes(content)})


def test_a_library_that_is_absent_is_named_with_its_version(monkeypatch):
    state = scikit_files.stored(ORDINARY["lightgbm"].fit(X, Y))
    versions = json.loads(state["versions"].tobytes())
    assert versions["scikit-learn"] == sklearn.__version__
    installed = scikit_files._installed
    monkeypatch.setattr(scikit_files, "_installed", lambda n: installed(n.replace("gbm", "")))
    monkeypatch.setitem(sys.modules, "lightgbm.basic", None)
    with pytest.raises(UqflowError, match=f"pip install lightgbm=={versions['lightgbm']}$"):
        scikit_files.restored(state)


def test_other_versions_are_not_blamed_for_an_absent_module_of_ones_own():
    own = type("Own", (Ridge,), {"__module__": "absent_module"})
    state = {
        "estimator": as_bytes(skops.io.dumps(own())),
        "versions": as_bytes(json.dumps({"numpy": "1.0"}).encode()),
    }
    with pytest.raises(UqflowError, match=r"Cannot import 'absent_module:Own'.* PYTHONPATH"):
        scikit_files.restored(state)
