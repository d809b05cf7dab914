"""Seeded, made-up tables of many kinds. CI fits the default blend to far more than `make test`."""

import numpy as np
import pandas as pd
import pytest

import uqflow
from uqflow import UQClassifier, UQRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TARGETS = {
    "plain": lambda signal, rng: rng.normal(3 * signal),
    "costs": lambda signal, rng: rng.lognormal(5 + signal / 2, 0.7),
    "zeros": lambda signal, rng: rng.lognormal(signal / 2, 0.5) * (rng.random(len(signal)) < 0.3),
    "counts": lambda signal, rng: rng.poisson(np.exp(signal / 2)).astype(float),
    "losses": lambda signal, rng: -rng.gamma(2, np.exp(signal / 2)),
    "capped": lambda signal, rng: rng.normal(80 + 20 * signal, 10).clip(max=100),
    "far from 0": lambda signal, rng: 1e9 + rng.normal(signal),
    "two classes": lambda signal, rng: np.where(rng.logistic(2 * signal) > 2, "yes", "no"),
    "five classes": lambda signal, rng: np.digitize(rng.normal(signal), [-1, 0, 1, 2.5]) + 10,
}
KINDS = list(TARGETS)
NUMBERS = [kind for kind in KINDS if "classes" not in kind]


def table(kind, rows, seed):
    """Besides its first column, it has each awkward one by chance."""
    rng = np.random.default_rng(seed)
    signal, days = (
        rng.uniform(-1.7, 1.7, rows),
        np.sort(rng.integers(rng.choice([9, 900]), size=rows)),
    )
    awkward = {
        "gaps": np.where(rng.random(rows) < 0.3, np.nan, rng.normal(size=rows)),
        "constant": np.ones(rows),
        "copy": signal,
        "skewed": rng.lognormal(0, 2.5, rows),
        "slip": np.where(np.arange(rows) == 3, 99999, rng.normal(size=rows)),
        "rare": (np.arange(rows) == 5) * 1.0,
        "label": rng.choice(["a", "b", None], rows),
        "many": pd.Categorical(rng.integers(80, size=rows).astype(str)),
    }
    x = pd.DataFrame({"signal": signal} | {k: v for k, v in awkward.items() if rng.random() < 0.5})
    x["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    return x, TARGETS[kind](signal, rng)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 0)) for seed in range(12)]
)
def test_no_default_fit_crashes(seed):
    kind, rows = KINDS[(seed + 2) % len(KINDS)], [12, 31, 25, 90][seed % 4]
    (x, y), new = table(kind, rows, seed), table(kind, 20, seed)[0]
    model = (UQRegressor if kind in NUMBERS else UQClassifier)().fit(x, y)
    new = new.reindex(columns=x.columns).assign(signal=50 * new.signal)
    for rows in (x, new):
        assert np.isfinite(model.uncertainty(rows)).all(axis=None)
        assert len(model.predict(rows)) == len(rows)


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("method", ["linear", pytest.param("boosting", marks=pytest.mark.slow)])
def test_mean_predictions_are_unbiased(kind, method):
    biases = []
    for seed in range(4):
        x, y = table(kind, 1500, seed)
        x = x.drop(columns="day")
        model = UQRegressor(method, options={"folds": 2}).fit(x[:500], y[:500])
        errors = model.predict(x[500:]) - y[500:]
        biases.append(errors.mean() / errors.std())
    # The means of 500 rows and of 1,000 differ by this standard error, over four tables.
    assert abs(np.mean(biases)) < 3 * np.sqrt((1 / 500 + 1 / 1000) / 4)


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=[pytest.mark.slow] * (seed not in (0, 2, 3, 7)))
        for seed in range(27)
    ],
)
def test_the_reports_scores_are_evaluates_on_the_test_rows_as_given(seed, tmp_path, monkeypatch):
    monkeypatch.setattr("uqflow.comparison.outputs.Outputs.write_report", lambda *given: None)
    kind, time = KINDS[seed % len(KINDS)], [None, "day"][seed % 2]
    x, y = table(kind, 150, seed)
    task = "regression" if kind in NUMBERS else "classification"
    if kind == "plain":
        y[-1] = 1e5
    found = uqflow.compare(
        x.assign(y=y),
        "y",
        task=task,
        time=time,
        methods="linear,boosting,blend",
        folds=2,
        out=tmp_path,
    )
    is_test = (pd.read_csv(tmp_path / "splits.csv").split == "test").to_numpy()
    assert is_test.sum() >= 15
    for row in found.leaderboard[:-1].to_dict("records"):
        checked = uqflow.evaluate(load(tmp_path / "models" / row["method"]), x[is_test], y[is_test])
        scores = checked["scores"] | {"conformal_coverage": checked["coverage"]}
        scores["conformal_size"] = checked["size"]
        assert len(shared := scores.keys() & row.keys()) >= 5
        assert {k: row[k] for k in shared} == pytest.approx({k: scores[k] for k in shared}, 1e-4)
