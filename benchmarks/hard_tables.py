"""`blend` on tables that need more than a random split of clean columns, beside the peer for each.

    python benchmarks/hard_tables.py FOLDER [--kinds outside,labels,time]

FOLDER has index.csv (table, target, kind), and <table>/train.csv and test.csv. The test rows of the
kind `outside` lie outside the training range, `labels` has a column of many labels, and those of
`time` are the future: its column of dates is `date`, and any other column names a monthly series.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from threadpoolctl import threadpool_limits

import uqflow
from table_peers import Array, Frame, linear_means
from uqflow.metrics import interval_coverage, interval_score, rmse

Answer = tuple[Array, Array | None]
"""Means, and 90% intervals if there are any."""


def plain_gp(train: Frame, y: Array, test: Frame) -> Answer:
    x, new = ((frame - train.mean()) / train.std() for frame in (train, test))
    kernel = 1.0 * Matern(np.ones(x.shape[1]), nu=2.5) + WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
    mean, std = model.predict(new, return_std=True)
    return mean, norm.ppf([0.05, 0.95], mean[:, None], std[:, None])


def ridge(train: Frame, y: Array, test: Frame) -> Answer:
    return linear_means(train, y, test), None


def seasonal_rule(train: Frame, y: Array, test: Frame) -> Answer:
    """The same month of the last year, plus the mean yearly change of the last five years."""
    past, future = (
        pd.DataFrame(
            {
                "series": frame.drop(columns="date").astype(str).sum(axis=1),
                "month": pd.to_datetime(frame["date"]).dt.month,
                "year": pd.to_datetime(frame["date"]).dt.year,
            }
        )
        for frame in (train, test)
    )
    past = past.assign(y=y).sort_values("year")
    months = past.groupby(["series", "month"])
    changes = months["y"].diff().loc[months.tail(5).index]
    change = changes.groupby(past["series"]).mean()
    last = future.join(months.last(), ["series", "month"], rsuffix="_last")
    years = last["year"] - last["year_last"]
    return (last["y"] + years * future["series"].map(change)).to_numpy(), None


def blend(train: Frame, y: Array, test: Frame, kind: str) -> Answer:
    if kind == "time":
        found = uqflow.compare(train.assign(y=y), "y", time="date", methods=["blend"])
        model = found.models["blend"]
    else:
        model = uqflow.UQRegressor().fit(train, y)
    return model.predict(test), model.predict_interval(test)


PEERS = {"outside": plain_gp, "labels": ridge, "time": seasonal_rule}


def scores(y: Array, answer: Answer) -> dict[str, float]:
    mean, bounds = answer
    found = {"rmse": rmse(y, mean), "largest": mean.max()}
    if bounds is not None:
        found["coverage"] = interval_coverage(y, *bounds.T)
        found["interval_score"] = interval_score(y, *bounds.T)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", type=lambda text: text.split(","), default=list(PEERS))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    for entry in pd.read_csv(given.folder / "index.csv").itertuples():
        if entry.kind not in given.kinds:
            continue
        train, test = (
            pd.read_csv(given.folder / entry.table / f"{n}.csv") for n in ("train", "test")
        )
        y, truth = (frame.pop(entry.target).to_numpy(float) for frame in (train, test))
        peer = PEERS[entry.kind]
        answers = {"blend": blend(train, y, test, entry.kind), peer.__name__: peer(train, y, test)}
        table = pd.DataFrame({name: scores(truth, each) for name, each in answers.items()})
        table["ratio"] = table["blend"] / table[peer.__name__]
        print(entry.table, table.to_string(float_format="{:.5g}".format), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
