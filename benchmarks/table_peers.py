"""What a scientist would otherwise run on a table, each at its usual settings on one thread.

Each takes (train, y, test, classes) and gives class probabilities, or quantiles at LEVELS.
"""

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn import ensemble, gaussian_process, linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

LEVELS = np.arange(1, 20) / 20
MAX_GP_ROWS = 1500
Frame, Array = pd.DataFrame, np.ndarray


def _encoded(train: Frame, test: Frame) -> tuple[Array, Array]:
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return encoder.fit_transform(train), encoder.transform(test)


def linear(train: Frame, y: Array, test: Frame, classes: int) -> Array:
    x, new = _encoded(train, test)
    if classes:
        return linear_model.LogisticRegression(max_iter=1000).fit(x, y).predict_proba(new)
    model = linear_model.RidgeCV(np.logspace(-4, 4, 17))
    errors = y - cross_val_predict(model, x, y)
    return model.fit(x, y).predict(new)[:, None] + np.quantile(errors, LEVELS)


def linear_means(train: Frame, y: Array, test: Frame) -> Array:
    x, new = _encoded(train, test)
    return linear_model.RidgeCV(np.logspace(-4, 4, 17)).fit(x, y).predict(new)


def forest(train: Frame, y: Array, test: Frame, classes: int) -> Array:
    """For numbers, a quantile regression forest."""
    x, new = _encoded(train, test)
    if classes:
        return ensemble.RandomForestClassifier(300, random_state=0).fit(x, y).predict_proba(new)
    model = ensemble.RandomForestRegressor(200, min_samples_leaf=5, max_features=1 / 3)
    model.set_params(random_state=0).fit(x, y)
    leaves, found = model.apply(x), []
    sizes = np.column_stack([np.bincount(tree)[tree] for tree in leaves.T])
    for own in model.apply(new):
        weights = ((leaves == own) / sizes).sum(1)
        found.append(np.quantile(y, LEVELS, weights=weights, method="inverted_cdf"))
    return np.array(found)


def lightgbm(train: Frame, y: Array, test: Frame, classes: int) -> Array:
    """Stopped early on a fifth of the rows, with a model for each quantile."""
    import lightgbm

    x, new = _encoded(train, test)
    x, held, y, held_y = train_test_split(x, y, test_size=0.2, random_state=0)
    settings = {"n_estimators": 1000, "learning_rate": 0.05, "n_jobs": 1, "verbosity": -1}

    def fitted(model: lightgbm.LGBMModel) -> lightgbm.LGBMModel:
        stopping = lightgbm.early_stopping(30, verbose=False)
        return model.fit(x, y, eval_set=[(held, held_y)], callbacks=[stopping])

    if classes:
        return fitted(lightgbm.LGBMClassifier(**settings)).predict_proba(new)
    models = (lightgbm.LGBMRegressor(objective="quantile", alpha=a, **settings) for a in LEVELS)
    return np.sort([fitted(model).predict(new) for model in models], 0).T


def catboost(train: Frame, y: Array, test: Frame, classes: int) -> Array:
    """Its defaults, keeping the best iteration on a fifth of the rows."""
    import catboost

    text = list(train.select_dtypes(exclude="number"))
    train, test = (frame.fillna(dict.fromkeys(text, "")) for frame in (train, test))
    x, held, y, held_y = train_test_split(train, y, test_size=0.2, random_state=0)
    settings = {"cat_features": text, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    if classes:
        model = catboost.CatBoostClassifier(**settings).fit(x, y, eval_set=(held, held_y))
        return model.predict_proba(test, thread_count=1)
    model = catboost.CatBoostRegressor(loss_function="RMSEWithUncertainty", **settings)
    mean, variance = model.fit(x, y, eval_set=(held, held_y)).predict(test, thread_count=1).T
    return norm.ppf(LEVELS, mean[:, None], np.sqrt(variance)[:, None])


def gp(train: Frame, y: Array, test: Frame, classes: int) -> Array | None:
    if classes or len(y) > MAX_GP_ROWS:
        return None
    x, new = _encoded(train, test)
    kernel = 1.0 * RBF(x.shape[1] ** 0.5) + WhiteKernel(0.1)
    model = gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
    mean, std = model.predict(new, return_std=True)
    return norm.ppf(LEVELS, mean[:, None], std[:, None])


PEERS = {peer.__name__: peer for peer in (linear, forest, lightgbm, catboost, gp)}
