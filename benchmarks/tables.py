"""How good and how quick `blend` and `uqflow compare` are on real tables.

    python benchmarks/tables.py suite FOLDER [--models blend,catboost]   against the peers
    python benchmarks/tables.py uci FOLDER [--models blend,ngboost]      NLL on published splits
    python benchmarks/tables.py speed FILE --against CHECKOUT            a default comparison
    python benchmarks/tables.py growth                                   time and memory by rows

The suite's FOLDER has index.csv (table, target, task), and <table>/train.csv and test.csv. Scores
in its peers.csv (table, model, score), if it has one, join the search for the best peer. UCI's has
<table>/data.csv, whose target is y, and test_rows.txt with a line for each split. The FILE's target
is its last column. Rows are kept in --out, so that models can be run at different times.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, mean_pinball_loss
from threadpoolctl import threadpool_limits

import uqflow
from table_peers import LEVELS, PEERS, Array, Frame

SPLITS = 5
Row = dict[str, object]


def blend(train: Frame, y: Array, test: Frame, classes: int) -> Array:
    if classes:
        return uqflow.UQClassifier("blend").fit(train, y).predict_proba(test)
    return uqflow.UQRegressor("blend").fit(train, y).predict_quantiles(test, LEVELS)


def suite(folder: Path, models: list[str]) -> Iterator[Row]:
    """Log loss for classes. For numbers, twice the mean pinball loss, which is near the CRPS."""
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        train, test = (pd.read_csv(folder / entry.table / f"{n}.csv") for n in ("train", "test"))
        y, truth, classes = train.pop(entry.target).to_numpy(), test.pop(entry.target), 0
        if entry.task == "classification":
            names, y = np.unique(y, return_inverse=True)
            truth, classes = pd.Index(names).get_indexer(truth), len(names)
        for model in models or ["blend", *PEERS]:
            start = time.process_time()
            predicted = (PEERS | {"blend": blend})[model](train, y, test, classes)
            seconds = time.process_time() - start
            if predicted is None:
                continue
            if classes:
                score = log_loss(truth, predicted.clip(1e-6), labels=range(classes))
            else:
                pairs = zip(predicted.T, LEVELS, strict=True)
                score = 2 * np.mean([mean_pinball_loss(truth, q, alpha=a) for q, a in pairs])
            yield {"table": entry.table, "model": model, "score": score, "seconds": seconds}


def report_suite(rows: Frame, folder: Path) -> None:
    scores = rows.pivot(index="table", columns="model", values="score")
    best = scores.drop(columns="blend", errors="ignore").min(axis=1)
    if (folder / "peers.csv").exists():
        stored = pd.read_csv(folder / "peers.csv")
        best = np.fmin(best, stored[stored.model.isin(PEERS)].groupby("table").score.min())
    seconds = rows.groupby("model").seconds.sum()
    print(seconds.round(1).to_string())
    if "blend" in scores:
        ratios = scores.blend / best
        print(scores.assign(best=best, ratio=ratios).to_string(float_format="{:.5g}".format))
        print(f"Over the best peer: geometric mean {gmean(ratios):.3f}, worst {ratios.max():.3f}")
    if {"blend", "catboost"} <= {*seconds.index}:
        both = rows.pivot(index="table", columns="model", values="seconds")[["blend", "catboost"]]
        ours, theirs = both.dropna().sum()
        print(f"CPU time over CatBoost's, on {len(both.dropna())} tables: {ours / theirs:.2f}")


def uci(folder: Path, models: list[str]) -> Iterator[Row]:
    for split, file in product(range(SPLITS), sorted(folder.glob("*/data.csv"))):
        x = pd.read_csv(file)
        y, lines = x.pop("y").to_numpy(float), file.with_name("test_rows.txt").read_text()
        test = x.index.isin(list(map(int, lines.splitlines()[split].split())))
        for model in models or ["blend", "ngboost"]:
            row = {"table": file.parent.name, "model": model, "split": split}
            if model == "ngboost":
                yield row | _ngboost(x[~test], y[~test], x[test], y[test])
                continue
            fitted = uqflow.UQRegressor(model).fit(x[~test], y[~test])
            lower, upper = fitted.predict_interval(x[test]).T
            yield row | {
                "nll": -fitted.log_density(x[test], y[test]).mean(),
                "coverage": np.mean((lower <= y[test]) & (y[test] <= upper)),
            }


def _ngboost(train: Frame, y: Array, test: Frame, truth: Array) -> Row:
    from ngboost import NGBRegressor

    model = NGBRegressor(n_estimators=2000, early_stopping_rounds=50, verbose=False, random_state=0)
    predicted = model.fit(train, y).pred_dist(test, max_iter=model.best_val_loss_itr + 1)
    return {"nll": -predicted.logpdf(truth).mean()}


def speed(file: Path, against: Path | None) -> None:
    for checkout in filter(None, (Path(__file__).parents[1], against)):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "uqflow.cli", "compare", file, "--target", "-1"]
            start = sum(os.times()[2:4])
            environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
            subprocess.run([*command, "--out", out, "--cores", "1"], env=environment, check=True)
            print(f"{checkout}: {sum(os.times()[2:4]) - start:.0f} CPU-seconds")


def cost_of(rows: int) -> str:
    x, y = make_friedman1(rows, noise=1, random_state=0)
    start = time.process_time()
    uqflow.UQRegressor("blend").fit(x, y)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{rows:,} rows: {time.process_time() - start:.0f} CPU-seconds, {megabytes:.0f} MB"


def growth() -> None:
    for rows in (12_500, 100_000):
        with ProcessPoolExecutor(1) as fresh:
            print(fresh.submit(cost_of, rows).result(), flush=True)


def kept(rows: Iterator[Row], path: Path, keys: list[str]) -> Frame:
    """The rows of `path`, with these in place of any that have the same keys."""
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.read_csv(path) if path.exists() else None
    for row in rows:
        print(*(row[key] for key in keys), file=sys.stderr)
        table = pd.concat([table, pd.DataFrame([row])]).drop_duplicates(keys, keep="last")
        table.to_csv(path, index=False)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["suite", "uci", "speed", "growth"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--models", type=lambda text: text.split(","), default=[])
    parser.add_argument("--against", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results/tables"))
    given = parser.parse_args()
    if given.part != "growth" and not given.data:
        parser.error(f"{given.part} needs its data")
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    keys, out = ["table", "model"], given.out / f"{given.part}.csv"
    if given.part == "suite":
        report_suite(kept(suite(given.data, given.models), out, keys), given.data)
    elif given.part == "uci":
        rows = kept(uci(given.data, given.models), out, [*keys, "split"]).drop(columns="split")
        print(rows.groupby(keys).agg(["mean", "sem"]).round(3).to_string())
    elif given.part == "speed":
        speed(given.data, given.against)
    else:
        growth()


if __name__ == "__main__":
    main()
