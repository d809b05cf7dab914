"""Whether the 90% promise holds in the cases that break a naive one, and whether drift is noticed.

    python benchmarks/promises.py simulate [--repeats 100]    each hard case, on fresh draws
    python benchmarks/promises.py peers [--repeats 10]        sizes beside MAPIE's
    python benchmarks/promises.py suite FOLDER                real tables, laid out as for tables.py

A simulated case passes if its mean coverage is within two standard errors of the level, or if
every run that is not covered draws a warning that names the cause. So a sound case fails by chance
one time in forty.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import uqflow
from uqflow import UQClassifier, UQRegressor

LEVEL, NEW_ROWS = 0.9, 2000
Rng = np.random.Generator
Row = dict[str, object]


def inside(model: UQRegressor, x: Any, y: Any) -> np.ndarray:
    lower, upper = model.predict_interval(x, LEVEL).T
    return np.asarray((lower <= y) & (y <= upper))


def in_set(model: UQClassifier, x: Any, y: Any, per_class: bool | None = None) -> np.ndarray:
    return (model.predict_set(x, LEVEL, per_class) & (model.classes_ == np.c_[y])).any(1)


def rare_class(rng: Rng, per_class: bool | None) -> float:
    y = (rng.random(3000 + NEW_ROWS) < 0.02).astype(int)
    y[3000:] = 1
    x = rng.normal(size=(len(y), 3)) + y[:, None]
    model = UQClassifier("linear").fit(x[:3000], y[:3000])
    return in_set(model, x[3000:], y[3000:], per_class).mean()


def costly_slice(rng: Rng, coverage_by: str | None) -> float:
    is_poor = np.r_[rng.random(2000) < 0.05, np.ones(NEW_ROWS, bool)]
    x = pd.DataFrame({"age": rng.normal(size=len(is_poor))})
    x["health"] = np.where(is_poor, "poor", "good")
    y = x["age"] + rng.normal(size=len(x)) * np.where(is_poor, 3, 1)
    model = UQRegressor("linear", coverage_by=coverage_by).fit(x[:2000], y[:2000])
    return inside(model, x[2000:], y[2000:]).mean()


def sites(rng: Rng, count: int) -> float:
    site = np.r_[np.repeat(np.arange(count), 40), count + np.arange(NEW_ROWS)]
    x = rng.normal(size=(len(site), 2))
    y, is_old = x[:, 0] + rng.normal(size=site.max() + 1)[site], site < count
    y += 0.2 * rng.normal(size=len(y))
    model = UQRegressor("linear").fit(x[is_old], y[is_old], groups=site[is_old])
    return inside(model, x[~is_old], y[~is_old]).mean()


def copies(rng: Rng) -> float:
    x = rng.normal(size=(100 + NEW_ROWS, 20))
    y, rows = x[:, 0] + rng.normal(size=len(x)), rng.permutation(1000) % 100
    model = UQRegressor(KNeighborsRegressor()).fit(x[rows], y[rows])
    return inside(model, x[100:], y[100:]).mean()


def long_tail(rng: Rng) -> float:
    shares = 1 / np.arange(1, 301)
    y = rng.choice(300, 500 + NEW_ROWS, p=shares / shares.sum())
    x = 2 * rng.normal(size=(300, 8))[y] + rng.normal(size=(len(y), 8))
    model = UQClassifier(ExtraTreesClassifier(10)).fit(x[:500], y[:500])
    return in_set(model, x[500:], y[500:]).mean()


def kilometres(rng: Rng, recalibrate: bool) -> float:
    miles = rng.lognormal(1, 0.4, 800 + NEW_ROWS)
    y = 10 + 4 * miles + 2 * rng.normal(size=len(miles))
    model = UQRegressor("linear").fit(pd.DataFrame({"distance": miles[:500]}), y[:500])
    x = pd.DataFrame({"distance": 1.609 * miles})
    if recalibrate:
        model.recalibrate(x[500:800], y[500:800])
    return inside(model, x[800:], y[800:]).mean()


def plain(rng: Rng, rows: int, freedom: float) -> float:
    x = rng.normal(size=(rows + NEW_ROWS, 3))
    y = x[:, 0] + rng.standard_t(freedom, len(x))
    return inside(UQRegressor("linear").fit(x[:rows], y[:rows]), x[rows:], y[rows:]).mean()


class Case(NamedTuple):
    run: Callable[[Rng], float]
    cause: str | None = None
    """What a warning must say, where the level is not expected."""


CASES = {
    "A class of 2%": Case(lambda r: rare_class(r, None)),
    "A noisy slice of 5%": Case(lambda r: costly_slice(r, None), "health is poor.*coverage_by="),
    "The same, by that column": Case(lambda r: costly_slice(r, "health")),
    "New sites, after 5": Case(lambda r: sites(r, 5), "needs 9 calibration groups"),
    "New sites, after 10": Case(lambda r: sites(r, 10)),
    "New sites, after 20": Case(lambda r: sites(r, 20)),
    "100 rows, each ten times": Case(copies),
    "500 rows of 300 classes": Case(long_tail, "unseen in training"),
    "Kilometres for miles": Case(lambda r: kilometres(r, False), "'distance' has moved"),
    "The same, recalibrated": Case(lambda r: kilometres(r, True)),
    "Cauchy noise": Case(lambda r: plain(r, 300, 1)),
    "30 rows": Case(lambda r: plain(r, 30, 30)),
}


def simulate(name: str, repeats: int) -> Row:
    case, covered, warned = CASES[name], [], []
    for seed in range(repeats):
        with warnings.catch_warnings(record=True, action="always") as caught:
            covered.append(case.run(np.random.default_rng(seed)))
        warned.append(any(re.search(case.cause or "(?!)", str(w.message)) for w in caught))
    margin = 2 * np.std(covered, ddof=1) / np.sqrt(repeats)
    is_told = all(told or share >= LEVEL for told, share in zip(warned, covered, strict=True))
    return {
        "case": name,
        "coverage": np.mean(covered),
        "margin": margin,
        "warned": np.mean(warned),
        "passes": np.mean(covered) + margin >= LEVEL or is_told,
    }


def peers(repeats: int) -> Iterator[Row]:
    """The same estimator on the same rows, in five folds on both sides."""
    from mapie.classification import CrossConformalClassifier
    from mapie.regression import CrossConformalRegressor

    forests = ExtraTreesRegressor(30, random_state=0), ExtraTreesClassifier(30, random_state=0)
    for seed in tqdm(range(repeats), leave=False):
        x, y = make_friedman1(600 + NEW_ROWS, noise=1, random_state=seed)
        for model in Ridge(), forests[0]:
            ours = UQRegressor(clone(model)).fit(x[:600], y[:600])
            theirs = CrossConformalRegressor(model, LEVEL, random_state=seed)
            bounds = theirs.fit_conformalize(x[:600], y[:600]).predict_interval(x[600:])[1][..., 0]
            sizes = (np.ptp(each, axis=1) for each in (ours.predict_interval(x[600:]), bounds))
            yield _beside(model, inside(ours, x[600:], y[600:]), *sizes)
        x, y = make_classification(600 + NEW_ROWS, n_informative=8, n_classes=5, random_state=seed)
        for model in LogisticRegression(), forests[1]:
            ours = UQClassifier(clone(model)).fit(x[:600], y[:600])
            theirs = CrossConformalClassifier(model, LEVEL, random_state=seed)
            sets = theirs.fit_conformalize(x[:600], y[:600]).predict_set(x[600:])[1][..., 0]
            sizes = (each.sum(1) for each in (ours.predict_set(x[600:], LEVEL, False), sets))
            yield _beside(model, in_set(ours, x[600:], y[600:], False), *sizes)


def _beside(model: Any, hits: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Row:
    name = type(model).__name__
    return {"model": name, "coverage": hits.mean(), "size_ratio": ours.mean() / theirs.mean()}


def suite(folder: Path) -> Iterator[Row]:
    def fitted(table: str, target: str, kind: Any, **settings: str) -> tuple[Any, Any, Any]:
        train, test = (pd.read_csv(folder / table / f"{part}.csv") for part in ("train", "test"))
        model = kind("boosting", **settings).fit(train.drop(columns=target), train[target])
        return model, test.drop(columns=target), test[target]

    model, x, y = fitted("mammography", "finding", UQClassifier)
    for per_class in None, False:
        share = in_set(model, x, y, per_class)[y != "normal"].mean()
        yield {"what": f"mammography: the rare class covered, {per_class=}", "share": share}
    # One test file has too few people in poor health to tell, so the rows are dealt ten times.
    costs = pd.concat(pd.read_csv(folder / f"medical_costs/{p}.csv") for p in ("train", "test"))
    for column in None, "health":
        shares = []
        for seed in range(10):
            x = costs.sample(frac=1, random_state=seed)
            y, is_poor = x.pop("med"), x["health"][3000:] == "poor"
            model = UQRegressor("boosting", coverage_by=column).fit(x[:3000], y[:3000])
            shares.append(inside(model, x[3000:], y[3000:])[is_poor].mean())
        what = f"medical_costs: poor health covered, by {column}"
        yield {"what": what, "share": np.mean(shares)}

    model, x, y = fitted("deliveries", "time_to_delivery", UQRegressor)
    changes = {
        "undrifted": {},
        "kilometres": {"distance": x["distance"] * 1.609},
        "a blank column": {"distance": np.nan},
        "two hours later": {"hour": x["hour"] + 2},
    }
    rng = np.random.default_rng(0)
    for name, change in changes.items():
        changed = x.assign(**change)
        for size in 30, 100, 1000:
            batches = (changed.sample(size, random_state=rng) for _ in range(100))
            found = [{each["name"] for each in uqflow.evaluate(model, b)["drift"]} for b in batches]
            share = np.mean([bool(names) and names >= change.keys() for names in found])
            yield {"what": f"deliveries: warned of {size} rows, {name}", "share": share}

    for table, target, kind, change in (
        ("ames", "Sale_Price", UQRegressor, {"Gr_Liv_Area": -2000}),
        ("adult", "income", UQClassifier, {"age": -5}),
    ):
        model, x, _ = fitted(table, target, kind)
        cases = {"ordinary": x, str(change): x.assign(**change), "blank": x.where(x != x)}
        for name, rows in cases.items():
            yield {"what": f"{table}: unfamiliar, {name}", "share": model.unfamiliar(rows).mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["simulate", "peers", "suite"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--repeats", type=int)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if asked.what == "simulate":
            found = pd.DataFrame(simulate(name, asked.repeats or 100) for name in tqdm(CASES))
        elif asked.what == "peers":
            found = pd.DataFrame(peers(asked.repeats or 10)).groupby("model", as_index=False).mean()
        elif asked.folder:
            found = pd.DataFrame(suite(asked.folder))
        else:
            parser.error("suite needs its FOLDER")
    print(found.to_string(index=False, float_format="{:.3f}".format))
    sys.exit(not all(found.get("passes", [True])))
