"""What a large table costs.

    python benchmarks/large_tables.py boosting FOLDER    `boosting` on 60,000 rows, beside LightGBM
    python benchmarks/large_tables.py compare FOLDER     a default `uqflow compare` of all rows
    python benchmarks/large_tables.py workers FOLDER     `blend` on 20,000 rows, by `n_jobs`

FOLDER has train.csv and test.csv, whose last column is a numeric target.
"""

import argparse
import ctypes
import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from lightgbm import LGBMRegressor
from threadpoolctl import threadpool_limits

from harness import timed
from table_peers import Array, Frame
from uqflow import UQRegressor
from uqflow.metrics import rmse

TREES, MANY_LABELS, ROUNDS = 300, 1000, 3
SET_CHILD_SUBREAPER = 36


def lightgbm(train: Frame, y: Array, most_labels: float) -> Callable[[Frame], Array]:
    """At its defaults, with dates as numbers and other text as categories."""
    dates, kinds, unused = [], {}, []
    for name, values in train.select_dtypes(exclude="number").items():
        if pd.to_datetime(values[:100], format="ISO8601", errors="coerce").notna().all():
            dates.append(name)
        elif values.nunique() > most_labels:
            unused.append(name)
        else:
            kinds[name] = pd.CategoricalDtype(values.dropna().unique())

    def encoded(frame: Frame) -> Frame:
        times = {name: pd.to_datetime(frame[name]).astype("int64") for name in dates}
        return frame.drop(columns=unused).astype(kinds).assign(**times)

    model = LGBMRegressor(n_estimators=TREES, n_jobs=1, verbosity=-1).fit(encoded(train), y)
    return lambda frame: model.predict(encoded(frame))


def read(file: Path, rows: int | None = None) -> tuple[Frame, Array]:
    frame = pd.read_csv(file, nrows=rows)
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(float)


def boosting(folder: Path) -> None:
    (train, y), (test, truth) = read(folder / "train.csv", 60_000), read(folder / "test.csv")
    fits = {
        "boosting": lambda: UQRegressor("boosting").fit(train, y).predict,
        "LightGBM": lambda: lightgbm(train, y, np.inf),
        f"LightGBM without columns of {MANY_LABELS:,} labels": lambda: lightgbm(
            train, y, MANY_LABELS
        ),
    }
    # They take turns, so that a change in load falls on all.
    rounds = [{name: timed(fit) for name, fit in fits.items()} for _ in range(ROUNDS)]
    table = pd.DataFrame(
        {
            "seconds": {name: np.median([each[name][1] for each in rounds]) for name in fits},
            "rmse": {name: rmse(truth, predict(test)) for name, (predict, _) in rounds[0].items()},
        }
    )
    print(table.join(table.loc["boosting"] / table, rsuffix=" of boosting over it").round(2))


def compare(folder: Path) -> None:
    """Linux only. The last jobs end as orphans, whose time counts only if it reaps them."""
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "uqflow.cli", "compare", folder / "train.csv"]
        start, peak = sum(os.times()[2:4]), 0
        process = psutil.Popen([*command, "--target", "-1", "--out", out, "--cores", "1"])
        while process.poll() is None:
            # A page that a fork shares with its parent counts once.
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            time.sleep(0.5)
        psutil.wait_procs(psutil.Process().children())
        if process.returncode:
            sys.exit(process.returncode)
        jobs = pd.DataFrame(
            {"method": path.parent.name, "part": path.name.split(".")[1]}
            | json.loads(path.read_text())
            for path in Path(out).glob("work/logs/*/*.log.json")
        )
    seconds = jobs.pivot_table("cpu_seconds", "method", "part", "sum")
    megabytes = jobs.groupby("method").memory_bytes.max() / 1e6
    print(seconds.assign(all_jobs=seconds.sum(axis=1), MB=megabytes).round().to_string(na_rep=""))
    print(f"{sum(os.times()[2:4]) - start:.0f} CPU-seconds, and {peak / 1e9:.2f} GB at most")


def workers(folder: Path) -> None:
    (train, y), (test, _) = read(folder / "train.csv", 20_000), read(folder / "test.csv")
    answers = []
    for n_jobs in (1, -1):
        start = time.perf_counter()
        model = UQRegressor(n_jobs=n_jobs).fit(train, y)
        print(f"n_jobs={n_jobs}: {time.perf_counter() - start:.0f} seconds")
        answers.append(model.predict_interval(test))
    print(f"The intervals differ by {np.abs(np.subtract(*answers)).max():g} at most")


def main() -> None:
    parts = {part.__name__: part for part in (boosting, compare, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    pd.set_option("display.width", 200, "display.max_columns", None)
    parts[given.part](given.folder)


if __name__ == "__main__":
    main()
